"""Our ways in, and for each the cv2 program that does the same job."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from typing import Any

import numpy as np

from clbgs.algorithms import DEFAULT_ALGORITHM, find_algorithm
from clbgs.errors import require_cv2
from clbgs.evaluation.workloads import BLOCK, CONVERSIONS, Workload
from clbgs.opencl.loader import cl, cl_array
from clbgs.opencl.tuning import kind_of
from clbgs.subtractor import BackgroundSubtractor
from clbgs.support import opencv
from clbgs.support.arrays import Array

# Each interface's job. Those with the same job have the same peers.
JOBS = dict.fromkeys(("apply", "umat", "batch", "stream", "device", "pinned"), "mask")
JOBS |= {"detect": "detect", "roi": "roi"}
# Per pixel, in the largest buffer of cv2's OpenCL path, which crashes the process past 2 GiB.
_CV2_OPENCL_BYTES = {"MOG2": 5 * 16, "KNN": 21 * 16}

Contender = Callable[[Array], Callable[[], object]]
"""Given a block of frames, does what is not timed and returns what is."""


def let_cv2_use(device: cl.Device) -> None:
    """Points cv2's OpenCL path at our device and loader. It reads these settings at its first use of OpenCL."""
    os.environ.setdefault("OPENCV_OPENCL_DEVICE", f":{kind_of(device).upper()}:{device.name.split(':')[0].strip()}")
    for file in files("pyopencl") or ():
        if file.name.startswith("libOpenCL"):
            os.environ.setdefault("OPENCV_OPENCL_RUNTIME", str(file.locate()))


def subtractor_for(job: str, algorithm: str, workload: Workload, device: cl.Device) -> BackgroundSubtractor:
    subtractor = workload.subtractor(algorithm, device)
    if job == "roi":
        region = np.zeros(workload.format.size, np.uint8)
        region[workload.tenth] = 1
        subtractor.setROI(region)
    return subtractor


def through(interface: str, subtractor: BackgroundSubtractor) -> Contender:
    pinned: list[Array] = []

    def prepare(block: Array) -> Callable[[], object]:
        work = feed(block)

        def timed() -> None:
            work()
            subtractor.queue.finish()  # ours may still be learning after the last mask, and that time is ours too

        return timed

    def feed(block: Array) -> Callable[[], object]:
        if interface == "batch":
            return lambda: subtractor.applyBatch(block)
        if interface == "stream":
            return lambda: _drain(subtractor.stream(iter(block)))
        if interface == "umat":
            umat = require_cv2("The benchmark").UMat
            return lambda: _drain(subtractor.apply(umat(frame)).get() for frame in block)
        if interface == "detect":
            return lambda: _drain(found.boxes for found in map(subtractor.detect, block) if found is not None)
        if interface == "device":
            resident = [cl_array.to_device(subtractor.queue, frame) for frame in block]
            return lambda: _drain(map(subtractor.apply, resident))
        if interface == "pinned":
            pinned[:] = pinned or [subtractor.createPinnedArray(block.shape[1:], block.dtype) for _ in range(BLOCK)]
            for array, frame in zip(pinned, block, strict=True):
                array[:] = frame
            return lambda: _drain(map(subtractor.apply, pinned))
        return lambda: _drain(map(subtractor.apply, block))

    return prepare


def at_once(cameras: Sequence[Contender]) -> Contender:
    """Each takes the block, in a thread of its own."""
    if len(cameras) == 1:
        return cameras[0]
    threads = ThreadPoolExecutor(len(cameras))

    def prepare(block: Array) -> Callable[[], object]:
        jobs = [camera(block) for camera in cameras]
        return lambda: _drain(threads.map(lambda job: job(), jobs))

    return prepare


def peers_for(job: str, algorithm: str, workload: Workload, device: cl.Device) -> dict[str, Contender]:
    """cv2's class of the same name if it has one, else its MOG2."""
    cv2, is_8_bit = require_cv2("The benchmark"), workload.pixels != "16-bit"
    # Of cv2's classes only MOG2 is sure to do the job on 16 bits: its KNN, for one, reads any frame as bytes.
    module = opencv.module_named(find_algorithm(algorithm).CV2_MODULE) if is_8_bit else None
    name = algorithm if module else "MOG2"
    create = getattr(module or cv2, f"createBackgroundSubtractor{name}")
    peers = {f"cv2 {name}": _in_cv2(job, create(), workload)}
    if job != "mask":
        return peers
    if algorithm == name and name in _CV2_OPENCL_BYTES and cv2.ocl.useOpenCL():  # noqa: SIM102
        if workload.size[0] * workload.size[1] * _CV2_OPENCL_BYTES[name] < 2**31:
            peers[f"cv2 {name} OpenCL"] = _in_cv2("umat", create(), workload)
    if algorithm == "SILKGC":
        peers["SILK"] = through("apply", workload.subtractor("SILK", device))
    if algorithm == DEFAULT_ALGORITHM and opencv.module_named("cv2.bgsegm") and is_8_bit:
        peers["cv2 GSOC"] = _in_cv2(job, cv2.bgsegm.createBackgroundSubtractorGSOC(), workload)
    return peers


def _in_cv2(job: str, subtractor: Any, workload: Workload) -> Contender:
    cv2, region = require_cv2("The benchmark"), workload.tenth
    conversion = getattr(cv2, CONVERSIONS[workload.pixels]) if workload.pixels in CONVERSIONS else None

    def process(frame: Any) -> object:
        if job == "umat":
            frame = cv2.UMat(frame)
        if conversion is not None:
            frame = cv2.cvtColor(frame, conversion)
        mask = subtractor.apply(frame[region] if job == "roi" else frame)
        if job == "detect":  # shadows are no objects
            return cv2.connectedComponentsWithStats(cv2.threshold(mask, 254, 255, cv2.THRESH_BINARY)[1])
        return mask.get() if job == "umat" else mask

    return lambda block: lambda: _drain(map(process, block))


def _drain(results: Iterator[object]) -> int:
    return sum(1 for _ in results)
