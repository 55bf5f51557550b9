"""Lists OpenCL devices and picks one."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from numbers import Integral

from clbgs.errors import DeviceError, ParameterError
from clbgs.opencl.caches import cache_folder, variable_set
from clbgs.opencl.forking import claim_opencl
from clbgs.opencl.loader import cl
from clbgs.opencl.self_check import find_fault
from clbgs.opencl.tuning import is_pocl, kind_of

type DeviceRequest = str | int | cl.Device | cl.CommandQueue | None

_INSTALL_ADVICE = {
    "linux": "Install your GPU's OpenCL driver, or PoCL for the CPU "
    "(Debian and Ubuntu: apt install pocl-opencl-icd gcc; Fedora: dnf install pocl gcc).",
    "win32": "Install your GPU's driver, or Intel's CPU runtime: pip install intel-opencl-rt intel-cmplr-lib-rt. "
    "An Administrator's process does not find that package: run as a plain user, or use Intel's installer.",
    "darwin": "For PoCL beside Apple's GPU: conda install -c conda-forge pocl pyopencl ocl_icd_wrapper_apple, "
    "then install clbgs in that conda environment.",
}
_IDLE_ADVICE = {"rusticl": ": name your GPU's driver in RUSTICL_ENABLE, such as radeonsi for AMD or iris for Intel"}
_choosing = threading.RLock()


def devices() -> list[cl.Device]:
    """The devices that pass a self-check, best first."""
    claim_opencl()
    with _choosing:
        return [device for device in all_devices() if find_fault(device) is None]


def all_devices() -> tuple[cl.Device, ...]:
    """Every device, working or not, best first."""
    claim_opencl()
    with _choosing:
        return tuple(sorted(chain(*_list_platforms().values()), key=_merit, reverse=True))


def idle_platforms() -> list[str]:
    """A line for each runtime that is installed but offers no device."""
    claim_opencl()
    with _choosing:
        names = [platform.name for platform, found in _list_platforms().items() if not found]
    return [f"{name} is installed but offers no device{_IDLE_ADVICE.get(name, '')}." for name in names]


def describe(device: cl.Device) -> str:
    pocl = re.search(r"PoCL \S+", device.platform.version)
    return f"{device.name.strip()} ({kind_of(device).upper()}, {pocl[0] if pocl else device.platform.name})"


def check_request(request: object) -> None:
    if isinstance(request, bool) or not isinstance(request, str | Integral | cl.Device | cl.CommandQueue | None):
        raise ParameterError(
            f"device must be None, 'gpu', 'cpu', an index, part of a name, or a pyopencl Device or CommandQueue, "
            f"not {request!r}"
        )


def choose(request: DeviceRequest) -> cl.Device:
    """The best working device that meets the request."""
    claim_opencl()
    if request is None:
        request = os.environ.get("CLBGS_DEVICE") or None
    with _choosing:
        passed_over = []
        for device in _candidates(request):
            if find_fault(device) is None:
                return device
            passed_over.append(device)
        raise DeviceError(_explain_failure(request, passed_over))


def _may_pin_pocls_threads() -> bool:
    """Left alone, Linux often wakes two of PoCL's threads on one core, and a small frame takes twice as long.

    PoCL pins thread n to core n as it starts, so this is only for a process that may use every core.
    """
    has_every_core = hasattr(os, "sched_getaffinity") and os.sched_getaffinity(0) == set(range(os.cpu_count() or 0))
    return has_every_core and not any(re.match(r"POCL_.*(AFFINITY|THREAD|CU_COUNT)", name) for name in os.environ)


@cache
def _list_platforms() -> dict[cl.Platform, list[cl.Device]]:
    cache_folder()
    found: dict[cl.Platform, list[cl.Device]] = {}  # a runtime that is registered twice is listed twice
    with variable_set("POCL_AFFINITY", 1 if _may_pin_pocls_threads() else None), suppress(cl.Error):
        for platform in cl.get_platforms():
            found[platform] = []
            with suppress(cl.Error):
                found[platform] += platform.get_devices()
    return found


def _merit(device: cl.Device) -> tuple[object, ...]:
    if kind_of(device) == "gpu":
        return 2, not device.host_unified_memory, device.max_compute_units * device.max_clock_frequency
    # PoCL runs these kernels faster than Intel's runtime, and a newer PoCL knows more processors.
    version = [int(number) for number in re.findall(r"\d+", device.driver_version)[:2]]
    return int(kind_of(device) == "cpu"), is_pocl(device), version


def _candidates(request: DeviceRequest) -> Iterator[cl.Device]:
    if isinstance(request, cl.CommandQueue):
        yield request.device
    elif isinstance(request, cl.Device):
        yield request
    elif request is None and os.environ.get("PYOPENCL_CTX"):
        all_devices()  # starts the runtimes our way
        with suppress(cl.Error, RuntimeError):
            yield from cl.choose_devices(interactive=False)
    elif request is None:
        yield from all_devices()
    elif str(request).isdecimal():
        yield from devices()[int(request) : int(request) + 1]
    elif isinstance(request, str):
        wanted = request.lower()
        for device in all_devices():
            names = f"{describe(device)} {device.vendor} {device.platform.name}".lower()
            if kind_of(device) == wanted if wanted in ("gpu", "cpu") else wanted in names:
                yield device


def _explain_failure(request: DeviceRequest, passed_over: list[cl.Device]) -> str:
    if request is not None:
        lines = [f"No working OpenCL device matches {request!r}."]
    elif os.environ.get("PYOPENCL_CTX"):
        lines = [f"No working OpenCL device matches PYOPENCL_CTX={os.environ['PYOPENCL_CTX']}."]
    else:
        lines = ["There is no working OpenCL device."]
    lines += [f"{describe(device)} does not work: {find_fault(device)}." for device in passed_over]
    lines += idle_platforms()
    working = [f"{index}: {describe(device)}" for index, device in enumerate(devices())]
    lines.append(f"Working devices: {'; '.join(working)}." if working else install_advice())
    return " ".join(lines)


def install_advice() -> str:
    return _INSTALL_ADVICE.get(sys.platform, _INSTALL_ADVICE["linux"])
