"""The algorithms. Tests, the benchmark and the command line cover whatever is listed here."""

import os
from pathlib import Path
from typing import Any

from clbgs.algorithms.asilk import BackgroundSubtractorASILK
from clbgs.algorithms.ilk import BackgroundSubtractorILK
from clbgs.algorithms.knn import BackgroundSubtractorKNN
from clbgs.algorithms.mog2 import BackgroundSubtractorMOG2
from clbgs.algorithms.silk import BackgroundSubtractorSILK
from clbgs.algorithms.silk_gc import BackgroundSubtractorSILKGC
from clbgs.algorithms.svdd import BackgroundSubtractorSVDD
from clbgs.errors import FileError, ParameterError
from clbgs.opencl.devices import DeviceRequest
from clbgs.subtractor import BackgroundSubtractor, load

_KINDS: tuple[type[BackgroundSubtractor], ...] = (
    BackgroundSubtractorASILK,
    BackgroundSubtractorMOG2,
    BackgroundSubtractorKNN,
    BackgroundSubtractorILK,
    BackgroundSubtractorSILK,
    BackgroundSubtractorSILKGC,
    BackgroundSubtractorSVDD,
)
ALGORITHMS = {kind.NAME: kind for kind in _KINDS}
DEFAULT_ALGORITHM = "ASILK"


def find_algorithm(name: str) -> type[BackgroundSubtractor]:
    """By name, in any letter case and with or without the hyphen of SILK-GC."""
    kind = ALGORITHMS.get(str(name).upper().replace("-", "").replace("_", ""))
    if kind is None:
        raise ParameterError(f"There is no algorithm named {name!r}; choose from {', '.join(ALGORITHMS)}")
    return kind


def createBackgroundSubtractor(name: str = DEFAULT_ALGORITHM, **parameters: Any) -> BackgroundSubtractor:
    """A subtractor by name, in any letter case."""
    return find_algorithm(name)(**parameters)


def loadModel(path: str | os.PathLike[str], *, device: DeviceRequest = None) -> BackgroundSubtractor:
    """The subtractor that `saveModel` wrote, on any device."""
    try:
        with Path(path).open("rb") as file:
            return load(file, str(path), ALGORITHMS.values(), device)
    except OSError as failure:
        raise FileError(f"Cannot read {path}: {failure.strerror or failure}") from failure
