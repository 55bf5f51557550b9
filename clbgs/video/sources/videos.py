"""Video files, decoded by FFmpeg."""

import errno
import io
import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from fractions import Fraction
from operator import attrgetter
from pathlib import Path

from clbgs.video.extra import av, require_video
from clbgs.video.sources.clock import Clock
from clbgs.video.sources.decoding import Decoded, Decoder, Timing
from clbgs.video.sources.opening import FFmpegLog
from clbgs.video.sources.packets import Arrival, Demuxer
from clbgs.video.sources.pictures import quarter_turns, stated_range
from clbgs.video.sources.source import DEFAULT_RATE, Source, SourceFrame, StoredPicture

_STORE_NO_SHOWING_TIME = {"avi", "asf"}  # FFmpeg guesses one, wrongly where there are B-frames
_PLAY_FROM_MP4 = {"h264", "hevc", "av1", "vp9"}
# Damage spreads to the pictures that build on it, up to the next key frame. Some cameras send one very seldom.
_LONGEST_SMEAR = 5.0


class Video(Source):
    """What files and network streams share."""

    timeout: float | None = None

    def __init__(self, label: str, location: str, rate: float | None) -> None:
        require_video(f"Reading {label}")
        self.label, self._location, self._forced_rate = label, location, rate
        self._next_number, self._next_time = 0, 0.0
        self._longest_leap = 0.0, 0  # seconds, and the frame after it
        self._sound: list[av.AudioFrame] = []
        self._failure: Exception | None = None

    def frames(self, first: int = 0) -> Generator[SourceFrame]:
        if not self.is_live:
            self._next_number, self._next_time = 0, 0.0
        with self._explaining(), FFmpegLog.enabled():
            demuxer = Demuxer(self._location, self.timeout)
            stream = self._choose_stream(demuxer)
            period = 1 / self._read_header(demuxer, stream)
            decoder = Decoder(stream, self._timing(demuxer, stream), live=self.is_live)
            with self._arrivals(demuxer, demuxer.packets(stream, period)) as arrivals, closing(decoder):
                decoded = self._decoded(self._of_video(arrivals, demuxer, stream), decoder, stream)
                yield from (frame for frame in self._numbered(decoded, demuxer) if frame.number >= first)
                if self._failure is not None:
                    raise self._failure
                self._check_end(demuxer.shortfall(stream, period))

    def remarks(self) -> list[str]:
        seconds, number = self._longest_leap
        leap = f"The clock of {self.label} leaps {round(seconds, 2):g} s at frame {number}. Frames may be missing."
        return super().remarks() + [leap] * (seconds > max(0.1, 1.5 / self.rate) and not self.dropped)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except av.error.ExitError, TimeoutError:
            raise self.unreadable(f"nothing arrived for {self.timeout or 0:g} s") from None
        except av.error.InvalidDataError, av.error.EOFError:
            raise self.unreadable("it is cut short, damaged or not a video") from None
        except (av.FFmpegError, OSError) as failure:
            # Only strerror: the rest of the exception quotes the address.
            broke_off = self.path is None and failure.errno == errno.EIO
            cause = "the connection failed or broke off" if broke_off else str(failure.strerror)
            raise self.unreadable(cause) from None

    def _choose_stream(self, demuxer: Demuxer) -> av.VideoStream:
        if not demuxer.container.streams:  # PyAV opens an MP4 that has lost its index
            raise self.unreadable("it is cut short, damaged or not a video")
        stream = demuxer.container.streams.best("video")
        # FFmpeg would play a text file as a terminal session.
        if not isinstance(stream, av.VideoStream) or demuxer.kind == "tty":
            raise self.unreadable("it holds no video")
        if stream.codec_context is None:
            raise self.unreadable("FFmpeg has no decoder for its codec")
        return stream

    def _read_header(self, demuxer: Demuxer, stream: av.VideoStream) -> float:
        """Gives the rate that the footage states."""
        codec = stream.codec_context
        is_raw = demuxer.has_flag("no_timestamps")
        stated_rate = float((is_raw and codec.framerate) or stream.guessed_rate or DEFAULT_RATE)
        self.rate = self._forced_rate or stated_rate
        self.length = stream.frames or round(demuxer.stated_end(stream) * stated_rate) or None
        shape = stream.sample_aspect_ratio or 1
        self._stored_shape = Fraction(shape.numerator, shape.denominator)
        is_copied = self.keeps_tracks and codec.codec.canonical_name in _PLAY_FROM_MP4
        self.template = _detached(stream) if is_copied else None
        return stated_rate

    def _timing(self, demuxer: Demuxer, stream: av.VideoStream) -> Timing:
        if self._forced_rate or demuxer.has_flag("no_timestamps"):
            return "none"
        return "decoded" if demuxer.kind in _STORE_NO_SHOWING_TIME else "shown"

    def _arrivals(self, demuxer: Demuxer, packets: Generator[Arrival]) -> AbstractContextManager[Iterable[Arrival]]:
        """Leaving it closes the container."""
        return _closing_after(demuxer, packets)

    def _of_video(self, arrivals: Iterable[Arrival], demuxer: Demuxer, stream: av.VideoStream) -> Iterator[Arrival]:
        """Puts the sound aside. A failure is put aside too, since the decoder and the clock still hold frames."""
        sound = demuxer.container.streams.best("audio") if self.keeps_tracks and not self._forced_rate else None
        self.has_sound, self._failure = sound is not None and sound.codec_context is not None, None
        try:
            for arrival in arrivals:
                if arrival.packet.stream_index == stream.index:
                    yield arrival
                elif self.has_sound and sound is not None and arrival.packet.stream_index == sound.index:
                    with suppress(av.FFmpegError):
                        self._sound += sound.decode(arrival.packet)
        except (av.FFmpegError, OSError) as failure:
            self._failure = failure

    def _decoded(self, arrivals: Iterable[Arrival], decoder: Decoder, stream: av.VideoStream) -> Iterator[Decoded]:
        for arrival in arrivals:
            yield from decoder.decode(arrival)
        yield from decoder.drain()

    def _numbered(self, decoded: Iterator[Decoded], demuxer: Demuxer) -> Iterator[SourceFrame]:
        clock = Clock(self.rate, self._next_time)
        damaged_until, stored = -math.inf, list[StoredPicture]()
        for time, each in clock.timed(_with_losses_folded(decoded), attrgetter("stamp")):
            picture, number = each.picture, self._next_number
            if each.own is not None:
                each.own.time = time
            if each.shows_damage:
                damaged_until = time + _LONGEST_SMEAR
                self._note_loss(number)
            for part in each.stored if self.keeps_tracks else ():
                part.is_near_damage = time < damaged_until
                stored.append(part)
            if picture is not None and picture.key_frame and not picture.is_corrupt:
                damaged_until = -math.inf
            if picture is None:
                continue
            if demuxer.has_flag("ts_discont"):  # such formats can lose whole frames with no other sign
                self._longest_leap = max(self._longest_leap, (time - self._next_time, number))
            self._next_number, self._next_time = number + 1, time + 1 / self.rate
            if number == 0:
                self.value_range = stated_range(picture.format)
                self.pixel_shape = self._stored_shape ** (-1 if quarter_turns(picture) % 2 else 1)
            sound = [(part.time + (clock.offset or 0), part) for part in self._sound if part.time is not None]
            yield SourceFrame(number, time, picture, self.name, None, time < damaged_until, stored, sound)
            stored, self._sound = [], []

    def _note_loss(self, number: int) -> None:
        self.note_damage(self.unreadable(f"it is cut short or damaged near frame {number}"))

    def _check_end(self, shortfall: str | None) -> None:
        if shortfall is not None:
            self.note_damage(self.unreadable(shortfall))


