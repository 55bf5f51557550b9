"""Imports pyopencl so that it finds every runtime. Nothing here starts OpenCL."""

import ctypes
import os
import sys
import tempfile
from atexit import register
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import rmtree

import numpy  # noqa: F401  (before the block below, which is meant for pyopencl's library alone)
from platformdirs import user_cache_path

_NVIDIA_DRIVER = "libnvidia-opencl.so.1"
_NVIDIA_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64")

_private_caches: dict[int, str] = {}  # by the process that made it, since a forked child must leave it


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return True
    return False


def _writable_cache() -> Path | None:
    """The user's cache folder or, if that is read-only, a private one for this process. A GPU needs neither.

    pyopencl and PoCL fail obscurely if their own folders are read-only, as they are after one run under sudo.
    """
    ours, caches = user_cache_path("clbgs", appauthor=False), user_cache_path()
    if not all(_is_writable(caches / name) for name in ("pyopencl", "pytools")):
        os.environ["PYOPENCL_NO_CACHE"] = "1"
        if "pyopencl" in sys.modules:  # it has read the variable already
            vars(sys.modules["pyopencl"])["_PYOPENCL_NO_CACHE"] = True
    pocl_can_write = _is_writable(Path(os.environ.get("POCL_CACHE_DIR") or caches / "pocl"))
    if pocl_can_write and _is_writable(ours):
        return ours
    with suppress(OSError):
        private = _private_caches[os.getpid()] = tempfile.mkdtemp(prefix="clbgs-")
        if not pocl_can_write:
            os.environ["POCL_CACHE_DIR"] = private
        return Path(private)
    return None


@register
def remove_private_cache() -> None:
    if os.getpid() in _private_caches:
        rmtree(_private_caches[os.getpid()], ignore_errors=True)


def _announce_unregistered_runtimes() -> None:
    """Intel's wheel, and NVIDIA's driver in a container, have no vendor file where the loader looks."""
    library_path = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    nvidia = [Path(folder, _NVIDIA_DRIVER) for folder in (*library_path, *_NVIDIA_FOLDERS)]
    intel = [Path(sys.prefix, "lib", "libintelocl.so"), Path(sys.prefix, "Library", "bin", "intelocl64.dll")]
    names = list(filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)))
    for candidates in (nvidia, intel):
        found = next((str(path) for path in candidates if os.access(path, os.R_OK)), None)
        if found and found not in names:
            names.append(found)
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(names)


@contextmanager
def _own_symbols_first() -> Iterator[None]:
    """cv2.UMat loads the system's OpenCL loader globally, which would hide the PoCL beside pyopencl."""
    if not hasattr(os, "RTLD_DEEPBIND") or not hasattr(ctypes.CDLL(None), "clGetPlatformIDs"):
        yield
        return
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        yield
    finally:
        sys.setdlopenflags(flags)


# If this is unset, any trouble with pyopencl's cache ends in a KeyError and not in a plain build.
os.environ.setdefault("PYOPENCL_CACHE_FAILURE_FATAL", "")
CACHE_FOLDER = _writable_cache()
_announce_unregistered_runtimes()
with _own_symbols_first():
    import pyopencl as cl
import pyopencl.array as cl_array  # noqa: E402

__all__ = ["CACHE_FOLDER", "cl", "cl_array", "remove_private_cache"]
