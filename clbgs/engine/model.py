"""One model on a device: a design's memory, and its launches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clbgs.declarations.algorithm import Stage, Turn
from clbgs.declarations.design import Call, Design, Launch, Long, Program, Step, Strides
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layouts import Decoding, plain_layout
from clbgs.declarations.planes import Constant, Memory, State
from clbgs.opencl.buffers import PlaneBuffer, Setting, check_fit, constant_buffer
from clbgs.opencl.forking import is_unsafe_child
from clbgs.opencl.headers import build_inputs, pack
from clbgs.opencl.launching import BoundLaunch, Repetition, VideoBuffers
from clbgs.opencl.loader import cl
from clbgs.opencl.runtime import Runtime
from clbgs.opencl.transfers import Upload
from clbgs.support.arrays import Array

_CALLS_KEPT = 64


class Job(NamedTuple):
    """Some frames for the kernels, and where their result goes."""

    frames: Upload | None = None
    roi: cl.Buffer | None = None
    known: Upload | None = None
    output: cl.Buffer | None = None
    first_frame: int = 0
    first_mask: int = 0


def check_design_fits(runtime: Runtime, design: Design, frames: FrameFormat) -> None:
    sizes = [memory.device_bytes(runtime.tuning.lanes) for memory in design.memory()]
    check_fit(runtime.device, [*sizes, frames.frame_bytes], design.lower_to_fit)


class Model:
    """Programs are built, and scratch memory allocated, when a routine first needs them."""

    def __init__(
        self,
        runtime: Runtime,
        design: Design,
        frames: FrameFormat,
        value_range: tuple[float, float] | None,
        values: Mapping[str, Array],
    ) -> None:
        self.runtime, self.design, self.format = runtime, design, frames
        check_design_fits(runtime, design, frames)
        self.takes_batches = design.takes_batches
        self.programs: dict[tuple[Program, Decoding], cl.Program] = {}
        self.buffers: dict[Memory, PlaneBuffer] = {
            plane: PlaneBuffer(runtime, plane, values.get(plane.name), ordinal)
            for ordinal, plane in enumerate(design.planes)
        }
        low, high = value_range or (0, 255)
        self._levels = low, 255 / (high - low)
        self._stages: set[Stage] = set()
        self._bound: dict[tuple[Launch, Decoding], BoundLaunch] = {}
        self._plans: dict[tuple[tuple[str, ...], Decoding], list[BoundLaunch | Repetition]] = {}
        self._calls: dict[tuple[int, int, int, Strides, bool], Setting] = {}
        self._last_roi: cl.Buffer | None = None
        self._layout = self._plain_layout = plain_layout(frames)
        self._packed_turns: Sequence[Turn] = ()
        self._packed: dict[type, Sequence[Step]] = {}
        self._step_settings: dict[type, Setting] = defaultdict(lambda: Setting(runtime))
        self._steps: dict[type | None, cl.Buffer] = {}
        self._deferred: list[tuple[BoundLaunch | Repetition, cl.Buffer | None]] = []

    def __del__(self) -> None:
        """Waits until no kernel uses the planes: on a CPU they are NumPy's memory, not the driver's."""
        if not is_unsafe_child():
            self.runtime.wait()

    def attach(self, stage: Stage) -> None:
        """Adds a stage's routines and outputs, once. It may have no planes, since files would not know them."""
        if stage not in self._stages:
            design = self.design.with_stage(stage(self.design, self.format, self.runtime.hardware))
            assert design.planes == self.design.planes
            check_design_fits(self.runtime, design, self.format)
            self.design = design
            self._stages.add(stage)

    def read(self, plane: State) -> Array:
        """In the neutral layout."""
        self.catch_up()
        return self._allocated(plane).read()

    def source_of(self, output: str) -> PlaneBuffer:
        source = self.design.outputs[output].source
        assert source is not None
        return self._allocated(source)

    def collect(self, outputs: Sequence[str]) -> dict[str, Array]:
        """Outputs that need no deferred launch. Those launches start behind the last download."""
        results = {}
        for name in outputs:
            source, meanwhile = self.source_of(name), self.catch_up if name == outputs[-1] else None
            counted = self.design.outputs[name].counted
            results[name] = source.read_counted(meanwhile) if counted else source.read(None, meanwhile)
        return results

    def write(self, plane: State, values: Array) -> None:
        self.catch_up()
        self._allocated(plane).write(values)

    def run(self, turns: Sequence[Turn], job: Job) -> None:
        """Enqueues the routines of turns that differ only in their steps, and does not wait."""
        frames, known = job.frames, job.known
        if frames:  # other work keeps the last layout, whose programs are built
            self._layout = frames.layout or self._plain_layout
        key = turns[0].routines, self._layout.decoding
        plan = self._plans.get(key) or self._plans.setdefault(key, self._plan(*key))
        self.catch_up()
        if turns != self._packed_turns:
            self._pack(turns)
        call = self._call(frames.skipped_samples if frames else 0, job, len(turns))
        samples = frames and frames.buffer
        u_samples, v_samples = frames.chroma or (samples, samples) if frames and frames.layout else (None, None)
        video = VideoBuffers(samples, job.roi, known and known.buffer, job.output, call, u_samples, v_samples)
        after = (frames.events if frames else []) + (known.events if known else []) or None
        for launch in plan:
            if launch.deferred:
                self._deferred.append((launch, self._steps.get(launch.step_type)))
            else:
                launch.enqueue(video, self._steps.get(launch.step_type), after)
                after = None

    def catch_up(self) -> None:
        """Enqueues the deferred launches. Every other launch and read does this first."""
        if self._deferred:
            waiting, self._deferred = self._deferred, []
            for launch, steps in waiting:
                launch.enqueue(None, steps, None)
            self.runtime.queue.flush()

    def _pack(self, turns: Sequence[Turn]) -> None:
        """Puts the steps on the device. They rarely change once a model has settled."""
        for steps in zip(*(turn.steps for turn in turns), strict=True):
            kind = type(steps[0])
            if self._packed.get(kind) != steps:
                self._steps[kind] = self._step_settings[kind].change(b"".join(map(pack, steps)))
                self._packed[kind] = steps
        self._packed_turns = turns

    def _call(self, skipped_samples: int, job: Job, count: int) -> cl.Buffer:
        frames, strides = self.format, self._layout.strides
        roi_is_new, self._last_roi = job.roi is not self._last_roi, job.roi
        skipped_output = job.first_mask * frames.height * frames.width
        key = skipped_samples + job.first_frame * strides.frame, skipped_output, count, strides, roi_is_new
        if key not in self._calls:
            is_full = len(self._calls) == _CALLS_KEPT
            setting = self._calls.pop(next(iter(self._calls))) if is_full else Setting(self.runtime)
            call = Call(
                Long(key[0]), Long(key[1]), strides, count, frames.width, frames.height, *self._levels, roi_is_new
            )
            setting.change(pack(call))
            self._calls[key] = setting
        return self._calls[key].buffer

    def _plan(self, routines: tuple[str, ...], decoding: Decoding) -> list[BoundLaunch | Repetition]:
        plan: list[BoundLaunch | Repetition] = []
        for name in routines:
            launches = [self._bind(launch, decoding) for launch in self.design.routines[name]]
            flag = self.design.repeats.get(name)
            plan += [Repetition(launches, self._allocated(flag))] if flag else launches
        return plan

    def _bind(self, launch: Launch, decoding: Decoding) -> BoundLaunch:
        if (launch, decoding) not in self._bound:
            buffers = [
                constant_buffer(self.runtime.context, memory)
                if isinstance(memory, Constant)
                else self._allocated(memory).buffer
                for memory in launch.memory.values()
            ]
            program = self._built(launch.program, decoding)
            self._bound[launch, decoding] = BoundLaunch(self.runtime, program, launch, buffers)
        return self._bound[launch, decoding]

    def _allocated(self, memory: Memory) -> PlaneBuffer:
        if memory not in self.buffers:
            assert not isinstance(memory, Constant)
            self.buffers[memory] = PlaneBuffer(self.runtime, memory, None, len(self.buffers))
        return self.buffers[memory]

    def _built(self, program: Program, decoding: Decoding) -> cl.Program:
        if (program, decoding) not in self.programs:
            unscaled = [("SAMPLES_ARE_LEVELS", 1)] * (self._levels == (0, 1))
            inputs = build_inputs(program, self.design, self.format, (*decoding, *unscaled))
            self.programs[program, decoding] = self.runtime.build(*inputs)
        return self.programs[program, decoding]
