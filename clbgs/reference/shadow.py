"""The shadow test of MOG2 and KNN, in float32."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]


def dot(a: Floats, b: Floats) -> Floats:
    """Summed over the last axis strictly in order, since the order decides the rounding."""
    total: Floats = np.add.accumulate(a * b, axis=-1)[..., -1]
    return total


def is_dimmed_copy(colour: Floats, background: Floats, darkest: float, tolerance: Floats | np.float32) -> Flags:
    overlap, energy = dot(colour, background), dot(background, background)
    with np.errstate(all="ignore"):
        dimming = overlap / energy
        residual = dimming[..., None] * background - colour
        is_close = dot(residual, residual) < tolerance * dimming * dimming
    found: Flags = (np.float32(darkest) * energy <= overlap) & (overlap <= energy) & is_close
    return found
