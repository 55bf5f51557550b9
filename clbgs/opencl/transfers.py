"""Moves frames to the device and results back: in place where memory is shared, else through pinned memory."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import DTypeLike

from clbgs.declarations.layouts import Layout
from clbgs.errors import DeviceError
from clbgs.opencl.buffers import aligned_zeros
from clbgs.opencl.loader import cl, cl_array
from clbgs.opencl.pinned import is_pinned, pinned_array
from clbgs.opencl.runtime import Runtime
from clbgs.support.arrays import Array
from clbgs.support.copying import copy_array


class Upload(NamedTuple):
    buffer: cl.Buffer
    events: list[cl.Event]  # kernels must wait for these
    skipped_samples: int = 0
    layout: Layout | None = None  # of frames, unless they are contiguous grey, BGR or BGRA
    chroma: tuple[cl.Buffer, cl.Buffer] | None = None  # U and V, unless they are in `buffer`


class Link(Protocol):
    """Carries one array at a time, in one direction."""

    def send(self, array: Array, *, detach: bool = False) -> Upload:
        """Starts an upload. With `detach`, the caller may overwrite `array` as soon as this returns."""

    def reserve(self, destination: Array) -> cl.Buffer:
        """A buffer for kernels to fill, whose contents `receive` will put in the contiguous `destination`."""

    def request(self) -> None:
        """Starts the download, behind the kernels enqueued so far."""

    def receive(self) -> None:
        """Waits for the download."""


def open_link(runtime: Runtime, *, own_queue: bool = False) -> Link:
    """With `own_queue`, uploads overlap the kernels on the runtime's queue."""
    if runtime.tuning.shared:
        return _SharedLink(runtime)
    return _PinnedLink(runtime, cl.CommandQueue(runtime.context, runtime.device) if own_queue else runtime.queue)


def share(runtime: Runtime, array: cl_array.Array) -> Upload:
    """Lets the runtime's queue read an array that is on the device, after the work that is due on it."""
    if array.context != runtime.context:
        raise DeviceError(
            "The array is in another OpenCL context than the model. Create the subtractor with "
            "device=array.queue, or the array on the subtractor's queue."
        )
    events = list(array.events)
    if array.queue is not None and array.queue != runtime.queue:
        events.append(cl.enqueue_marker(array.queue))
        array.queue.flush()
    return Upload(cast(cl.Buffer, array.base_data), events, array.offset // array.dtype.itemsize)


def writable(runtime: Runtime, mask: object, size: tuple[int, int], inputs: Iterable[object]) -> cl_array.Array | None:
    """The mask, if kernels on the runtime's queue may write it while they read the inputs."""
    if not isinstance(mask, cl_array.Array) or mask.queue is None or mask.queue != runtime.queue:
        return None
    is_plain = (mask.shape, mask.dtype, mask.offset) == (size, np.dtype(np.uint8), 0) and mask.flags.c_contiguous
    buffers = [array.base_data for array in inputs if isinstance(array, cl_array.Array)]
    if not is_plain or not isinstance(mask.base_data, cl.Buffer) or mask.base_data in buffers:
        return None
    if mask.events:
        cl.enqueue_barrier(runtime.queue, mask.events)
    return mask


def fillable(runtime: Runtime, mask: object, size: tuple[int, int]) -> Array | None:
    """The mask, if a download may go straight into it. Where kernels work in place, they might yet read it."""
    if runtime.tuning.shared or not (isinstance(mask, np.ndarray) and is_pinned(mask) and mask.flags.writeable):
        return None
    return mask if (mask.shape, mask.dtype) == (size, np.dtype(np.uint8)) else None


def _view(memory: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return memory[: math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)


class _SharedLink:
    _READ = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
    _WRITE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR

    def __init__(self, runtime: Runtime) -> None:
        self._context, self._queue = runtime.context, runtime.queue
        self._spare: Array = np.empty(0, np.uint8)

    def send(self, array: Array, *, detach: bool = False) -> Upload:
        if detach:
            if self._spare.size < array.nbytes:
                self._spare = aligned_zeros(array.nbytes)
            copy = _view(self._spare, array.shape, array.dtype)
            np.copyto(copy, array)
            array = copy
        elif not (array.flags.c_contiguous and array.flags.aligned):
            array = np.array(array, order="C")
        return Upload(cl.Buffer(self._context, self._READ, hostbuf=array), [])

    def reserve(self, destination: Array) -> cl.Buffer:
        self._destination = destination
        self._buffer = cl.Buffer(self._context, self._WRITE, hostbuf=destination)
        return self._buffer

    def request(self) -> None:
        # Reading a buffer into its own host memory copies nothing, and is what makes that memory current.
        self._download = cl.enqueue_copy(self._queue, self._destination, self._buffer, is_blocking=False)
        self._queue.flush()

    def receive(self) -> None:
        self._download.wait()
        del self._download, self._buffer, self._destination


class _PinnedLink:
    """It keeps its buffers from frame to frame."""

    def __init__(self, runtime: Runtime, queue: cl.CommandQueue) -> None:
        self._runtime, self._queue = runtime, queue
        self._room = 0
        self._pinned: Array = np.empty(0, np.uint8)
        self._staged = self._pinned
        self._transfer: cl.Event | None = None

    def send(self, array: Array, *, detach: bool = False) -> Upload:
        self._make_room(array.nbytes)
        is_direct = is_pinned(array)
        if not is_direct:
            copy_array(self._stage(array), array)
        source = array if is_direct else self._staged
        self._transfer = cl.enqueue_copy(self._queue, self._buffer, source, is_blocking=is_direct and detach)
        self._queue.flush()
        return Upload(self._buffer, [self._transfer])

    def reserve(self, destination: Array) -> cl.Buffer:
        self._make_room(destination.nbytes)
        self._destination = destination
        self._landing = destination if is_pinned(destination) else self._stage(destination)
        return self._buffer

    def request(self) -> None:
        self._transfer = cl.enqueue_copy(self._queue, self._landing, self._buffer, is_blocking=False)
        self._queue.flush()

    def receive(self) -> None:
        self._wait()
        if self._landing is not self._destination:
            copy_array(self._destination, self._landing)
        del self._destination, self._landing

    def _wait(self) -> None:
        if self._transfer is not None:
            self._transfer.wait()
            self._transfer = None

    def _make_room(self, size: int) -> None:
        self._wait()
        if self._room < size:
            self._buffer, self._room = cl.Buffer(self._runtime.context, cl.mem_flags.READ_WRITE, size), size

    def _stage(self, like: Array) -> Array:
        """Pinned memory shaped as `like`."""
        if self._staged.shape != like.shape or self._staged.dtype != like.dtype:
            if self._pinned.size < like.nbytes:
                self._pinned = pinned_array(self._runtime, (like.nbytes,), self._pinned.dtype)
            self._staged = _view(self._pinned, like.shape, like.dtype)
        return self._staged
