"""Reads an av.VideoFrame: where it lies if the kernels can decode it, else by way of FFmpeg's converter."""

from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from clbgs.declarations.layouts import BT601, Layout, Matrix, strides_of, yuv_decoding
from clbgs.errors import FrameError
from clbgs.inputs.clips import Clip, clip_of, format_of

_BYTE = np.dtype(np.uint8)
_PACKED = {"gray": "gray", "bgr24": "bgr", "rgb24": "rgb", "bgra": "bgra", "rgba": "rgba"}
_PLANAR = {(True, True): "yuv420p", (False, True): "yuv422p", (True, False): "yuv440p", (False, False): "yuv444p"}
# Whether chroma has half the rows and half the columns, and the order of U and V if they share a plane.
_YUV: dict[str, tuple[tuple[bool, bool], str | None]] = {
    **{
        name.replace("yuv", stem): (halved, None)
        for halved, name in _PLANAR.items()
        for stem in ("yuv", "yuvj", "yuva")
    },
    "nv12": ((True, True), "uv"),
    "nv21": ((True, True), "vu"),
}
# The shares of red and blue in luma, by the codes of ITU-T H.273, table 4. Any other is taken for BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601_SHARES = 0.299, 0.114
_FULL_RANGE = 2


def read_video_frame(frame: Any) -> Clip | None:
    if not (frame.width and frame.height):
        return None
    name = frame.format.name
    try:
        return _read_yuv(frame, name) if name in _YUV or _has_chroma(frame.format) else _read_packed(frame, name)
    except (ValueError, OSError) as failure:
        if isinstance(failure, FrameError):
            raise
        raise FrameError(f"Cannot read an av.VideoFrame of format {name}: {failure}") from failure


def _has_chroma(form: Any) -> bool:
    return len(form.components) >= 3 and not form.is_rgb and not form.name.startswith("xyz")


def _read_packed(frame: Any, name: str) -> Clip:
    # Deeper grey is measurement, as from a thermal camera, and keeps its units.
    if name not in _PACKED and not name.startswith("gray"):
        frame = frame.reformat(format=(name := "gray" if name.startswith(("mono", "ya")) else "bgr24"))
    pixels = frame.to_ndarray()
    return clip_of(pixels, pixels.shape, 1, _PACKED.get(name))._replace(describes_itself=True)


def _read_yuv(frame: Any, name: str) -> Clip:
    frames = format_of((frame.height, frame.width, 3), _BYTE, None)
    colorspace, full_range = frame.colorspace, frame.color_range == _FULL_RANGE or name.startswith("yuvj")
    if name not in _YUV:
        name = _PLANAR[frame.format.chroma_height(2) < 2, frame.format.chroma_width(2) < 2]
        levels = "JPEG" if full_range else "MPEG"
        frame = frame.reformat(format=name, src_color_range=levels, dst_color_range=levels)
    planes = frame.planes[:3]
    if min([plane.line_size for plane in planes]) < 0:
        planes = _top_down(frame).planes[:3]
    rows = tuple([plane.line_size for plane in planes])
    luma, *chroma = [np.frombuffer(plane, _BYTE) for plane in planes]
    return Clip(luma, frames, 1, None, True, _layout(name, rows, colorspace, full_range), tuple(chroma))


def _top_down(frame: Any) -> Any:
    """A copy of a frame whose rows run upwards, as after the vflip filter."""
    graph, size = import_module("av.filter").Graph(), f"{frame.width}x{frame.height}"
    source = graph.add("buffer", video_size=size, pix_fmt=frame.format.name, time_base="1/1")
    graph.link_nodes(source, graph.add("copy"), graph.add("buffersink")).configure()
    graph.push(frame)
    return graph.pull()


@lru_cache(maxsize=256)
def _layout(name: str, rows: tuple[int, ...], colorspace: int, full_range: bool) -> Layout:
    shares = _LUMA_SHARES.get(colorspace, _BT601_SHARES)
    matrix = BT601 if shares == _BT601_SHARES and not full_range else Matrix.of(*shares, full_range=full_range)
    return Layout(strides_of(0, 0, rows[0], 1, (), (rows[1], rows[-1])), yuv_decoding(matrix, *_YUV[name]))
