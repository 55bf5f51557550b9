"""A region of interest, as kernels/common/pixels.cl reads it."""

import numpy as np

from clbgs.opencl.buffers import read_only_buffer
from clbgs.opencl.loader import cl
from clbgs.support.arrays import Array, parts

_WIDEST_TILE = 16


def region_buffer(context: cl.Context, roi: Array) -> cl.Buffer:
    """Its bytes, padded to a multiple of 8; then where each row's marks begin and end, in whole tiles."""
    marks, width = roi != 0, roi.shape[1]
    left = marks.argmax(1) // _WIDEST_TILE * _WIDEST_TILE
    right = np.minimum(parts(width - marks[:, ::-1].argmax(1), _WIDEST_TILE) * _WIDEST_TILE, width)
    spans = (np.column_stack([left, right]) * marks.any(1)[:, None]).astype(np.int32)
    return read_only_buffer(context, b"".join([marks.tobytes(), bytes(-marks.size % 8), spans.tobytes()]))
