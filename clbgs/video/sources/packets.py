"""Takes a video's packets out of its container, and notices where some are missing."""

import math
import time
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from clbgs.video.extra import av
from clbgs.video.sources.opening import open_input

# Other containers only estimate their duration.
_STATE_THEIR_DURATION = {"matroska", "mov", "avi", "flv"}
# Others also complain of harmless things in their headers.
_COMPLAIN_ONLY_OF_DAMAGE = {"matroska", "asf", "flv"}
_TRANSPORT_PACKET_SIZES = (188, 192, 204)
# A transport stream flags a packet where its counter leaps. That is also where sound segments are joined, which shows
# as a key frame within this many packets.
_PACKETS_TO_A_JOIN = 2
_ZEROS = 16  # bytes
_LONGEST_DROPOUT = 10.0  # FFmpeg takes a longer leap in a transport stream for a new recording


class Arrival(NamedTuple):
    packet: av.Packet[Any]
    after_loss: bool
    when: float  # by time.monotonic


class Demuxer:
    """Needs `FFmpegLog.enabled`."""

    def __init__(self, name: str, timeout: float | None) -> None:
        with av.logging.Capture() as log:
            self.container = open_input(name, timeout)
            self.kind = self.container.format.name.split(",")[0]
            if self.kind == "avi" and timeout is None and self._has_whole_index():
                # Without its index, FFmpeg passes over a hole in silence, and later frames take the lost ones' times.
                self.container.close()
                self.container = open_input(name, timeout, fflags="+sortdts")
        self._complained = self.kind in _COMPLAIN_ONLY_OF_DAMAGE and self._has_complaint(log)
        self._doubt = 0  # packets until a flagged one counts as a loss
        self._is_at_join = False
        self._last_stamp: float | None = None
        self._last_place = self._block = 0  # in bytes
        self._file = Path(name) if timeout is None and Path(name).is_file() else None
        self._reached = {"any": 0.0, "played": 0.0}  # sound may outlast the picture, and a caption both

    def _has_whole_index(self) -> bool:
        return any(
            len(stream.index_entries) and stream.index_entries[-1].timestamp + 1 >= stream.frames > 0
            for stream in self.container.streams.video
        )

    def _has_complaint(self, log: list[tuple[int, str, str]]) -> bool:
        """A transport stream's losses show in its flags instead."""
        names = {name for level, name, _ in log if level <= av.logging.ERROR}
        return self.container.format.name in names and self.kind not in ("mpegts", "rtsp")

    def has_flag(self, name: str) -> bool:
        return bool(self.container.format.flags & av.format.Flags[name].value)

    def stated_end(self, stream: av.VideoStream) -> float:
        """The seconds that the header promises, or 0."""
        if self.kind == "avi":  # FFmpeg scales its duration down to what is left of the file
            unfinished = stream.frames >= 2**30  # what a recorder that cannot seek writes
            return 0 if unfinished else float(stream.frames * (stream.time_base or 0))
        return (self.container.duration or 0) / av.time_base if self.kind in _STATE_THEIR_DURATION else 0

    def packets(self, stream: av.VideoStream, period: float) -> Generator[Arrival]:
        """Of every track. Only those of `stream` can be `after_loss`."""
        packets = self.container.demux()
        while True:
            with av.logging.Capture() as log:
                try:
                    packet = next(packets, None)
                except av.error.BlockingIOError:  # a long run of zeros in a transport stream
                    packets = self.container.demux()
                    continue
                except av.error.MemoryError as failure:  # a damaged length claims gigabytes
                    raise av.error.InvalidDataError(0, "impossible length") from failure
            self._complained |= bool(log) and self._has_complaint(log)
            if packet is None or packet.stream is None:
                return
            if packet.size:
                self._note_reach(packet)
                is_ours = packet.stream.index == stream.index
                yield Arrival(packet, is_ours and self._follows_loss(packet, period), time.monotonic())

    def _note_reach(self, packet: av.Packet[Any]) -> None:
        start = packet.dts if packet.pts is None else packet.pts
        if start is not None and packet.time_base and packet.stream:
            end = float((start + (packet.duration or 0)) * packet.time_base)
            for track in ("any", "played") if packet.stream.type in ("video", "audio") else ("any",):
                self._reached[track] = max(self._reached[track], end)

    def _follows_loss(self, packet: av.Packet[Any], period: float) -> bool:
        stamp = stamp_of(packet)
        step = 0 if stamp is None or self._last_stamp is None else stamp - self._last_stamp
        before, self._last_stamp, self._last_place = self._last_place, stamp, packet.pos or self._last_place
        self._block = math.gcd(self._block, self._last_place - before if before else 0)
        has_gap = step > 1.5 * period
        if self._complained and has_gap:
            self._complained = False
            return True
        if has_gap and self._block and self._skips_zeros(range(before, self._last_place + 1, self._block)):
            return True
        if not self._doubt:
            self._doubt, self._is_at_join = _PACKETS_TO_A_JOIN * packet.is_corrupt, False
            return False
        self._doubt -= 1
        self._is_at_join |= packet.is_keyframe
        return (has_gap and step < _LONGEST_DROPOUT) or not (self._doubt or self._is_at_join)

    def _skips_zeros(self, places: range) -> bool:
        """FFmpeg passes over the blanked blocks of an ASF file without a word. A sound one never starts with zeros."""
        return self.kind == "asf" and self._file is not None and _has_zeros(self._file, places)

    def shortfall(self, stream: av.VideoStream, period: float) -> str | None:
        """Once all has been read: how the end shows that there should have been more."""
        stated, played = self.stated_end(stream), self._reached["played"]
        least = stated - max(0.1, 1.5 * period)
        if self._reached["any"] < least or (self._complained and played < least):
            return f"it is cut short, at {played:.1f} s of {stated:.1f} s"
        if self._doubt or (self._complained and not stated):
            return "it is cut short, or damaged near its end"
        if self._ends_inside_a_packet() and not self._ends_in_padding():
            return "it is cut short, inside a packet"
        # To FFmpeg, a camera that hangs up has ended. A recording states its length, though only roughly.
        if self.kind == "rtsp" and played < 0.9 * (self.container.duration or 0) / av.time_base:
            return "the connection broke off"
        return None

    def _ends_in_padding(self) -> bool:
        """As a file does that was given its size before the recording."""
        return self._file is not None and _has_zeros(self._file, [(self.container.size or 0) - _ZEROS])

    def _ends_inside_a_packet(self) -> bool:
        size = self.container.size or 0
        if self.kind != "mpegts" or size <= 0 or not self._last_place:
            return False
        return all(size % length and (size - self._last_place) % length for length in _TRANSPORT_PACKET_SIZES)


def _has_zeros(path: Path, places: Iterable[int]) -> bool:
    with path.open("rb") as file:
        return any(file.seek(place) and not any(file.read(_ZEROS)) for place in places)


def stamp_of(packet: av.Packet[Any]) -> float | None:
    """When it is to be decoded, in seconds."""
    return None if packet.dts is None or not packet.time_base else float(packet.dts * packet.time_base)
