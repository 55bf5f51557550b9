"""A model's life on a device: started, fed, read back and moved. Written once for every algorithm."""

import logging
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clbgs.declarations.algorithm import MATURE, Algorithm, Counters, Restart, Sequel, Snapshot, Turn
from clbgs.declarations.formats import FrameFormat
from clbgs.engine.feeding import FRAMES_PER_LAUNCH, Feeder, in_uploads
from clbgs.engine.model import Job, Model, check_design_fits
from clbgs.errors import DeviceError, FrameError
from clbgs.inputs.clips import AnyArray, Clip
from clbgs.inputs.levels import confirm_levels
from clbgs.inputs.pixel_formats import encode
from clbgs.opencl.devices import DeviceRequest, check_request
from clbgs.opencl.forking import claim_opencl, is_unsafe_child
from clbgs.opencl.loader import cl, cl_array
from clbgs.opencl.region import region_buffer
from clbgs.opencl.runtime import Runtime, in_order_queue_for
from clbgs.opencl.transfers import Link, Upload, fillable, open_link, share, writable
from clbgs.support.arrays import Array
from clbgs.support.callers import warn_the_caller

LOG = logging.getLogger("clbgs")


class Engine:
    """Call its methods inside `with engine:`, which takes its lock and turns the device's failures into ours."""

    def __init__(self, kind: type[Algorithm], parameters: Mapping[str, Any], request: DeviceRequest) -> None:
        check_request(request)
        self.kind, self.request, self.lock = kind, request, threading.RLock()
        self.roi: Array | None = None
        self._runtime: Runtime | None = None
        self._roi_buffer: cl.Buffer | None = None
        self.configure(parameters)
        self.forget()

    @property
    def runtime(self) -> Runtime:
        claim_opencl()
        if self._runtime is None:
            runtime = Runtime(self.request)
            self._feeder, self._known_link, self._result_link = Feeder(runtime), open_link(runtime), open_link(runtime)
            self._runtime = runtime
        return self._runtime

    def __enter__(self) -> None:
        self.lock.acquire()

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        try:
            if failure is not None:
                self.fail(failure)
        finally:
            self.lock.release()

    def fail(self, failure: BaseException) -> None:
        """Waits for kernels that may be using arrays which the exception is about to release."""
        if self._runtime is not None and not is_unsafe_child():
            self._runtime.wait()
            if isinstance(failure, cl.Error | DeviceError) and self._runtime.retire_if_lost():
                self._runtime = self._roi_buffer = None
                if self._model is not None:
                    self.forget()
                raise DeviceError(f"The device failed, and any model on it is lost: {failure}") from failure
        if isinstance(failure, cl.Error | MemoryError):
            raise DeviceError(f"The device failed or ran out of memory: {failure}") from failure

    # The model as a whole.

    def configure(self, parameters: Mapping[str, Any]) -> None:
        """Takes effect on the next frame. The caller forgets the model if its design changes."""
        self._parameters = dict(parameters)
        self.pixel_format: str | None = parameters.get("pixelFormat")
        self._algorithm: Algorithm | None = None
        self._roi_buffer = None  # a new one has kernels rewrite what they keep outside the region

    def set_roi(self, roi: Array | None) -> None:
        self.roi, self._roi_buffer = roi, None

    def forget(self) -> None:
        self.restore(Snapshot(self.kind.NAME, {}, self.roi))

    def restore(self, snapshot: Snapshot) -> None:
        """Takes all but the parameters. The planes wait on the host until they are first used."""
        self.format, self.counters, self.age = snapshot.format, dict(snapshot.counters), snapshot.age
        self._waiting_planes, self._self_described = snapshot.planes, snapshot.self_described
        self.is_unused = False  # set for a model that was read from a file, until its first frame
        self._levels_checked_for = snapshot.format if snapshot.levels_checked else None
        self._model: Model | None = None
        self.set_roi(snapshot.roi)

    def snapshot(self) -> Snapshot:
        planes = self._waiting_planes
        if self._model is not None:
            claim_opencl()
            planes = {plane.name: self._model.read(plane) for plane in self._model.design.planes}
        checked = self.format is not None and self.format == self._levels_checked_for
        name, counters, history = self.kind.NAME, dict(self.counters), (checked, self.age, self._self_described)
        return Snapshot(name, self._parameters, self.roi, self.format, counters, planes, *history)

    def move(self, request: DeviceRequest) -> None:
        check_request(request)
        was_unused = self.is_unused
        self.restore(self.snapshot())
        self.request, self._runtime, self.is_unused = request, None, was_unused

    @property
    def model(self) -> Model:
        """The model on the device. There must be one."""
        assert self.format is not None
        self._model, self._waiting_planes = self._model_for(self.format)[0], {}
        return self._model

    def model_age(self) -> int:
        restarts = self.fetch("restarts") if self.kind.RESTART_CAUSES else None
        return (0 if restarts is None else int(restarts[Restart.FRAMES_SINCE])) or self.age

    def fetch(self, name: str) -> Array | None:
        """One of the design's outputs, as the last frame left it; or None if there is no model."""
        if self.format is None:
            return None
        model = self.model
        output = model.design.outputs[name]
        picture = None if output.source else np.empty(self.format.shape, self.format.sample_type)
        if output.routine:
            steps = self._algorithm_for(self.format).turn(dict(self.counters), 0.0).steps
            destination = None if picture is None else self._result_link.reserve(picture)
            model.run([Turn(steps, (output.routine,))], Job(output=destination))
        if output.source:
            model.catch_up()
            return model.collect([name])[name]
        assert picture is not None
        self._result_link.request()
        self._result_link.receive()
        return encode(self.format.from_samples(picture), None if self._self_described else self.pixel_format)

    # Frames.

    def admit(self, clips: Sequence[Clip]) -> None:
        """Settles the device, and refuses frames that cannot be used, before anything is allocated."""
        pixels, frames = clips[0].pixels, clips[0].format
        self.check_roi(frames)
        if frames.dtype != np.uint8 and frames != self._levels_checked_for:
            algorithm = self._algorithm_for(frames)
            if algorithm.settings.valueRange is None and confirm_levels(clips, algorithm):
                self._levels_checked_for = frames
        if self._runtime is None and self.request is None and isinstance(pixels, cl_array.Array):
            self.request = in_order_queue_for(pixels)
        if self._model is None or (frames is not self.format and frames != self.format):
            check_design_fits(self.runtime, self._algorithm_for(frames).design(self.runtime.hardware), frames)

    def check_roi(self, frames: FrameFormat) -> None:
        if self.roi is not None and self.roi.shape != frames.size:
            raise FrameError(
                f"The frame is {frames.width}x{frames.height}, but the mask given to setROI is "
                f"{self.roi.shape[1]}x{self.roi.shape[0]}. Call setROI(None) to lift it."
            )

    def subtract(self, clip: Clip, known: AnyArray | None, rate: float | None, destination: object = None) -> AnyArray:
        """A frame's mask, on the frame's side. It is `destination` if the kernels can write there."""
        self.admit([clip])
        known_upload = None if known is None else self._upload_known(known)
        if isinstance(clip.pixels, np.ndarray):
            given = None if destination is None else fillable(self.runtime, destination, clip.format.size)
            masks = np.empty(clip.format.size, np.uint8) if given is None else given
            return self._subtract_on_host(clip, known_upload, rate, masks)
        queue, size = clip.pixels.queue or self.runtime.queue, clip.format.size
        mask = writable(self.runtime, destination, size, (clip.pixels, known))
        if mask is None:
            mask = cl_array.Array(queue, size, np.uint8)
        self._subtract_on_device([clip], known_upload, rate, mask, queue)
        if known is not None:
            self.runtime.queue.finish()  # the caller may change the mask once we return
        return mask

    def subtract_batch(self, clips: Sequence[Clip], rate: float | None) -> AnyArray:
        """The masks of clips that have one format and lie on one side, as frames x height x width."""
        shape = (sum(clip.length for clip in clips), *clips[0].format.size)
        self.admit(clips)
        if isinstance(clips[0].pixels, cl_array.Array):
            queue = clips[0].pixels.queue or self.runtime.queue
            return self._subtract_on_device(clips, None, rate, cl_array.Array(queue, shape, np.uint8), queue)
        masks, done = np.empty(shape, np.uint8), 0
        for clip in in_uploads(clips):
            self._subtract_on_host(clip, None, rate, masks[done : done + clip.length])
            done += clip.length
        return masks

    def examine(
        self, clip: Clip, known: AnyArray | None, rate: float | None, sequel: Sequel, outputs: Sequence[str]
    ) -> dict[str, Array]:
        """Learns a frame, runs the sequel on its mask, and downloads only these outputs."""
        self.admit([clip])
        known_upload = None if known is None else self._upload_known(known)
        upload = self._feeder.send(clip)
        self.enqueue(clip, upload, known_upload, sequel, rate)
        return self.model.collect(outputs)

    def enqueue(
        self,
        clip: Clip,
        upload: Upload,
        known: Upload | None,
        output: cl.Buffer | Sequel,
        rate: float | None,
        first_mask: int = 0,
    ) -> None:
        """Starts the kernels for an uploaded clip, and does not wait."""
        frames, length = clip.format, clip.length
        restarts, algorithm = rate is not None and rate >= self.kind.RESTARTING_RATE, self._algorithm_for(frames)
        if self.roi is not None and self._roi_buffer is None:
            self._roi_buffer = region_buffer(self.runtime.context, self.roi)
        if not restarts and frames is not self.format and self.format is not None and frames != self.format:
            self._announce_new_format(self.format, frames)
        first = 0
        while first < length:
            model, counters, age = self._model_for(frames, restart=restarts)
            together = min(FRAMES_PER_LAUNCH, length - first) if model.takes_batches and not restarts else 1
            turns = [_next_turn(algorithm, counters, rate) for _ in range(together)]
            if isinstance(output, Sequel):
                model.attach(output.stage)
                turns, masks = [output.after(turn) for turn in turns], model.source_of("mask").buffer
            else:
                masks = output
            model.run(turns, Job(upload, self._roi_buffer, known, masks, first, first_mask + first))
            self._keep(model, counters, age + together, clip)
            first += together
            if self.kind.RESTART_CAUSES and LOG.isEnabledFor(logging.INFO):  # asking waits for the device
                self._announce_own_restart()

    def request_masks(self, link: Link) -> None:
        """Starts the download, and behind it the work that the masks did not need."""
        link.request()
        if self._model is not None:
            self._model.catch_up()

    def adopt_background(self, clip: Clip) -> None:
        self.admit([clip])
        model, counters, _ = self._model_for(clip.format, restart=True)
        counters["frames"] = MATURE
        upload = self._feeder.send(clip)
        model.run([self._algorithm_for(clip.format).adoption(dict(counters))], Job(upload))
        self.runtime.queue.finish()
        self._keep(model, counters, 1, clip)

    def _algorithm_for(self, frames: FrameFormat) -> Algorithm:
        if self._algorithm is None or (self._algorithm.frames is not frames and self._algorithm.frames != frames):
            self._algorithm = self.kind(self._parameters, frames)
        return self._algorithm

    def _model_for(self, frames: FrameFormat, *, restart: bool = False) -> tuple[Model, Counters, int]:
        """The model to work on, a copy of its counters, and its age. Nothing changes until `_keep`."""
        runtime, continues = self.runtime, not restart and (frames is self.format or frames == self.format)
        if continues and self._model is not None:
            return self._model, dict(self.counters), self.age
        algorithm = self._algorithm_for(frames)
        planes = self._waiting_planes if continues else {}
        model = Model(runtime, algorithm.design(runtime.hardware), frames, algorithm.settings.valueRange, planes)
        return (model, dict(self.counters), self.age) if continues else (model, algorithm.initial_counters(), 0)

    def _keep(self, model: Model, counters: Counters, age: int, last: Clip) -> None:
        self.format, self.counters, self.age, self._model = model.format, counters, age, model
        self._waiting_planes, self.is_unused, self._self_described = {}, False, last.describes_itself

    def _announce_own_restart(self) -> None:
        restarts = self.fetch("restarts")
        if restarts is not None and restarts[Restart.FRAMES_SINCE] == 1:
            LOG.info("%s restarted: %s", self.kind.NAME, self.kind.RESTART_CAUSES[restarts[Restart.CAUSE]])

    def _announce_new_format(self, old: FrameFormat, new: FrameFormat) -> None:
        if self.is_unused:
            message = f"The loaded model is of {old}, but the frame is {new}, so the model is discarded."
            warn_the_caller(message, RuntimeWarning)
        LOG.info("%s restarted: the frames changed from %s to %s", self.kind.NAME, old, new)

    def _upload_known(self, known: AnyArray) -> Upload:
        if isinstance(known, cl_array.Array):
            return share(self.runtime, known.copy() if known.offset else known)
        return self._known_link.send(known)

    def _subtract_on_host(self, clip: Clip, known: Upload | None, rate: float | None, masks: Array) -> Array:
        upload, link = self._feeder.send(clip), self._result_link  # the upload lives until the masks have come
        self.enqueue(clip, upload, known, link.reserve(masks), rate)
        self.request_masks(link)
        link.receive()
        return masks

    def _subtract_on_device(
        self,
        clips: Sequence[Clip],
        known: Upload | None,
        rate: float | None,
        masks: cl_array.Array,
        frames_queue: cl.CommandQueue,
    ) -> cl_array.Array:
        assert isinstance(masks.base_data, cl.Buffer)
        uploads = [self._feeder.send(clip) for clip in clips]  # any refusal comes first
        done = 0
        for upload, clip in zip(uploads, clips, strict=True):
            self.enqueue(clip, upload, known, masks.base_data, rate, done)
            done += clip.length
        finished = cl.enqueue_marker(self.runtime.queue)
        self.model.catch_up()
        self.runtime.queue.flush()
        masks.add_event(finished)
        if frames_queue != self.runtime.queue:
            cl.enqueue_barrier(frames_queue, [finished])  # or the caller could overwrite a frame too early
        return masks


def _next_turn(algorithm: Algorithm, counters: Counters, rate: float | None) -> Turn:
    leaves_no_trace = rate == 0 and counters["frames"] and not algorithm.COUNTS_FROZEN_FRAMES
    counting = dict(counters) if leaves_no_trace else counters
    counting["frames"] += 1
    restarted = rate is not None and rate >= algorithm.RESTARTING_RATE
    is_automatic = counting["frames"] == 1 and (algorithm.FIRST_RATE_IS_AUTOMATIC or restarted)
    return algorithm.turn(counting, None if is_automatic else rate)
