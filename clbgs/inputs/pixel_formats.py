"""Describes an array to the kernels, given its pixelFormat and strides; and puts a picture back in that format."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clbgs.declarations.layouts import (
    BT601,
    CHANNEL_ORDERS,
    YUV_FORMATS,
    Layout,
    interleaved_or_scattered,
    strides_of,
    yuv_decoding,
)
from clbgs.inputs.clips import Clip
from clbgs.support.arrays import Array

Shape = tuple[int, int, int, int]
"""Frames, rows, columns and channels; or the steps along them, in samples."""

_PAIRS = {"nv12": "uv", "nv21": "vu"}
_SURELY_FITS_A_BUFFER = 2**27
# Copying a frame of fewer pixels takes microseconds, and a layout that is new takes a build of the kernels.
_WORTH_A_BUILD = 2048


class _Plan(NamedTuple):
    flips: tuple[slice, ...]
    span: int  # samples from the lowest address to the highest; 0 if the layout is that of a contiguous copy
    layout: Layout


def shape_of(clip: Clip) -> Shape:
    frames = clip.format
    if clip.pixel_format in YUV_FORMATS:
        return clip.length, frames.height * 3 // 2, frames.width, 1
    return clip.length, frames.height, frames.width, frames.channels


@lru_cache(maxsize=256)
def contiguous_layout(shape: Shape, pixel_format: str | None) -> Layout:
    return _layout(shape, _contiguous_steps(shape), 0, pixel_format)


def arrange(view: Array, pixel_format: str | None, *, in_place: bool) -> tuple[Array, Layout]:
    """An array whose contents in C order have this layout. `in_place` tells that gaps in a view cost nothing."""
    plan = _plan(view.shape, view.strides if view.flags.aligned else None, view.itemsize, pixel_format, in_place)
    forward = view[plan.flips]
    if plan.span and not forward.flags.c_contiguous:
        forward = np.lib.stride_tricks.as_strided(forward, (plan.span,), (view.itemsize,))
    return forward, plan.layout


@lru_cache(maxsize=256)
def _plan(shape: Shape, strides: Shape | None, itemsize: int, pixel_format: str | None, in_place: bool) -> _Plan:
    dense, size = _contiguous_steps(shape), math.prod(shape)
    if strides is None or shape[1] * shape[2] < _WORTH_A_BUILD:
        return _Plan((), 0, contiguous_layout(shape, pixel_format))
    a, b, c, d = (
        stride // itemsize if length > 1 else usual for stride, length, usual in zip(strides, shape, dense, strict=True)
    )
    steps = a, b, c, d
    reaches = [(length - 1) * step for length, step in zip(shape, steps, strict=True)]
    span, first = 1 + sum(map(abs, reaches)), -sum(min(reach, 0) for reach in reaches)
    is_cheap = span == size or (span * itemsize <= _SURELY_FITS_A_BUFFER and (in_place or span <= 2 * size))
    is_readable = pixel_format not in YUV_FORMATS or (c == 1 and (pixel_format in _PAIRS or b == shape[2]))
    if is_cheap and is_readable:
        flips = tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)
        return _Plan(flips, span, _layout(shape, steps, first, pixel_format))
    if d < 0:  # NumPy copies whole rows at once only if their channels run forwards
        return _Plan(np.s_[:, :, :, ::-1], 0, _layout(shape, (*dense[:3], -1), shape[3] - 1, pixel_format))
    return _Plan((), 0, contiguous_layout(shape, pixel_format))


def _contiguous_steps(shape: Shape) -> Shape:
    return math.prod(shape[1:]), math.prod(shape[2:]), shape[3], 1


def _layout(shape: Shape, steps: Shape, first: int, pixel_format: str | None) -> Layout:
    frame, row, pixel, channel = steps
    if pixel_format not in YUV_FORMATS:
        order = CHANNEL_ORDERS[pixel_format] if pixel_format else range(shape[3])
        return interleaved_or_scattered(first, frame, row, pixel, tuple(place * channel for place in order))
    pairs, luma = _PAIRS.get(pixel_format), shape[1] * 2 // 3 * row
    u, v, chroma_row = (luma, luma, row) if pairs else (luma, luma + luma // 4, row // 2)
    strides = strides_of(first, frame, row, 1, (0, u, v), (chroma_row, chroma_row))
    return Layout(strides, yuv_decoding(BT601, (True, True), pairs))


def encode(picture: Array, pixel_format: str | None) -> Array:
    """A grey, BGR or BGRA picture as an array of this pixelFormat."""
    if pixel_format in ("rgb", "rgba"):
        return picture.take(CHANNEL_ORDERS[pixel_format], axis=2)
    if pixel_format not in YUV_FORMATS:
        return picture
    (height, width, _), (black, gain, blue_u, green_u, green_v, red_v) = picture.shape, BT601
    to_yuv = np.linalg.inv([[gain, blue_u, 0], [gain, green_u, green_v], [gain, 0, red_v]]).astype(np.float32)
    quads = np.sum([picture[y::2, x::2] for y in (0, 1) for x in (0, 1)], axis=0, dtype=np.float32)
    chroma = quads @ to_yuv[1:].T / 4 + 128
    chroma = {"nv12": chroma, "nv21": chroma[..., ::-1]}.get(pixel_format, chroma.transpose(2, 0, 1))
    planes: Array = np.concatenate([picture @ to_yuv[0] + black, chroma.reshape(height // 2, width)])
    return planes.round().astype(np.uint8)
