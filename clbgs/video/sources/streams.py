"""Network streams. One that states no length is live: it is read as it arrives, and late frames are dropped."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta

from clbgs.video.extra import av
from clbgs.video.sources.addresses import printable
from clbgs.video.sources.decoding import Decoded, Decoder, Timing
from clbgs.video.sources.packets import Arrival, Demuxer, stamp_of
from clbgs.video.sources.source import SourceFrame
from clbgs.video.sources.videos import Video
from clbgs.video.threads import Producer

NETWORK_TIMEOUT = 15.0
LATE_SECONDS = 2.0
_WAITING_PACKETS = 1024


class Stream(Video):
    def __init__(self, address: str, rate: float | None) -> None:
        super().__init__(printable(address), address, rate)
        self.timeout = NETWORK_TIMEOUT
        self._first_loss: int | None = None
        self._origin = self._due = 0.0  # by time.monotonic
        self._last_stamp: float | None = None
        self._is_late = self._is_timed_by_arrival = False

    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        """Read again after it broke off, a live stream goes on with its numbers, and with the time that has passed."""
        self._due, self._last_stamp = time.monotonic(), None
        if self.started is None:
            self._origin = self._due
        else:
            self._next_time = max(self._next_time, self._due - self._origin)
        skipped = None
        for frame in super().frames(first):
            if self.is_live and self.started is None:
                self.started = datetime.now().astimezone() - timedelta(seconds=time.monotonic() - self._origin)
            frame.inherit(skipped)
            skipped = frame if self._is_late else None
            if self._is_late:
                self.dropped += 1
            else:
                yield frame

    def remarks(self) -> list[str]:
        loss = f"Data of {self.label} was lost on the way, first near frame {self._first_loss}."
        return super().remarks() + [loss] * (self._first_loss is not None)

    def _read_header(self, demuxer: Demuxer, stream: av.VideoStream) -> float:
        has_size = (demuxer.container.size or 0) > 0 and demuxer.kind not in ("hls", "dash")  # not a playlist's
        self.is_live = not (demuxer.container.duration or has_size)
        return super()._read_header(demuxer, stream)

    def _timing(self, demuxer: Demuxer, stream: av.VideoStream) -> Timing:
        timing = super()._timing(demuxer, stream)
        has_no_times = timing == "none" and not self._forced_rate and stream.codec_context.name == "mjpeg"
        self._is_timed_by_arrival = has_no_times and self.is_live
        return "arrival" if self._is_timed_by_arrival else timing

    def _arrivals(self, demuxer: Demuxer, packets: Generator[Arrival]) -> AbstractContextManager[Iterable[Arrival]]:
        return _as_they_come(demuxer, packets) if self.is_live else super()._arrivals(demuxer, packets)

    def _decoded(self, arrivals: Iterable[Arrival], decoder: Decoder, stream: av.VideoStream) -> Iterator[Decoded]:
        return super()._decoded(self._in_time(arrivals, stream) if self.is_live else arrivals, decoder, stream)

    def _in_time(self, arrivals: Iterable[Arrival], stream: av.VideoStream) -> Iterator[Arrival]:
        """Late frames are decoded for the sake of later ones. If that too is too slow, it skips to a key frame."""
        stand_alone, is_skipping = stream.codec_context.codec.intra_only, False
        for arrival in arrivals:
            lateness = time.monotonic() - self._next_due(arrival)
            self._is_late = lateness > LATE_SECONDS
            if lateness > LATE_SECONDS * (1 if stand_alone else 2):
                is_skipping = True
            elif not self._is_late and (stand_alone or arrival.packet.is_keyframe):
                is_skipping = False
            if is_skipping:
                self.dropped, self._next_number = self.dropped + 1, self._next_number + 1
            else:
                yield arrival

    def _next_due(self, arrival: Arrival) -> float:
        """A frame that a server sends ahead of its time is not late until then. The share lets drift die away."""
        stamp = None if self._is_timed_by_arrival else stamp_of(arrival.packet)
        step = 0 if stamp is None or self._last_stamp is None else min(max(stamp - self._last_stamp, 0), 1)
        self._due, self._last_stamp = max(arrival.when, self._due + 0.9 * step), stamp
        return self._due

    def _note_loss(self, number: int) -> None:
        if self._first_loss is None:  # networks drop packets as a matter of course
            self._first_loss = number

    def _check_end(self, shortfall: str | None) -> None:
        # Only HTTP can say that a stream has ended, and FFmpeg fails where it has not. Motion JPEG never ends.
        if self.is_live and (self._is_timed_by_arrival or not self.label.lower().startswith("http")):
            raise self.unreadable("the connection broke off")
        super()._check_end(shortfall)


@contextmanager
def _as_they_come(demuxer: Demuxer, packets: Generator[Arrival]) -> Iterator[Iterable[Arrival]]:
    receiver = Producer(packets, length=_WAITING_PACKETS)
    try:
        yield receiver
    finally:
        if receiver.close():  # or else the container is closed with the thread that still waits on it
            demuxer.container.close()
