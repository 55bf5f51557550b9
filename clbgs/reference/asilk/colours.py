"""Luma, blueness and redness, along the first axis."""

import numpy as np

from clbgs.declarations.asilk import LEVEL_UNITS, Light
from clbgs.support.arrays import Array

PEDESTAL = 4
_TO_SHADE = np.array([[1, 2, 1], [2, -1, -1], [0, -2, 2]]) / 4


def to_shade(channels: Array) -> Array:
    """From grey or BGR, with or without alpha."""
    return np.tensordot(_TO_SHADE, channels[[0, 1, 2] if len(channels) >= 3 else [0, 0, 0]], 1)


def to_primaries(shade: Array) -> Array:
    return np.tensordot(np.linalg.inv(_TO_SHADE), shade, 1)


def shade_in(canvas: Array, field: int) -> Array:
    return canvas[field : field + 3] / LEVEL_UNITS


def distance(a: Array, b: Array) -> Array:
    return np.asarray(np.sqrt(np.tensordot([1, 4, 4], (a - b) ** 2, 1)))


def relit(shade: Array, light: Array) -> Array:
    lit = to_shade((to_primaries(shade) + PEDESTAL) * light[Light.GAIN : Light.GAIN + 3, None, None] - PEDESTAL)
    lit[1:] *= light[Light.COLOUR_KEPT]
    return lit


def share_of_light(old: Array, shown: Array, noise: Array | float, is_open: Array, light: Array) -> Array:
    lit = relit(old, light)
    change, to_old, to_lit = np.sqrt(distance(lit, old) ** 2 + 0.01), distance(shown, old), distance(shown, lit)
    excess, slack = (to_old**2 - to_lit**2) / (2 * change**2) - 0.5, noise / change
    is_ground, is_sky = is_open & (to_lit**2 < 0.03 * lit[0] ** 2), (old[0] > 160) & (to_old**2 < 0.02 * old[0] ** 2)
    shift = (excess - np.minimum(np.maximum(excess, -slack), slack)).clip(-1, is_ground)
    return np.asarray(1 + light[Light.COLOUR_KEPT] * shift * (is_ground | is_sky))


def shifted(values: Array, right: int, down: int) -> Array:
    """Each pixel's neighbour. The canvas's rim, where it wraps, is unused."""
    return np.roll(values, (-down, -right), (-2, -1))


def neighbourhood(values: Array) -> Array:
    return np.array([shifted(values, right, down) for right in (-1, 0, 1) for down in (-1, 0, 1)])
