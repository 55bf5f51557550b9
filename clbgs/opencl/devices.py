"""Lists OpenCL devices and picks one."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral
from typing import TypeAlias

from clbgs.errors import DeviceError, ParameterError
from clbgs.opencl.forking import claim_opencl
from clbgs.opencl.loader import cl
from clbgs.opencl.self_check import find_fault, is_pocl

DeviceRequest: TypeAlias = "str | int | cl.Device | cl.CommandQueue | None"

_INSTALL_ADVICE = {
    "linux": "Install your GPU's OpenCL driver, or PoCL for the CPU "
    "(Debian and Ubuntu: apt install pocl-opencl-icd gcc; Fedora: dnf install pocl gcc).",
    "win32": "Install your GPU's driver, or Intel's CPU runtime: pip install intel-opencl-rt intel-cmplr-lib-rt.",
    "darwin": "Install PoCL: conda install -c conda-forge pocl pyopencl.",
}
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
        return _list_devices()


def kind_of(device: cl.Device) -> str:
    return "gpu" if device.type & cl.device_type.GPU else "cpu" if device.type & cl.device_type.CPU else "other"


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


@contextmanager
def _pinned_pocl_threads() -> Iterator[None]:
    """Left alone, Linux often wakes two of PoCL's threads on one core, and a small frame takes twice as long.

    PoCL pins thread n to core n as it starts, so this is only for a process that may use every core.
    """
    has_every_core = hasattr(os, "sched_getaffinity") and os.sched_getaffinity(0) == set(range(os.cpu_count() or 0))
    is_configured = any(re.match(r"POCL_.*(AFFINITY|THREAD|CU_COUNT)", name) for name in os.environ)
    if is_configured or not has_every_core:
        yield
        return
    os.environ["POCL_AFFINITY"] = "1"
    try:
        yield
    finally:
        del os.environ["POCL_AFFINITY"]


@cache
def _list_devices() -> tuple[cl.Device, ...]:
    found: dict[cl.Device, None] = {}  # a runtime that is registered twice lists its devices twice
    with _pinned_pocl_threads(), suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                found.update(dict.fromkeys(platform.get_devices()))
    return tuple(sorted(found, key=_merit, reverse=True))


def _merit(device: cl.Device) -> tuple[object, ...]:
    if kind_of(device) == "gpu":
        return 2, not device.host_unified_memory, device.max_compute_units * device.max_clock_frequency
    # PoCL runs these kernels faster than Intel's runtime, and a system's PoCL is newer than the wheel.
    version = [int(number) for number in re.findall(r"\d+", device.driver_version)[:2]]
    return int(kind_of(device) == "cpu"), is_pocl(device), version


def _candidates(request: DeviceRequest) -> Iterator[cl.Device]:
    if isinstance(request, cl.CommandQueue):
        yield request.device
    elif isinstance(request, cl.Device):
        yield request
    elif request is None and os.environ.get("PYOPENCL_CTX"):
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
    working = [f"{index}: {describe(device)}" for index, device in enumerate(devices())]
    lines.append(f"Working devices: {'; '.join(working)}." if working else install_advice())
    return " ".join(lines)


def install_advice() -> str:
    return _INSTALL_ADVICE.get(sys.platform, _INSTALL_ADVICE["linux"])
