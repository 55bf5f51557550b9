"""Makes cv2's factories give clbgs subtractors."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

from clbgs.algorithms import ALGORITHMS, ONLY_IN_CV2, find_algorithm
from clbgs.errors import require_cv2
from clbgs.opencl.forking import is_unsafe_child
from clbgs.subtractor import BackgroundSubtractor
from clbgs.support import opencv

_FACTORY = "createBackgroundSubtractor"
# The arguments of cv2's factories that mean the same to any algorithm that has them.
_TRANSFERABLE = ("history", "varThreshold", "dist2Threshold", "detectShadows")
_PARAMETER_FILE_METHODS = ("save", "write", "read", "getDefaultName")


class StandIn:
    """Another algorithm, in a script that was written for one of cv2's.

    Parameter files, accessors that the algorithm lacks and those of `overruled` parameters go to an idle subtractor
    of the kind that the script asked for. It checks and remembers their values. What both have is set on both.
    """

    def __init__(self, working: BackgroundSubtractor, idle: Any, overruled: frozenset[str] = frozenset()) -> None:
        shared = working.PARAMETERS.keys() & getattr(idle, "PARAMETERS", {}).keys()
        vars(self).update(_working=working, _idle=idle, _overruled=overruled, _shared=shared - overruled)

    def _owner_of(self, name: str) -> Any:
        is_overruled = name in self._overruled or _accessed_by(name, self._overruled)
        only_idle_has_it = hasattr(type(self._idle), name) and (is_overruled or not hasattr(type(self._working), name))
        return self._idle if only_idle_has_it or name in _PARAMETER_FILE_METHODS else self._working

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # or deepcopy would copy the working subtractor alone
            raise AttributeError(name)
        found = getattr(self._owner_of(name), name)
        if name.startswith("set") and (parameter := _accessed_by(name, self._shared)):
            return partial(self._set_on_both, found, parameter)
        return self._read if name == "read" and self._shared else found

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._owner_of(name), name, value)
        if name in self._shared:
            setattr(self._idle, name, value)

    def _set_on_both(self, setter: Callable[..., None], parameter: str, /, *value: Any, **named: Any) -> None:
        setter(*value, **named)
        setattr(self._idle, parameter, getattr(self._working, parameter))

    def _read(self, fn: Any) -> None:
        before = self._idle.getParameters()
        self._idle.read(fn)
        after = self._idle.getParameters()
        self._working.setParameters(**{name: after[name] for name in self._shared if after[name] != before[name]})

    def __dir__(self) -> list[str]:
        return sorted({*dir(self._working), *dir(self._idle)})

    def __reduce__(self) -> tuple[Any, ...]:
        return StandIn, (self._working, self._idle, self._overruled)

    def __repr__(self) -> str:
        return f"<{self._working!r} in place of {type(self._idle).__name__.removeprefix('BackgroundSubtractor')}>"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._idle.__class__  # type: ignore[no-any-return]


def _accessed_by(method: str, parameters: frozenset[str]) -> str | None:
    return next((name for name in parameters if method.lower() in (f"get{name.lower()}", f"set{name.lower()}")), None)


def replaced_factories(algorithm: str | None) -> dict[str, str]:
    """The module of each factory of the installed cv2 that is replaced, by its algorithm's name."""
    modules = {name: kind.CV2_MODULE for name, kind in ALGORITHMS.items()} | (ONLY_IN_CV2 if algorithm else {})
    return {name: module for name, module in modules.items() if module and opencv.module_named(module)}


def kinds_that_take_parameters(algorithm: str | None) -> list[type[BackgroundSubtractor]]:
    """Those that every parameter must suit. The rest take the parameters that they have."""
    return [find_algorithm(algorithm)] if algorithm else [k for k in ALGORITHMS.values() if k.CV2_MODULE == "cv2"]


def create(asked_for: str, algorithm: str | None, parameters: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """What a patched createBackgroundSubtractor<asked_for>(*args, **kwargs) gives, if clbgs has that algorithm."""
    asked_kind, kind = find_algorithm(asked_for), find_algorithm(algorithm or asked_for)
    asked = asked_kind(*args, **kwargs)
    given = asked_kind.__signature__.bind(*args, **kwargs).arguments
    if kind is asked_kind:
        taken = {name: value for name, value in parameters.items() if name in kind.__signature__.parameters}
        return kind(**{**given, **taken})
    overruled = kind.SYNONYMS - parameters.keys() if kind.SYNONYMS & parameters.keys() else frozenset()
    passed_on = (name for name in _TRANSFERABLE if name in given and name in kind.PARAMETERS.keys() - overruled)
    return StandIn(kind(**{**{name: getattr(asked, name) for name in passed_on}, **parameters}), asked, overruled)


def create_or_fall_back(
    original: Any, asked_for: str, algorithm: str | None, parameters: Mapping[str, Any], /, *args: Any, **kwargs: Any
) -> Any:
    """As `create`, with the help of cv2's `original` factory.

    It checks the arguments of an algorithm that clbgs lacks. And a worker that cannot use OpenCL keeps running if it
    does the same job.
    """
    if algorithm and asked_for in ONLY_IN_CV2:
        return StandIn(find_algorithm(algorithm)(**parameters), original(*args, **kwargs))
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
    """Replaces cv2's MOG2, KNN, MOG, GMG and CNT factories at once, until `undo()` or the end of a `with` block.

    With `algorithm`, they all give that one, and so do those of GSOC and LSBP. `parameters`, such as `device` or
    `valueRange`, win over the script's own arguments. Without `algorithm`, they must suit both MOG2 and KNN.
    """

    def __init__(self, algorithm: str | None = None, **parameters: Any) -> None:
        require_cv2("clbgs.patch()")
        for kind in kinds_that_take_parameters(algorithm):
            kind(**parameters)  # a mistake shows here, not somewhere in the script
        self._originals = []
        for asked_for, module_name in replaced_factories(algorithm).items():
            module, name = opencv.module_named(module_name), _FACTORY + asked_for
            original = getattr(module, name)
            self._originals.append((module, name, original))
            setattr(module, name, _Factory(create_or_fall_back, original, asked_for, algorithm, parameters))

    def undo(self) -> None:
        """Puts back the factories that were there before. Subtractors already made keep working."""
        while self._originals:
            setattr(*self._originals.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.undo()


class _Factory(partial[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out cv2's own factory, which pickle can no longer find under its name."""
        asked_for, algorithm, parameters = self.args[1:]
        if asked_for in ONLY_IN_CV2:
            return partial, (_create_in_cv2s_place, asked_for, algorithm, parameters)
        return partial, (create, asked_for, algorithm, parameters)


def _create_in_cv2s_place(asked_for: str, /, *args: Any, **kwargs: Any) -> Any:
    original = getattr(opencv.module_named(ONLY_IN_CV2[asked_for]), _FACTORY + asked_for)
    return create_or_fall_back(original, asked_for, *args, **kwargs)
