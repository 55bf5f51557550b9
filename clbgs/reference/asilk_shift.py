"""ASILK's test of whether a view with few edges has moved."""

import math
from itertools import product

import numpy as np

from clbgs.opencl.planes import Array


def _rests_shifted(samples: Array) -> bool:
    if samples.shape[1] < 32:
        return False
    covariances = np.cov(samples)
    errors, slopes = covariances[0, 0], covariances.diagonal()[2:]
    shift, motion = covariances[:2, 2:] ** 2
    return bool(((4 * shift > slopes**2) & (16 * motion < shift) & (10 * shift > slopes * errors)).any())


def is_view_shifted(error: Array, change: Array, slopes: Array, clear: Array) -> bool:
    """`error` is luma less the model's, `change` is luma less last frame's, and `slopes` are the model's."""
    spacing = max(2, math.ceil(math.sqrt(clear.size / 1024)))
    samples = np.trunc(4 * np.stack([error, change, *slopes])[:, ::spacing, ::spacing].clip(-16, 16))
    faint = clear[::spacing, ::spacing] & (abs(samples[2:]).max(0) <= 32)
    quarters = product(*((slice(length // 2), slice(length // 2, None)) for length in faint.shape))
    return sum(_rests_shifted(samples[:, rows, columns][:, faint[rows, columns]]) for rows, columns in quarters) >= 2
