"""Makes cv2's MOG2 and KNN factories give clbgs subtractors."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from typing_extensions import Self

from clbgs.algorithms import find_algorithm
from clbgs.errors import require_cv2
from clbgs.opencl.forking import is_unsafe_child
from clbgs.subtractor import BackgroundSubtractor

_REPLACED = ("MOG2", "KNN")
# The arguments of cv2's factories that mean the same to any algorithm that has them.
_TRANSFERABLE = ("history", "detectShadows")
_PARAMETER_FILE_METHODS = ("save", "write", "read", "getDefaultName")


class StandIn:
    """Another algorithm, in a script that was written for cv2's MOG2 or KNN.

    Accessors that the algorithm lacks, and parameter files, go to an idle subtractor of the kind that the script
    asked for. It checks and remembers their values, which have no effect on the masks.
    """

    def __init__(self, working: BackgroundSubtractor, idle: BackgroundSubtractor) -> None:
        vars(self).update(_working=working, _idle=idle)

    def _owner_of(self, name: str) -> BackgroundSubtractor:
        only_idle_has_it = hasattr(type(self._idle), name) and not hasattr(type(self._working), name)
        return self._idle if only_idle_has_it or name in _PARAMETER_FILE_METHODS else self._working  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # or deepcopy would copy the working subtractor alone
            raise AttributeError(name)
        return getattr(self._owner_of(name), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._owner_of(name), name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return StandIn, (self._working, self._idle)

    def __repr__(self) -> str:
        return f"<{self._working!r} in place of {self._idle.NAME}>"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._idle.__class__  # type: ignore[no-any-return]


def create(asked_for: str, algorithm: str | None, parameters: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """What a patched cv2.createBackgroundSubtractor<asked_for>(*args, **kwargs) gives."""
    asked_kind, kind = find_algorithm(asked_for), find_algorithm(algorithm or asked_for)
    asked = asked_kind(*args, **kwargs)
    given = asked_kind.__signature__.bind(*args, **kwargs).arguments
    if kind is asked_kind:
        return kind(**{**given, **parameters})
    shared = {name: getattr(asked, name) for name in _TRANSFERABLE if name in given and name in kind.PARAMETERS}
    return StandIn(kind(**{**shared, **parameters}), asked)


def create_or_fall_back(
    original: Any, asked_for: str, algorithm: str | None, parameters: Mapping[str, Any], /, *args: Any, **kwargs: Any
) -> Any:
    """As `create`, but a worker that cannot use OpenCL keeps running if cv2's `original` factory does the same job."""
    if is_unsafe_child() and asked_for == find_algorithm(algorithm or asked_for).NAME and not parameters:
        warnings.warn(
            f"This process was forked after its parent had used OpenCL, so it runs cv2's own {asked_for}. "
            "Workers that are started with multiprocessing's 'spawn' use clbgs.",
            RuntimeWarning,
            stacklevel=2,
        )
        return original(*args, **kwargs)
    return create(asked_for, algorithm, parameters, *args, **kwargs)


class patch:
    """Replaces cv2's MOG2 and KNN factories at once, until `undo()` or the end of a `with` block.

    With `algorithm`, both factories give that one. `parameters`, such as `device` or `valueRange`, go to every
    subtractor, and win over the script's own arguments.
    """

    def __init__(self, algorithm: str | None = None, **parameters: Any) -> None:
        self._cv2 = require_cv2("clbgs.patch()")
        for asked_for in _REPLACED:
            create(asked_for, algorithm, parameters)  # a mistake shows here, not somewhere in the script
        self._originals = {}
        for asked_for in _REPLACED:
            name = f"createBackgroundSubtractor{asked_for}"
            original = self._originals[name] = getattr(self._cv2, name)
            setattr(self._cv2, name, _Factory(create_or_fall_back, original, asked_for, algorithm, parameters))

    def undo(self) -> None:
        """Puts back the factories that were there before. Subtractors already made keep working."""
        while self._originals:
            setattr(self._cv2, *self._originals.popitem())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.undo()


class _Factory(partial[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out cv2's own factory, which pickle can no longer find under its name."""
        return partial, (create, *self.args[1:])
