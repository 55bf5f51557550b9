"""Host memory that a device can read by itself, with no copy by the processor."""

import math
from typing import Any

import numpy as np

from clbgs.opencl.buffers import aligned_zeros
from clbgs.opencl.loader import cl
from clbgs.opencl.tuning import TunedQueue
from clbgs.support.arrays import Array


def pinned_array(target: TunedQueue, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """It is mapped once, and stays so for as long as it or a view of it lives."""
    size = math.prod(shape) * dtype.itemsize
    if target.tuning.shared:
        return aligned_zeros(size).view(dtype).reshape(shape)
    host = cl.Buffer(target.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    array: Array = cl.enqueue_map_buffer(target.queue, host, access, 0, shape, dtype)[0]
    return array


def is_pinned(array: Array) -> bool:
    """And contiguous, as a transfer needs."""
    owner: object = array
    while (base := getattr(owner, "base", None)) is not None:
        owner = base
    return isinstance(owner, cl.MemoryMap) and array.flags.c_contiguous
