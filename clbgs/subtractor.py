"""The public face of every algorithm: cv2's methods and ours."""

import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from clbgs.declarations.algorithm import Algorithm, Snapshot
from clbgs.declarations.layouts import PIXEL_FORMATS
from clbgs.declarations.parameters import Parameter, Parameterised, RangeParameter
from clbgs.engine.engine import Engine
from clbgs.engine.storage import read_snapshot, write_snapshot
from clbgs.engine.streaming import stream_masks
from clbgs.errors import FileError, FrameError
from clbgs.inputs import parameter_files
from clbgs.inputs.arguments import (
    check_fillable,
    deliver,
    fill,
    read_array_request,
    read_least_area,
    read_rate,
    sort_apply_arguments,
)
from clbgs.inputs.frames import read_batch, read_frame, read_mask
from clbgs.opencl.buffers import check_fit
from clbgs.opencl.devices import DeviceRequest, check_request
from clbgs.opencl.loader import cl, cl_array
from clbgs.opencl.pinned import pinned_array
from clbgs.stages.components import Detections, finding_objects
from clbgs.support import opencv
from clbgs.support.arrays import Array
from clbgs.support.atomic import replacing


class _DeviceAttribute:
    """Reads as the device in use. Assigning a request moves the model there."""

    def __get__(self, owner: BackgroundSubtractor | None, kind: type) -> cl.Device:
        return self if owner is None else owner.queue.device  # type: ignore[return-value]

    def __set__(self, owner: BackgroundSubtractor, request: DeviceRequest) -> None:
        with owner._engine:
            owner._engine.move(request)


