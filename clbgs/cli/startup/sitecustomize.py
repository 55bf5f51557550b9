"""Patches cv2 when it is imported. `clbgs exec` puts this folder on PYTHONPATH, so every worker runs this too.

Nothing heavy is imported early, so a program can still set OpenCV's or NumPy's environment variables first.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any


class _Factory:
    """Imports clbgs when it is called: cv2 may itself be loading because clbgs is."""

    def __init__(self, asked_for: str, original: Any = None) -> None:
        self.__name__, self._asked_for, self._original = f"createBackgroundSubtractor{asked_for}", asked_for, original

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from clbgs.patching import create_or_fall_back

        algorithm = os.environ.get("CLBGS_EXEC_ALGORITHM") or None
        return create_or_fall_back(self._original, self._asked_for, algorithm, {}, *args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _patched_factory, (self.__name__,)


def _patched_factory(name: str) -> Any:
    return getattr(__import__("cv2"), name)


class _PatchOnImport:
    busy = False  # cv2 imports its native library under its own name

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "cv2" or self.busy:
            return None
        spec: Any = self._aside(find_spec, name)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: self._execute_and_patch(execute, module)
        return spec  # type: ignore[no-any-return]

    def _execute_and_patch(self, execute: Any, module: ModuleType) -> None:
        self._aside(execute, module)
        for asked_for in ("MOG2", "KNN"):
            name = f"createBackgroundSubtractor{asked_for}"
            setattr(sys.modules["cv2"], name, _Factory(asked_for, getattr(sys.modules["cv2"], name)))

    def _aside(self, function: Any, argument: object) -> Any:
        self.busy = True
        try:
            return function(argument)
        finally:
            self.busy = False


def _start() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120  (pathlib would be imported before a program's own modules)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    # The program may start some other Python, which need not have clbgs.
    if os.environ.get("CLBGS_EXEC_PREFIX") == sys.prefix:
        sys.meta_path.insert(0, _PatchOnImport())
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
