"""OpenCL's threads do not survive fork, and a child that uses them hangs. This turns the hang into an error."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from clbgs.errors import DeviceError

_started_in: int | None = None


def is_unsafe_child() -> bool:
    return _started_in is not None and _started_in != os.getpid()


def _notice_others_use() -> None:
    """The program may have started PoCL by itself, through pyopencl or cv2.UMat."""
    global _started_in
    with suppress(OSError):
        if _started_in is None and b"libpocl" in Path("/proc/self/maps").read_bytes():
            _started_in = os.getpid()


def _skip_runtimes_teardown() -> None:
    """As the child exits, PoCL would wait for ever for its linker's threads, which only the parent has.

    C runs the last handler first, after Python's own: this flushes C's files, and leaves with the status given.
    """
    if is_unsafe_child() and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc["_exit"], None)
        libc["__cxa_atexit"](libc.fflush, None, None)


if sys.platform == "linux":
    os.register_at_fork(before=_notice_others_use, after_in_child=_skip_runtimes_teardown)


def claim_opencl() -> None:
    """Call before using OpenCL."""
    global _started_in
    if _started_in is None:
        _started_in = os.getpid()
    elif is_unsafe_child():
        raise DeviceError(
            "This process was forked after its parent had used OpenCL, which cannot work. Start workers with "
            "multiprocessing.get_context('spawn'), or use OpenCL only after the fork. A fork server is the parent of "
            "multiprocessing's default workers, and runs what is outside the script's __main__ guard."
        )
