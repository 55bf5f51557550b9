"""Measures the two limits on speed: the device's memory, and the way there from the host."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np

from clbgs.declarations.planes import Table
from clbgs.opencl.buffers import PlaneBuffer
from clbgs.opencl.loader import cl
from clbgs.opencl.pinned import pinned_array
from clbgs.opencl.programs import new_kernel
from clbgs.opencl.runtime import Runtime

_BYTES = 256 * 2**20  # well past any cache


def median_seconds(action: Callable[[], object], repeats: int = 7) -> float:
    """Of calls after a first one that is not counted."""
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return median(times)


def memory_bandwidth(runtime: Runtime) -> float:
    """Bytes read plus bytes written per second by a copy kernel."""
    words = Table("words", np.int32, (min(_BYTES, 2 ** (runtime.device.max_mem_alloc_size.bit_length() - 2)) // 4,))
    planes = [PlaneBuffer(runtime, words, np.ones(words.shape, np.int32), ordinal) for ordinal in (0, 1)]
    tuning = runtime.tuning
    lanes, per_item, group = (4, 1, tuning.group) if tuning.lanes == 1 else (tuning.lanes, 1024, 1)
    items = words.shape[0] // lanes // per_item // group * group
    kernel = new_kernel(runtime.build(("common/lanes.cl", "common/bandwidth.cl"), {}), "copy_words")
    kernel.set_args(planes[0].buffer, planes[1].buffer, np.int32(per_item))
    seconds = median_seconds(lambda: cl.enqueue_nd_range_kernel(runtime.queue, kernel, (items,), (group,)).wait())
    return 2 * 4 * items * per_item * lanes / seconds


def upload_bandwidth(runtime: Runtime) -> float | None:
    """Bytes per second from pinned memory to the device, or None where nothing is uploaded."""
    if runtime.tuning.shared:
        return None
    size = _BYTES // 8
    target = cl.Buffer(runtime.context, cl.mem_flags.READ_WRITE, size)
    source = pinned_array(runtime, (size,), np.dtype(np.uint8))
    return size / median_seconds(lambda: cl.enqueue_copy(runtime.queue, target, source))
