"""Small videos that reach every branch: a few colours, noise, dimming and moving shapes."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

SIZES = ((1, 1), (1, 17), (5, 1), (3, 16), (4, 9), (3, 35))
# Each format is another build, so these few cover every channel count and kind of sample.
FORMATS = ((3, np.uint8), (1, np.uint8), (2, np.uint16), (4, np.float32))
VALUE_RANGES = {np.uint8: None, np.uint16: (1000, 1000 + 255 * 64), np.float32: (-1, -1 + 255 / 128)}


def palette_video(seed, length, size, channels=3, noise=2.0, unrest=0.15):
    """(length, height, width, channels) float64 frames on 0..255. `unrest` is the chance of a sudden change."""
    rng = np.random.default_rng(seed)
    palette = np.vstack([rng.integers(20, 236, (6, channels)), np.zeros(channels)])
    layers = palette[rng.integers(len(palette), size=(3, *size))]
    frames = np.empty((length, *size, channels))
    for time, frame in enumerate(frames):
        frame[:] = np.where(rng.random((*size, 1)) < unrest, layers[1], layers[0])
        if rng.random() < unrest:
            frame *= rng.uniform(0.4, 1)
        left = time % (size[1] + 4) - 2
        frame[:, max(left, 0) : max(left + 3, 0)] = (
            layers[2][0, 0] if time % 40 < 25 else rng.integers(256, size=channels)
        )
        frame += rng.normal(0, noise, frame.shape) * (frame > 0)
    return frames.clip(0, 255)


def encode(levels, dtype):
    """Frames of this dtype within its VALUE_RANGES entry. Their gain is a power of two, so decoding is exact."""
    low, high = VALUE_RANGES[dtype] or (0, 255)
    steps = 1 if dtype == np.uint8 else 64
    return (np.rint(levels * steps) / steps * ((high - low) / 255) + low).astype(dtype)


def decode(frames):
    low, high = VALUE_RANGES[frames.dtype.type] or (0, 255)
    return ((frames.astype(np.float64) - low) * (255 / (high - low))).astype(np.float32)


@dataclass
class Footage:
    frames: np.ndarray
    roi: np.ndarray | None
    known: list  # a mask or None for each frame

    @property
    def value_range(self):
        return VALUE_RANGES[self.frames.dtype.type]

    def subtractor(self, kind, device, **parameters):
        subtractor = kind(device=device, valueRange=self.value_range, **parameters)
        subtractor.setROI(self.roi)
        return subtractor

    def __iter__(self):
        """(frame, known mask, colours per pixel on 0..255, pixels judged, labels of the others)."""
        for frame, known in zip(self.frames, self.known, strict=True):
            colours = decode(frame).reshape(-1, frame.shape[2])
            watched = np.ones(len(colours), bool) if self.roi is None else self.roi.ravel() != 0
            finite = np.isfinite(colours).all(axis=1)
            judged = watched & finite & (True if known is None else known.ravel() == 0)
            yield frame, known, np.where(finite[:, None], colours, np.float32(0)), judged, watched * np.uint8(255)


@st.composite
def footage(draw, length=40, sizes=SIZES, formats=FORMATS, unrest=0.15):
    seed, size, (channels, dtype) = draw(
        st.tuples(st.integers(0, 2**16), st.sampled_from(sizes), st.sampled_from(formats))
    )
    rng = np.random.default_rng(seed)
    frames = encode(palette_video(seed, length, size, channels, draw(st.sampled_from([0, 2, 6])), unrest), dtype)
    if dtype == np.float32:
        frames[rng.random(frames.shape) < 0.01] = rng.choice([np.nan, np.inf, -np.inf])
    if draw(st.booleans()):
        frames = np.repeat(frames, 2, axis=2)[:, ::-1, ::2]
    roi = (rng.random(size) < 0.8).astype(np.uint8) if draw(st.booleans()) else None
    known = [(rng.random(size) < 0.3).astype(np.uint8) if rng.random() < 0.2 else None for _ in frames]
    return Footage(frames, roi, known)


def calm_footage(length):
    """Whole tiles of it are quiet, which a CPU takes a shortcut for. One size spans more than one stretch of them."""
    return footage(length, sizes=((2, 35), (1, 64), (1, 1043)), unrest=0.02)


def plain_footage(length, size=(4, 19), seed=0):
    return Footage(encode(palette_video(seed, length, size), np.uint8), None, [None] * length)


def state_of(subtractor):
    """Each plane as (pixels, layers, depth)."""
    planes = subtractor._snapshot().planes
    return {name: np.moveaxis(plane.reshape(*plane.shape[:2], -1), 2, 0) for name, plane in planes.items()}


rates = st.lists(st.sampled_from([None, None, 0.0, 0.004, 0.05, 0.3, 0.9]), min_size=1, max_size=4)