class VideoFile(Video):
    path: Path

    def __init__(self, name: str, rate: float | None) -> None:
        self.path = Path(name).absolute()  # FFmpeg would read "12:30.mp4" as a protocol
        super().__init__(name, str(self.path), rate)


def _detached(stream: av.VideoStream) -> av.VideoStream:
    """A copy of its description, since clips are still being written when the container is closed."""
    return av.open(io.BytesIO(), "w", "mp4").add_stream_from_template(stream, opaque=True)


@contextmanager
def _closing_after(demuxer: Demuxer, packets: Generator[Arrival]) -> Iterator[Iterable[Arrival]]:
    with demuxer.container, closing(packets):
        yield packets


def _with_losses_folded(decoded: Iterator[Decoded]) -> Iterator[Decoded]:
    """Losses before the first picture go, since a recording that starts between key frames is not damaged.

    Where pictures have stamps, a loss without one passes to the next. Otherwise it keeps its place, for the clock.
    """
    last: Decoded | None = None
    is_pending = False
    for each in decoded:
        if last is None and each.picture is None:
            continue
        if last is not None and last.stamp is not None and each.picture is None and each.stamp is None:
            is_pending = True
            continue
        each.shows_damage |= is_pending
        last, is_pending = each, False
        yield each
    if is_pending:
        yield Decoded(None, shows_damage=True)
