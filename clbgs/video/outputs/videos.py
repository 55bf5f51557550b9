"""Writes video through FFmpeg, because cv2.VideoWriter crops odd sizes, drops times and hides failed writes."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from clbgs.errors import FileError
from clbgs.support.arrays import Array
from clbgs.video.extra import av, require_video
from clbgs.video.sources.opening import FFmpegLog


class Encoding(NamedTuple):
    codec: str
    options: Mapping[str, str]
    suffixes: tuple[str, ...]
    layout: str | None = None  # for colour, in place of YUV


LOSSLESS = Encoding("ffv1", {}, (".mkv", ".avi"), "bgr0")
FOR_VIEWING = Encoding(
    "libx264", {"preset": "ultrafast", "crf": "23", "g": "100", "colorspace": "smpte170m"}, (".mp4", ".mkv", ".mov")
)
FINE_TICK = Fraction(1, 90_000)

_CONTAINERS = {".mkv": "matroska", ".avi": "avi", ".mp4": "mp4", ".mov": "mov"}
# Fragments keep an MP4 playable if its end is never written. It becomes an ordinary MP4 when it is.
_MP4_OPTIONS = {"movflags": "hybrid_fragmented+frag_keyframe"}
_LONGEST_MP4_GAP = 3600  # seconds. A frame's duration has 31 bits


def open_container(path: Path, **mp4_options: str) -> av.container.OutputContainer:
    require_video("Writing video")
    kind = _CONTAINERS[path.suffix.lower()]
    options = {
        "fflags": "bitexact",
        "flush_packets": "1",
        **(_MP4_OPTIONS | mp4_options if kind in ("mp4", "mov") else {}),
    }
    return av.open(str(path.absolute()), "w", kind, container_options=options)


def add_encoder(
    container: av.container.OutputContainer, encoding: Encoding, rate: float, pixel_shape: Fraction
) -> av.VideoStream:
    if encoding.codec not in av.codecs_available:
        raise FileError(f"This PyAV lacks the {encoding.codec} codec. Install its wheel: pip install -U av")
    stream = container.add_stream(encoding.codec, _nominal(rate), dict(encoding.options))
    assert isinstance(stream, av.VideoStream)
    if pixel_shape != 1:
        stream.codec_context.sample_aspect_ratio = pixel_shape
    return stream


def _nominal(rate: float) -> Fraction:
    return Fraction(rate).limit_denominator(1001) or Fraction(1, 1001)


class VideoWriter:
    """Takes grey or BGR uint8 pictures of one size, each with its time in seconds."""

    def __init__(self, path: Path, encoding: Encoding, rate: float, pixel_shape: Fraction = Fraction(1)) -> None:
        self._container, kind = open_container(path), _CONTAINERS[path.suffix.lower()]
        self._stream = add_encoder(self._container, encoding, rate, pixel_shape)
        self._codec, self._keeps_times = self._stream.codec_context, kind != "avi"
        self._tick = {"avi": 1 / _nominal(rate), "matroska": Fraction(1, 1000)}.get(kind, FINE_TICK)
        self._codec.time_base = self._stream.time_base = self._tick
        self._codec.thread_type = "AUTO"
        self._period = max(1, round(1 / _nominal(rate) / self._tick))
        self._layout = encoding.layout
        self._start, self._ticks, self._closed = 0.0, -1, False

    def add(self, pixels: Array, time: float) -> None:
        if self._ticks < 0:
            self._start = time
            height, width = self._codec.height, self._codec.width = pixels.shape[:2]
            # Every player takes 4:2:0, but it has no odd sizes.
            colour = self._layout or ("yuv444p" if height % 2 or width % 2 else "yuv420p")
            self._codec.pix_fmt = "gray" if pixels.ndim == 2 else colour
        elif self._tick == FINE_TICK and (gap := time - self._start - self._ticks * self._tick) > _LONGEST_MP4_GAP + 1:
            self._start += gap - 1
        picture = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "bgr24")
        self._ticks = max(self._ticks + 1, round((time - self._start) / self._tick) if self._keeps_times else 0)
        picture.pts, picture.time_base = self._ticks, self._tick
        self._encode(picture)

    @FFmpegLog.enabled()
    def close(self) -> None:
        if not self._closed:
            self._closed = True
            with self._container:
                if self._ticks >= 0:
                    self._encode(None)

    @FFmpegLog.enabled()  # or a reader that ends could switch the log off under a message of ours
    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._period  # or players drop the last frame
            self._container.mux(packet)


def count_frames(path: Path) -> int:
    """Those that a video holds whole, even if its end was never written."""
    count = 0
    with suppress(av.FFmpegError, IndexError), av.open(str(path.absolute()), "r") as container:
        for packet in container.demux(video=0):
            count += packet.size > 0 and not packet.is_corrupt
    return count
