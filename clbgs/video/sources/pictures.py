"""Turns FFmpeg's pictures into upright arrays, with the pixel values of cv2.VideoCapture."""

import threading

import numpy as np

from clbgs.support.arrays import Array
from clbgs.video.extra import av
from clbgs.video.sources.image_files import to_bgr
from clbgs.video.sources.levels import ValueRange

_per_thread = threading.local()  # a reformatter is slow to set up, and cannot be shared


def quarter_turns(picture: av.VideoFrame) -> int:
    return round(picture.rotation / 90) % 4


def upright_size(picture: av.VideoFrame) -> tuple[int, int]:
    return (picture.width, picture.height) if quarter_turns(picture) % 2 else (picture.height, picture.width)


def to_pixels(picture: av.VideoFrame) -> Array:
    if not hasattr(_per_thread, "reformatter"):
        _per_thread.reformatter = av.video.reformatter.VideoReformatter()
    layout = _layout_for(picture.format)
    pixels: Array = _per_thread.reformatter.reformat(picture, format=layout, interpolation="BICUBIC").to_ndarray()
    if layout == "rgb48le":
        pixels = pixels[..., ::-1]
    return to_bgr(np.rot90(pixels, quarter_turns(picture)))


def luma_plane(picture: av.VideoFrame) -> Array | None:
    """As stored. None unless it is planar YUV of 8 bits."""
    stored, plane = picture.format, picture.planes[0]
    if not stored.name.startswith("yuv") or not stored.is_planar or stored.components[0].bits > 8:
        return None
    return np.asarray(memoryview(plane)).reshape(picture.height, -1)[:, : picture.width]


def gives_8_bits(picture: av.VideoFrame) -> bool:
    return _layout_for(picture.format) == "bgr24"


def stated_range(stored: av.VideoFormat) -> ValueRange | None:
    """Of grey video with 9 to 15 bits. 16 bits are a container for any sensor's values, and state nothing."""
    bits = stored.components[0].bits
    return (0, 2**bits - 1) if 8 < bits < 16 and len(stored.components) == 1 else None


def _layout_for(stored: av.VideoFormat) -> str:
    """Deep grey and 16-bit RGB are measurements, and keep their values. Deep YUV is ordinary video."""
    bits = stored.components[0].bits
    if bits > 8 and len(stored.components) == 1:
        return stored.name
    return "rgb48le" if bits == 16 and stored.is_rgb else "bgr24"
