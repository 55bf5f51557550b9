"""Decodes packets, goes on past damage, and says which pictures it touches."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from clbgs.video.extra import av
from clbgs.video.sources.packets import Arrival
from clbgs.video.sources.source import StoredPicture

Timing = Literal["shown", "decoded", "arrival", "none"]
"""Which of a picture's stamps is its time."""

_LONGEST_GROUP = 600  # packets from one key frame to the next
_DEEPEST_QUEUE = 128  # packets in a decoder, between its threads and its reordering


@dataclass
class Decoded:
    picture: av.VideoFrame | None  # None for one that was lost or is too late
    stamp: float | None = None
    shows_damage: bool = False
    own: StoredPicture | None = None
    stored: list[StoredPicture] = field(default_factory=list)


class _Sent(NamedTuple):
    stored: StoredPicture
    stamp: float | None
    after_loss: bool


class Decoder:
    """Sends each packet with its place in line as its pts, so that every picture leads back to its packet."""

    def __init__(self, stream: av.VideoStream, timing: Timing, *, live: bool) -> None:
        self._stream, self._timing, self._tick = stream, timing, float(stream.time_base or 0)
        self._places, self._sent = count(), dict[int, _Sent]()
        self._unclaimed: deque[int] = deque()
        self._recent: deque[av.Packet[av.VideoStream]] = deque(maxlen=_LONGEST_GROUP)  # from the last key frame shown
        self._shown = -1  # the furthest place
        codec = stream.codec_context
        codec.thread_type = "SLICE" if live else "AUTO"  # a thread per frame would delay live pictures
        codec.options = {"log_level_offset": "64"}  # sound recordings make decoders complain too
        # H.265 would leave out, in silence, the pictures that build on a lost one.
        self._shows_orphans = codec.name == "hevc"
        if self._shows_orphans:
            codec.flags |= av.codec.context.Flags.output_corrupt

    def decode(self, arrival: Arrival) -> Iterable[Decoded]:
        packet, place = arrival.packet, next(self._places)
        shown = None if packet.pts is None else packet.pts * self._tick
        stamp = {"shown": shown, "arrival": arrival.when}.get(self._timing)
        self._sent[place] = _Sent(StoredPicture(packet), stamp, arrival.after_loss)
        self._sent.pop(place - _DEEPEST_QUEUE, None)
        self._unclaimed.append(place)
        packet.pts = place
        self._recent.append(packet)
        return self._results(self._stream.codec_context, packet)

    def drain(self) -> Iterator[Decoded]:
        """A failure among the last pictures ends PyAV's draining, and takes those in other threads with it.

        They are decoded again, on one thread.
        """
        codec = self._stream.codec_context
        yield from self._results(codec, None)
        if any(place > self._shown and not sent.stored.packet.is_discard for place, sent in self._sent.items()):
            second = av.CodecContext.create(codec.codec.name, "r")
            assert isinstance(second, av.VideoCodecContext)
            second.extradata, second.width, second.height = codec.extradata, codec.width, codec.height
            second.thread_count, second.flags = 1, codec.flags
            for packet in [*self._recent, None]:
                is_new = packet is None or (packet.pts or 0) > self._shown
                yield from (each for each in self._results(second, packet) if each.own or (is_new and not each.picture))

    def _results(self, codec: av.VideoCodecContext, packet: av.Packet[av.VideoStream] | None) -> list[Decoded]:
        try:
            return [self._trace(picture) for picture in codec.decode(packet)]
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            return [Decoded(None, shows_damage=True)]

    def close(self) -> None:
        """Parks the threads. One that wrote to the log while the decoder was being freed would hang."""
        with suppress(av.FFmpegError):
            self._stream.codec_context.flush_buffers()

    def _trace(self, picture: av.VideoFrame) -> Decoded:
        place = -1 if picture.pts is None else picture.pts
        own, needed = self._sent.get(place), list[_Sent]()
        while self._unclaimed and (place < 0 or self._unclaimed[0] <= place):
            needed += filter(None, [self._sent.get(self._unclaimed.popleft())])
        self._sent.pop(place, None)
        self._shown = max(self._shown, place)
        while own and own.stored.packet.is_keyframe and self._recent and (self._recent[0].pts or 0) < place:
            self._recent.popleft()
        stamp = own.stamp if own else None
        if stamp is None and self._timing in ("shown", "decoded") and picture.dts is not None:
            stamp = picture.dts * self._tick
        return Decoded(
            None if picture.is_corrupt and self._shows_orphans else picture,
            stamp,
            picture.is_corrupt or any(each.after_loss for each in needed),
            own.stored if own else None,
            [each.stored for each in needed],
        )