class BackgroundSubtractor(Parameterised):
    """Base of every algorithm. An instance may be shared by threads. See docs/api.md."""

    ALGORITHM: ClassVar[type[Algorithm]]
    NAME: ClassVar[str]  # that of its algorithm
    # The module of cv2 that has a class and a factory of this name, if one does.
    CV2_MODULE: ClassVar[str | None] = None
    FILE_TITLES: ClassVar[parameter_files.Titles]

    valueRange: RangeParameter = RangeParameter(
        default=None, meaning="The input values that correspond to 0 and 255.", restarts=True
    )
    pixelFormat: Parameter[str | None] = Parameter(
        default=None, meaning="What an array holds, if not grey, BGR or BGRA.", choices=PIXEL_FORMATS, restarts=True
    )
    device: _DeviceAttribute = _DeviceAttribute()

    getValueRange, setValueRange = valueRange.accessors()
    getPixelFormat, setPixelFormat = pixelFormat.accessors()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "ALGORITHM" in vars(cls):
            cls.NAME = cls.ALGORITHM.NAME
            cls.FILE_TITLES = vars(cls).get("FILE_TITLES", parameter_files.Titles.usual(cls.NAME))

    def _start(self, device: DeviceRequest) -> None:
        self._engine = Engine(self.ALGORITHM, self._values, device)
        self._lock = self._engine.lock

    def _take_changes(self, *, restarts: bool) -> None:
        self._engine.configure(self._values)
        if restarts:
            self._engine.forget()

    # Frames in, masks out.

    @overload
    def apply(
        self, image: Any, fgmask: Any = None, learningRate: float | None = -1, *, knownForegroundMask: Any = None
    ) -> Any: ...
    @overload
    def apply(self, image: Any, knownForegroundMask: Any, fgmask: Any, learningRate: float | None = -1) -> Any: ...
    def apply(self, image: Any, *positional: Any, **named: Any) -> Any:
        """Learns a frame and returns its uint8 mask: 0 for background, 255 for foreground, 127 for shadow.

        `image` is an array or tensor as `pixelFormat` describes it, an av.VideoFrame or a PIL image. A cv2.UMat or
        pyopencl array gives a mask of its own kind, and None or an empty image gives None. `learningRate` is
        automatic if negative, freezes the model at 0 and restarts it at 1. Pixels of `knownForegroundMask` give 255
        and are not learned.
        """
        known, destination, rate = sort_apply_arguments(positional, named)
        clip = read_frame(image, self._engine.pixel_format)
        if clip is None:
            return None
        known = read_mask(known, "knownForegroundMask", clip.format.size)
        with self._engine:
            mask = self._engine.subtract(clip, known, rate, destination)
        return mask if mask is destination else deliver(mask, image, destination)

    def detect(
        self,
        image: Any,
        learningRate: float | None = -1,
        *,
        minArea: float = 0,
        fgmask: Any = None,
        knownForegroundMask: Any = None,
    ) -> Detections | None:
        """Learns a frame as `apply` does, and returns the 8-connected regions of 255 with at least `minArea` pixels.

        The mask stays on the device, unless `fgmask` is given to be filled. An empty image gives None.
        """
        rate, sequel = read_rate(learningRate), finding_objects(read_least_area(minArea))
        clip = read_frame(image, self._engine.pixel_format)
        if clip is None:
            return None
        size = clip.format.size
        known = read_mask(knownForegroundMask, "knownForegroundMask", size)
        check_fillable(fgmask, size)
        wanted = ("objects",) if fgmask is None else ("mask", "objects")
        with self._engine:
            results = self._engine.examine(clip, known, rate, sequel, wanted)
        if fgmask is not None:
            fill(fgmask, results["mask"][: size.height])
        return Detections(results["objects"])

    def applyBatch(self, frames: Iterable[Any], learningRate: float | None = -1) -> Any:
        """The masks of T frames of one format, as T x height x width. They equal those of T calls of `apply`."""
        rate, clips = read_rate(learningRate), read_batch(frames, self._engine.pixel_format)
        if not clips or clips[0].length == 0:
            return np.empty((0, *(clips[0].format.size if clips else (0, 0))), np.uint8)
        with self._engine:
            return self._engine.subtract_batch(clips, rate)

    def stream(self, frames: Iterable[Any], learningRate: float | None = -1) -> Iterator[Any]:
        """Lazily gives what `apply` would for each frame, while the next frame is being read and uploaded."""
        if not isinstance(frames, Iterable | cl_array.Array):
            raise FrameError(f"stream takes an iterable of frames, not {type(frames).__name__}")
        return stream_masks(self._engine, frames, read_rate(learningRate))

    def createPinnedArray(self, shape: Iterable[int], dtype: DTypeLike = np.uint8) -> Array:
        """An unfilled array to decode frames into. The device reads any contiguous part with no copy on the host."""
        sides, sample_type = read_array_request(shape, dtype)
        with self._engine:
            runtime = self._engine.runtime
            check_fit(runtime.device, [math.prod(sides) * sample_type.itemsize], "the shape", "The array")
            return pinned_array(runtime, sides, sample_type)

    # The model.

    @property
    def queue(self) -> cl.CommandQueue:
        """The command queue that the kernels run on."""
        with self._lock:
            return self._engine.runtime.queue

    def getBackgroundImage(self, backgroundImage: Any = None) -> Any:
        """The learned background in the frames' dtype and pixel format, or None before any frame."""
        with self._engine:
            picture = self._engine.fetch("background")
        return None if picture is None else deliver(picture, None, backgroundImage)

    def setBackgroundImage(self, image: Any) -> None:
        """Replaces the model with one that has long seen this clean background."""
        clip = read_frame(image, self._engine.pixel_format)
        if clip is None:
            raise FrameError("setBackgroundImage needs an image, and got an empty one")
        with self._engine:
            self._engine.adopt_background(clip)

    def setROI(self, mask: Any) -> None:
        """Pixels where `mask` is zero give 0 and are not learned. None lifts the restriction."""
        roi = read_mask(mask, "The mask given to setROI")
        if isinstance(roi, cl_array.Array):
            roi = roi.get()
        with self._lock:
            self._engine.set_roi(None if roi is None else np.array(roi, order="C"))

    def clear(self) -> None:
        """Forgets the model. Parameters and the region of interest stay."""
        with self._lock:
            self._engine.forget()

    def empty(self) -> bool:
        """Whether there is no model yet."""
        return self._engine.format is None

    def getModelAge(self) -> int:
        """Frames applied since the model began: 0 when empty, and 1 after a first frame or a restart."""
        with self._engine:
            return self._engine.model_age()

    # Model files, pickle and copy.

    def saveModel(self, path: str | os.PathLike[str]) -> None:
        """Writes parameters, region of interest and model, for `clbgs.loadModel`."""
        snapshot = self._snapshot()
        with replacing(path) as new_file, new_file.open("wb") as file:
            write_snapshot(snapshot, self.ALGORITHM, file)

    def __reduce__(self) -> tuple[Any, ...]:
        file, request = io.BytesIO(), self._engine.request
        write_snapshot(self._snapshot(), self.ALGORITHM, file)
        return _unpickle, (type(self), file.getvalue(), request if isinstance(request, str | int) else None)

    def __deepcopy__(self, memo: object = None) -> Self:
        twin = type(self)(device=self._engine.request)
        twin._resume(self._snapshot())
        return twin

    __copy__ = __deepcopy__

    def _snapshot(self) -> Snapshot:
        with self._engine:
            return self._engine.snapshot()

    def _resume(self, snapshot: Snapshot) -> None:
        self._change(snapshot.parameters)
        self._engine.restore(snapshot)

    # cv2's parameter files.

    def getDefaultName(self) -> str:
        return self.FILE_TITLES.node

    def save(self, filename: str | os.PathLike[str]) -> None:
        """Writes the parameters alone, as cv2 does. `saveModel` keeps what has been learned too."""
        parameter_files.save(filename, self.FILE_TITLES, self._file_entries())

    def write(self, fs: Any, name: str | None = None) -> None:
        """Writes the parameters to a cv2.FileStorage."""
        parameter_files.write(fs, self.FILE_TITLES, self._file_entries(), name)

    def read(self, fn: Any) -> None:
        """Takes the parameters in a cv2.FileNode."""
        self._change(parameter_files.read(fn, self.FILE_TITLES, self.PARAMETERS))

    def _file_entries(self) -> dict[str, Any]:
        return {self.PARAMETERS[name].cv2_key or name: value for name, value in self._values.items()}

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Passes isinstance checks against cv2's classes, which cannot safely be subclassed."""
        if opencv.installed is None:
            return type(self)
        module = opencv.module_named(self.CV2_MODULE)
        return getattr(module, f"BackgroundSubtractor{self.NAME}", opencv.installed.BackgroundSubtractor)  # type: ignore[no-any-return]

    def __dir__(self) -> list[str]:
        """Python would list the methods of `__class__`."""
        return sorted({*dir(type(self)), *vars(self)})


