"""OpenCV, which is optional: its four wheels overwrite one another, so users bring their own."""

from importlib import import_module
from typing import Any

installed: Any
try:
    installed = import_module("cv2")
except ImportError:
    installed = None


def is_umat(value: object) -> bool:
    return installed is not None and isinstance(value, installed.UMat)
