"""A video file made of pieces of the footage, whose ends are not yet known when they begin."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clbgs.video.bounds import ROUNDING
from clbgs.video.extra import av
from clbgs.video.outputs.sound import SoundTrack
from clbgs.video.outputs.videos import FINE_TICK, FOR_VIEWING, add_encoder, open_container
from clbgs.video.sources.source import Source, StoredPicture
from clbgs.video.watching import Moment

# Without delay or reordering, any packet can be a piece's last.
_ENCODING = FOR_VIEWING._replace(
    options={**FOR_VIEWING.options, "preset": "superfast", "tune": "zerolatency", "forced-idr": "1"}
)
_DEEPEST_REORDERING = 32


class Take(NamedTuple):
    """What is kept of a frame, for pieces that turn out to have begun before it."""

    time: float
    stored: Sequence[StoredPicture]
    sound: Sequence[tuple[float, av.AudioFrame]]
    moment: Moment | None  # only where pictures are encoded anew

    def key_time(self) -> float | None:
        """When the key frame is shown that it holds."""
        keys = (each for each in self.stored if each.packet.is_keyframe)
        return next((self.time if each.time is None else each.time for each in keys), None)


@dataclass
class Piece:
    start: float
    until: float
    is_final: bool = False


class Excerpt:
    """Holds back, compressed, what comes after the piece's end so far."""

    def __init__(self, path: Path, source: Source, *, copies: bool, boxed: bool, joins_inputs: bool = False) -> None:
        self._container = open_container(path, use_editlist="1")  # so that reordered frames and sound start at 0
        self._copies, self._boxed = copies, boxed
        if copies and source.template is not None:
            self._stream = self._container.add_stream_from_template(source.template, opaque=True)
        else:
            self._stream = add_encoder(self._container, _ENCODING, source.rate, source.pixel_shape)
            self._stream.codec_context.time_base = FINE_TICK
        self._stream.time_base = FINE_TICK
        # No track can be added later, when an input with sound follows one without.
        self._sound = SoundTrack(self._container) if source.has_sound or joins_inputs else None
        self._held: deque[tuple[float, StoredPicture]] = deque()  # each with the time of the frame that needs it
        self._held_sound: deque[tuple[float, av.AudioFrame]] = deque()
        self._encoded, self._last_dts = 0, -math.inf
        self._length, self._closed = 0.0, False
        self._reformatter = av.video.reformatter.VideoReformatter()
        self.begin(Piece(0, 0), source.rate)

    def begin(self, piece: Piece, rate: float) -> None:
        """A copied piece starts at a key frame."""
        self.piece, self._period, self._shift = piece, 1 / rate, math.nan

    def add(self, take: Take) -> None:
        piece = self.piece
        self._held_sound += take.sound if self._sound else ()
        if not (piece.is_final and take.time >= piece.until - ROUNDING):
            self._held += ((take.time, each) for each in (take.stored if self._copies else self._encode(take)))
        self.release()

    def release(self, *, is_last: bool = False) -> None:
        held, until = self._held, self.piece.until - ROUNDING
        while held and held[0][0] < until:
            if held[0][1].time is None and not is_last and len(held) <= _DEEPEST_REORDERING:
                break
            self._pass_on(*held.popleft())
        while self._sound and self._held_sound and self._held_sound[0][0] < until and not math.isnan(self._shift):
            time, sound = self._held_sound.popleft()
            if time >= self.piece.start:
                self._sound.add(time + self._shift, sound)

    def end_piece(self) -> None:
        self.release(is_last=True)
        if self._sound:
            self._sound.keep_silent(self._length)
        self._held.clear()
        self._held_sound.clear()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with self._container:
                self.end_piece()
                if self._sound:
                    self._sound.close()

    def _pass_on(self, needed: float, picture: StoredPicture) -> None:
        time = needed if picture.time is None else picture.time
        is_undecodable = picture.time is None and picture.is_near_damage
        if is_undecodable or time < self.piece.start - ROUNDING:
            return
        if math.isnan(self._shift) and picture.packet.is_keyframe:
            self._shift, self.piece.start = self._length - time, time
        if not math.isnan(self._shift):
            # It must be decoded before any picture that is stored after it is shown.
            shown = (each.time for _, each in islice(self._held, _DEEPEST_REORDERING) if each.time is not None)
            sooner = [other for other in shown if self.piece.start <= other < time]
            self._mux(picture.packet, time, self._ticks(min([needed, time, *sooner]) + self._shift) - len(sooner))

    def _encode(self, take: Take) -> list[StoredPicture]:
        if take.moment is None or take.time < self.piece.start - ROUNDING:
            return []
        picture = av.VideoFrame.from_ndarray(take.moment.picture(boxed=self._boxed), "bgr24")
        codec = self._stream.codec_context
        if not codec.is_open:  # every player takes 4:2:0, which has no odd sizes
            codec.width, codec.height = (length + length % 2 for length in (picture.width, picture.height))
            codec.pix_fmt = "yuv420p"
        picture = self._reformatter.reformat(picture, codec.width, codec.height, "yuv420p")
        if math.isnan(self._shift) and not self._held:
            picture.pict_type = av.video.frame.PictureType.I
        self._encoded += self._ticks(self._period)  # the encoder's own clock, which knows of no cuts
        picture.pts, picture.time_base = self._encoded, FINE_TICK
        return [StoredPicture(packet, take.time) for packet in self._stream.encode(picture)]

    def _mux(self, original: av.Packet[av.VideoStream], time: float, latest: int) -> None:
        """Decoding times are made anew, since some files have none. They keep a steady pace where they can."""
        packet, period = av.Packet(bytes(original)), self._ticks(self._period)
        steady = max(self._last_dts + period, latest - 2 * period) if self._copies else latest
        self._last_dts = packet.dts = int(max(min(steady, latest), self._last_dts + 1))
        packet.pts, packet.duration = max(self._ticks(time + self._shift), packet.dts), period
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, FINE_TICK, original.is_keyframe
        self._length = max(self._length, time + self._shift + self._period)
        self._container.mux(packet)

    @staticmethod
    def _ticks(seconds: float) -> int:
        return round(seconds / FINE_TICK)
