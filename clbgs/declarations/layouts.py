"""How a frame's colours lie in memory. That may change from frame to frame, and only pixels.cl knows of it."""

from typing import NamedTuple

from clbgs.declarations.design import Long, Strides
from clbgs.declarations.formats import FrameFormat

# Where blue, green, red and alpha lie in a pixel.
CHANNEL_ORDERS = {"gray": (0,), "bgr": (0, 1, 2), "rgb": (2, 1, 0), "bgra": (0, 1, 2, 3), "rgba": (2, 1, 0, 3)}
YUV_FORMATS = ("nv12", "nv21", "i420", "yuv420p")
PIXEL_FORMATS = (*CHANNEL_ORDERS, *YUV_FORMATS)

_FRACTION_BITS = 20

Decoding = tuple[tuple[str, int], ...]
"""What pixels.cl is built with. It is empty for grey, BGR or BGRA whose pixels are side by side."""


class Layout(NamedTuple):
    strides: Strides
    decoding: Decoding = ()


class Matrix(NamedTuple):
    """From YUV to BGR: the luma of black, and what one level of Y, U or V adds to a colour."""

    black: int
    gain: float
    blue_per_u: float
    green_per_u: float
    green_per_v: float
    red_per_v: float

    @classmethod
    def of(cls, red: float, blue: float, *, full_range: bool) -> Matrix:
        """Given the shares of red and blue in luma (ITU-T H.273, section 8.3)."""
        black, gain, chroma_gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
        per_u, per_v, green = 2 * (1 - blue) * chroma_gain, 2 * (1 - red) * chroma_gain, 1 - red - blue
        return cls(black, gain, per_u, -per_u * blue / green, -per_v * red / green, per_v)


# Limited-range BT.601 in the customary three decimals, which give exactly the colours of cv2.cvtColor.
BT601 = Matrix(16, 1.164, 2.018, -0.391, -0.813, 1.596)


def can_hold(pixel_format: str | None, frames: FrameFormat) -> bool:
    if pixel_format in YUV_FORMATS:
        return (frames.channels, frames.dtype.name, frames.height % 2, frames.width % 2) == (3, "uint8", 0, 0)
    return pixel_format is None or frames.channels == len(CHANNEL_ORDERS[pixel_format])


def strides_of(
    first: int, frame: int, row: int, pixel: int, channels: tuple[int, ...], chroma_rows: tuple[int, int] = (0, 0)
) -> Strides:
    a, b, c, d = map(Long, (*channels, 0, 0, 0, 0)[:4])
    return Strides(
        Long(first), Long(frame), Long(row), Long(pixel), (a, b, c, d), (Long(chroma_rows[0]), Long(chroma_rows[1]))
    )


def plain_layout(frames: FrameFormat) -> Layout:
    row = frames.width * frames.channels
    return interleaved_or_scattered(0, frames.height * row, row, frames.channels, tuple(range(frames.channels)))


def interleaved_or_scattered(first: int, frame: int, row: int, pixel: int, channels: tuple[int, ...]) -> Layout:
    """`channels` are the offsets of blue, green and so on from `first`."""
    lowest = min(channels)
    places = tuple(offset - lowest for offset in channels)
    strides = strides_of(first + lowest, frame, row, pixel, places)
    if pixel != len(places) or sorted(places) != list(range(pixel)):
        return Layout(strides, (("SAMPLES_SCATTERED", 1),))
    order = sum(place << 4 * channel for channel, place in enumerate(places))
    return Layout(strides, () if list(places) == sorted(places) else (("CHANNEL_ORDER", order),))


def yuv_decoding(matrix: Matrix, halved: tuple[bool, bool], pairs: str | None) -> Decoding:
    """`halved` tells whether chroma has half the rows, and half the columns. `pairs` is "uv" or "vu" if they mingle."""
    weights = zip(matrix._fields[1:], matrix[1:], strict=True)
    return (
        ("YUV_FRACTION_BITS", _FRACTION_BITS),
        ("YUV_BLACK", matrix.black),
        *((f"YUV_{name.upper()}", round(weight * 2**_FRACTION_BITS)) for name, weight in weights),
        ("CHROMA_SHIFT_Y", int(halved[0])),
        ("CHROMA_SHIFT_X", int(halved[1])),
        ("CHROMA_STEP", 2 if pairs else 1),
        ("V_COMES_FIRST", int(pairs == "vu")),
    )
