"""What can be scored: our algorithms and cv2's, named as in "SILK:sigma=12" or "cv2.KNN+cleanup"."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clbgs.algorithms import find_algorithm
from clbgs.errors import FrameError, ParameterError, error, require_cv2
from clbgs.opencl.devices import DeviceRequest
from clbgs.support.arrays import Array

_FACTORY = "createBackgroundSubtractor"


@dataclass(frozen=True)
class Method:
    name: str
    create: Callable[[], Any]
    cleans_up: bool = False

    @classmethod
    def named(cls, text: str, device: DeviceRequest = None) -> Method:
        """From NAME[:PARAMETER=VALUE]...[+cleanup]. A wrong name or parameter is refused here."""
        bare, cleans_up = re.subn(r"\s*\+\s*clean-?up", "", text, flags=re.IGNORECASE)
        name, *settings = (part.strip() for part in bare.split(":"))
        parameters = dict(map(_read_setting, settings))
        if name.lower().startswith("cv2."):
            create: Callable[[], Any] = partial(_create_peer, name[4:].upper(), parameters)
        else:
            create = partial(find_algorithm(name), **{"device": device, **parameters})
        create()
        return cls(text.strip(), create, bool(cleans_up))

    def mask(self, subtractor: Any, frame: Array, is_scored: bool) -> Array:
        try:
            mask: Array = subtractor.apply(frame)
        except error:
            raise
        except require_cv2("Scoring").error as failure:
            raise FrameError(f"{self.name} refused a frame: {str(failure).strip()}") from None
        return clean_up(mask) if self.cleans_up and is_scored else mask


def clean_up(mask: Array) -> Array:
    """What a careful cv2 user writes: drop shadows, median 3, close 5x5, median 7."""
    cv2 = require_cv2("The clean-up")
    despeckled = cv2.medianBlur((mask == 255) * np.uint8(255), 3)
    cleaned: Array = cv2.medianBlur(cv2.morphologyEx(despeckled, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)), 7)
    return cleaned


def _read_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ParameterError(f"{text!r} is not PARAMETER=VALUE, as in SILK:sigma=12 or SILK:preset=paper")
    try:
        return name, ast.literal_eval(value.capitalize())  # so that true and false are read too
    except ValueError, SyntaxError:
        return name, value


def _create_peer(name: str, parameters: dict[str, Any]) -> Any:
    cv2 = require_cv2(f"cv2.{name}")
    factories = {
        attribute.removeprefix(_FACTORY): getattr(module, attribute)
        for module in (cv2, getattr(cv2, "bgsegm", None))
        for attribute in dir(module)
        if attribute.startswith(_FACTORY)
    }
    if name not in factories:
        advice = "" if "GSOC" in factories else ". opencv-contrib-python, in clbgs's [bench] extra, has more"
        raise ParameterError(f"This cv2 has no {name}; choose from cv2.{', cv2.'.join(factories)}{advice}")
    try:
        return factories[name](**parameters)
    except (TypeError, cv2.error) as failure:
        raise ParameterError(f"cv2.{name} refused {parameters}: {str(failure).strip()}") from None
