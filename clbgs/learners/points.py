"""What counts as points for a learner."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clbgs.errors import ParameterError

_LARGEST_VALUE = 1e100  # keeps squared distances finite


def read_points(points: ArrayLike, dimensions: int | None) -> NDArray[np.float64]:
    """A copy with one point in each row, all checked. `dimensions` is that of the points learned so far, if any."""
    try:
        rows = np.atleast_2d(np.asarray(points)).astype(np.float64, casting="same_kind")
    except TypeError, ValueError:
        raise ParameterError("points must be real numbers, in rows of equal length") from None
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ParameterError(f"points must be one vector, or one in each row, not of shape {np.shape(points)}")
    if dimensions not in (None, rows.shape[1]):
        raise ParameterError(f"These vectors have {rows.shape[1]} values, but those learned so far have {dimensions}")
    is_usable = (np.abs(rows) <= _LARGEST_VALUE).all(axis=1)
    if not is_usable.all():
        raise ParameterError(f"Row {is_usable.argmin()} of points holds NaN, infinity or a value past {_LARGEST_VALUE}")
    return rows
