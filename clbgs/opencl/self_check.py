"""Finds out whether a device works before the user's frames depend on it."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from clbgs.errors import DeviceError
from clbgs.opencl import programs
from clbgs.opencl.caches import cache_folder
from clbgs.opencl.loader import cl
from clbgs.opencl.trial_cut import TrialCut
from clbgs.opencl.tuning import TunedQueue, is_pocl, tuning_for

_TIME_LIMIT_SECONDS = 120
_WRONG_CUT = "it gave a wrong graph cut, so its compiler is faulty: try another version of the driver"
_PASSED = "self-check passed"


def identity(device: cl.Device) -> str:
    return f"{device.platform.version} / {device.name}"


@cache
def find_fault(device: cl.Device) -> str | None:
    """Why the device cannot be used, or None if it can."""
    tuning_for(device)  # a mistake in CLBGS_TUNING is not the device's
    return _fault_in_linking(device) or _fault_of(device, _run_a_kernel) or _fault_of(device, _cut_a_graph)


def _unless_passed(conditions: object, check: Callable[[], str | None]) -> str | None:
    """The check's result. A pass is remembered, for as long as the conditions hold."""
    folder = cache_folder()
    passed = folder and folder / f"passed-{hashlib.sha256(repr(conditions).encode()).hexdigest()[:24]}"
    if passed and passed.exists():
        return None
    fault = check()
    if passed and fault is None:
        with suppress(OSError):
            passed.touch()
    return fault


def _fault_of(device: cl.Device, check: Callable[[cl.CommandQueue], str | None]) -> str | None:
    try:
        context = cl.Context([device])  # on Intel's runtime, a queue does not keep its context alive
        return check(cl.CommandQueue(context))
    except (cl.Error, DeviceError) as failure:
        if "unknown target CPU" in str(failure):
            return "its compiler is older than this processor"
        return " ".join(str(failure).split())


def _run_a_kernel(queue: cl.CommandQueue) -> str | None:
    values = np.arange(64, dtype=np.int64) << 20
    result = np.empty_like(values)
    program = programs.build(queue.context, queue.device, ("common/self_check.cl",), ())
    kernel = programs.new_kernel(program, "square_plus_one")
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    kernel.set_arg(0, buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, values.shape, (1,))
    cl.enqueue_copy(queue, result, buffer)
    return None if np.array_equal(result, values * values + 1) else "a test kernel gave wrong results"


def _cut_a_graph(queue: cl.CommandQueue) -> str | None:
    target = TunedQueue(queue)
    trial = TrialCut(target)
    return _unless_passed(
        (identity(target.device), target.device.driver_version, target.tuning.lanes, trial.digest()),
        lambda: None if trial.is_right() else _WRONG_CUT,
    )


def _fault_in_linking(device: cl.Device) -> str | None:
    """A system's PoCL links each kernel with the system's linker, and aborts the process if it cannot."""
    if not is_pocl(device) or (python := _find_python()) is None:
        return None
    if cache_folder() is None:
        return "it needs a writable folder, and there is none: set XDG_CACHE_HOME or TMPDIR to one"
    return _unless_passed(_conditions_of_linking(device), lambda: _run_in_child(device, python))


def _find_python() -> str | None:
    """In a server that embeds Python, such as uWSGI, sys.executable is the server."""
    if getattr(sys, "frozen", False):
        return None
    ours = f"python{sys.version_info.major}.{sys.version_info.minor}"
    installed = (Path(sys.exec_prefix, name) for name in (f"bin/{ours}", "Scripts/python.exe", "python.exe"))
    named_so = (path for path in (Path(sys.executable or ""), *installed) if path.name.lower().startswith("python"))
    return next((str(path) for path in named_so if os.access(path, os.X_OK)), None)


def _run_in_child(device: cl.Device, python: str) -> str | None:
    # An empty kernel cache, or an earlier link would hide a missing linker.
    with tempfile.TemporaryDirectory(dir=cache_folder()) as empty_cache:
        search_path = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).resolve().parents[2])])
        try:
            child = subprocess.run(
                [python, "-c", f"from {__name__} import _child_main; _child_main()", identity(device)],
                env={**os.environ, "POCL_CACHE_DIR": empty_cache, "PYTHONPATH": search_path},
                cwd=empty_cache,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIME_LIMIT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as failure:
            return f"its self-check did not finish ({failure})"
    # Not the exit code, which reads as 0 in a program that ignores SIGCHLD or reaps its own children.
    if _PASSED in child.stdout:
        return None
    detail = " ".join(child.stderr.strip().splitlines()[-2:]).rstrip(".")
    if child.returncode < 0 or "linking" in detail or "wrong results" in detail:
        return (
            "it cannot link kernels: install a linker and the C library's development files "
            f"(Debian and Ubuntu: apt install gcc libc6-dev). It said: {detail}"
        )
    return detail


def _child_main() -> None:
    candidates = (
        device for found in cl.get_platforms() if found.version in sys.argv[1] for device in found.get_devices()
    )
    fault = _fault_of(next(device for device in candidates if identity(device) == sys.argv[1]), _run_a_kernel)
    if fault is not None:
        sys.exit(fault)
    print(_PASSED)


def _conditions_of_linking(device: cl.Device) -> object:
    """They change when anything that linking depends on may have: a folder's time changes with its list of files."""
    triplet = sysconfig.get_config_var("MULTIARCH") or ""
    watched = (shutil.which("ld"), f"/usr/lib/{triplet}", "/usr/lib64", "/usr/lib/gcc", "/usr/bin", f"{sys.prefix}/lib")
    times = [(path, Path(path).stat().st_mtime_ns) for path in watched if path and Path(path).exists()]
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("POCL_", "LIBRARY_PATH")))
    return identity(device), platform.node(), times, settings
