"""A launch with its arguments set, ready to be enqueued again and again."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from clbgs.declarations.design import Launch
from clbgs.opencl.buffers import PlaneBuffer
from clbgs.opencl.loader import cl
from clbgs.opencl.programs import new_kernel
from clbgs.opencl.tuning import TunedQueue
from clbgs.support.arrays import parts

_GROUP_WIDTH = 64


class VideoBuffers(NamedTuple):
    """The arguments that change from call to call."""

    frames: cl.Buffer | None
    roi: cl.Buffer | None
    known: cl.Buffer | None
    output: cl.Buffer | None
    call: cl.Buffer
    u_samples: cl.Buffer | None
    v_samples: cl.Buffer | None


class ProfilingQueue(cl.CommandQueue):
    """Given as a subtractor's device, it times each launch."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        super().__init__(context, device, cl.command_queue_properties.PROFILING_ENABLE)
        self.launched: list[tuple[str, cl.Event]] = []

    def take_times(self) -> dict[str, list[float]]:
        """The seconds of each launch since the last call, by name."""
        self.finish()
        times = defaultdict(list)
        for name, event in self.launched:
            times[name].append((event.profile.end - event.profile.start) / 1e9)
        self.launched.clear()
        return times


class BoundLaunch:
    """Has a kernel object of its own, so that only the video and a changed step are ever set again."""

    def __init__(self, runtime: TunedQueue, program: cl.Program, launch: Launch, buffers: Sequence[cl.Buffer]) -> None:
        self.deferred, self.step_type = launch.deferred, launch.program.step
        self._queue, self._takes_video, self._name = runtime.queue, launch.video, launch.label or launch.kernel
        self._log = runtime.queue.launched if isinstance(runtime.queue, ProfilingQueue) else None
        self._kernel = new_kernel(program, launch.kernel)
        self._buffers = buffers  # a kernel does not keep its arguments alive
        self._steps: cl.Buffer | None = None
        self._is_null = [False] * len(VideoBuffers._fields)
        self._steps_index = len(VideoBuffers._fields) * launch.video
        fixed: list[bytes | cl.Buffer] = [
            struct.pack("ii", launch.grid.width, launch.grid.height),
            *buffers,
            *(struct.pack("i", value) for value in launch.values.values()),
        ]
        for index, argument in enumerate(fixed, self._steps_index + bool(self.step_type)):
            self._kernel.set_arg(index, argument)
        self._items, self._group = self._shape(runtime, launch)

    def enqueue(self, video: VideoBuffers | None, steps: cl.Buffer | None, after: Sequence[cl.Event] | None) -> None:
        kernel = self._kernel
        if self._takes_video:
            for index, buffer in enumerate(video or ()):
                if buffer is not None or not self._is_null[index]:
                    kernel.set_arg(index, buffer)
                    self._is_null[index] = buffer is None
        if steps is not self._steps:
            self._steps = steps
            kernel.set_arg(self._steps_index, steps)
        event = cl.enqueue_nd_range_kernel(self._queue, kernel, self._items, self._group, None, after)
        if self._log is not None:
            self._log.append((self._name, event))

    def _shape(self, runtime: TunedQueue, launch: Launch) -> tuple[tuple[int, int], tuple[int, int]]:
        """The numbers of work-items, in all and in a group."""
        height, width = launch.grid
        if runtime.tuning.lanes > 1:
            return (width if launch.in_groups else 1, height), (1, 1)
        allowed = self._kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, runtime.device)
        workers = min(runtime.tuning.group, allowed)
        members = min(launch.crew or workers, workers)
        if launch.in_groups:
            return (width * members, height), (members, 1)
        if launch.crew:  # the second dimension counts places, row by row
            places = workers // members
            return (members, parts(width * height, places) * places), (members, places)
        across = min(_GROUP_WIDTH, workers)
        down = workers // across
        return (parts(width, across) * across, parts(height, down) * down), (across, down)


class Repetition:
    """Launches of one program, run again until the first value of `flag` is 0."""

    deferred = False

    def __init__(self, launches: Sequence[BoundLaunch], flag: PlaneBuffer) -> None:
        self._launches, self._flag, self.step_type = launches, flag, launches[0].step_type

    def enqueue(self, video: VideoBuffers | None, steps: cl.Buffer | None, after: Sequence[cl.Event] | None) -> None:
        while True:
            for launch in self._launches:
                launch.enqueue(video, steps, after)
                after = None
            if not self._flag.read(1).flat[0]:
                return
