"""Frames as the engine takes them, whatever they came as."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clbgs.declarations.formats import SAMPLE_TYPES, FrameFormat
from clbgs.declarations.layouts import CHANNEL_ORDERS, YUV_FORMATS, Layout
from clbgs.errors import FrameError
from clbgs.opencl.loader import cl_array
from clbgs.support.arrays import Array

type AnyArray = Array | cl_array.Array


class Clip(NamedTuple):
    """`length` frames in one array, on the host or on the device. A single frame may lack the first axis."""

    pixels: AnyArray
    format: FrameFormat
    length: int
    pixel_format: str | None = None
    describes_itself: bool = False  # it did not come as an array
    layout: Layout | None = None  # of a frame in flat planes, of which `pixels` is the luma
    chroma: tuple[Array, ...] = ()  # the other one or two

    def copy(self) -> Clip:
        return self._replace(pixels=self.pixels.copy(), chroma=tuple(plane.copy() for plane in self.chroma))


def clip_of(pixels: AnyArray, frame_shape: tuple[int, ...], length: int, pixel_format: str | None) -> Clip:
    frames = format_of(frame_shape, pixels.dtype, pixel_format)
    if not isinstance(pixels, np.ndarray) and pixels.dtype != frames.sample_type:
        raise FrameError(f"A frame on the device must be one of {', '.join(SAMPLE_TYPES)}, not {pixels.dtype}")
    return Clip(pixels, frames, length, pixel_format)


@lru_cache(maxsize=256)
def format_of(shape: tuple[int, ...], dtype: np.dtype[Any], pixel_format: str | None) -> FrameFormat:
    if len(shape) not in (2, 3):
        raise FrameError(f"A frame is height x width, or height x width x channels; this one has shape {shape}")
    rows, width, channels = (*shape, 1)[:3]
    if len(shape) == 3 and rows <= 4 < channels:
        raise FrameError(
            f"A frame has its channels on its last axis, and this one of shape {shape} seems to have them first. "
            "Use permute(1, 2, 0) on a tensor, permute(0, 2, 3, 1) on a batch, or NumPy's transpose."
        )
    if pixel_format in YUV_FORMATS:
        if dtype != np.uint8 or channels != 1 or rows % 3 or width % 2:
            raise FrameError(
                f"pixelFormat={pixel_format!r} takes uint8 arrays of 3H/2 x W, with H and W even; "
                f"this one is {shape} of {dtype}"
            )
        return FrameFormat(rows * 2 // 3, width, 3, dtype)
    if pixel_format and channels != (wanted := len(CHANNEL_ORDERS[pixel_format])):
        raise FrameError(
            f"pixelFormat={pixel_format!r} has {wanted} channel{'s' * (wanted > 1)}; this frame has {channels}"
        )
    return FrameFormat(rows, width, channels, dtype.newbyteorder("="))
