"""OpenCL's threads do not survive fork, and a child that uses them hangs. This turns the hang into an error."""

import os

from clbgs.errors import DeviceError

_started_in: int | None = None


def is_unsafe_child() -> bool:
    return _started_in is not None and _started_in != os.getpid()


def claim_opencl() -> None:
    """Call before using OpenCL."""
    global _started_in
    if _started_in is None:
        _started_in = os.getpid()
    elif is_unsafe_child():
        raise DeviceError(
            "This process was forked after its parent had used OpenCL, which cannot work. Start workers with "
            "multiprocessing.get_context('spawn'), or fork before the first frame."
        )
