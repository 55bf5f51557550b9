"""The [video] extra's libraries. Modules import without them, and call `require_video` before they use them."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from clbgs.errors import error

__all__ = ["av", "require_video"]

if TYPE_CHECKING or find_spec("av"):
    import av
else:
    av = None


def require_video(purpose: str, library: str = "av") -> None:
    if find_spec(library) is None:
        raise error(f"{purpose} needs clbgs's [video] extra. Install it, or its libraries: pip install av tifffile")