class ScoringSubtractor(BackgroundSubtractor):
    """An algorithm whose design has the output "scores"."""

    def getScoreImage(self) -> Array | None:
        """The last frame's float32 score, higher for background, or None before any frame."""
        with self._engine:
            scores = self._engine.fetch("scores")
        return None if scores is None else scores[0, 0]


def load(
    file: IO[bytes], name: str, kinds: Iterable[type[BackgroundSubtractor]], device: DeviceRequest
) -> BackgroundSubtractor:
    """The subtractor in a model file, which must be of one of these kinds."""
    by_name = {kind.NAME: kind for kind in kinds}
    check_request(device)

    def resolve(algorithm: str, parameters: Mapping[str, Any]) -> tuple[type[Algorithm], dict[str, Any]]:
        if algorithm not in by_name:
            raise FileError(f"this clbgs has no algorithm named {algorithm!r}")
        blank = by_name[algorithm]()
        blank.setParameters(**parameters)
        return blank.ALGORITHM, blank.getParameters()

    snapshot = read_snapshot(file, name, resolve)
    subtractor = by_name[snapshot.algorithm](device=device)
    subtractor._resume(snapshot)
    subtractor._engine.is_unused = True
    return subtractor


def _unpickle(kind: type[BackgroundSubtractor], model_file: bytes, device: DeviceRequest) -> BackgroundSubtractor:
    return load(io.BytesIO(model_file), "the pickled model", [kind], device)
