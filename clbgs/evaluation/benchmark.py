"""Times our subtractors beside cv2's: on the same frames, in alternating blocks, in one run."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median

import numpy as np

from clbgs.evaluation.contenders import JOBS, Contender, at_once, peers_for, subtractor_for, through
from clbgs.evaluation.workloads import BLOCK, Workload
from clbgs.opencl.launching import ProfilingQueue
from clbgs.opencl.loader import cl
from clbgs.support.arrays import Array, parts


@dataclass(frozen=True)
class Row:
    algorithm: str
    interface: str
    scene: str
    size: str
    pixels: str


@dataclass(frozen=True)
class Speed(Row):
    ns_per_pixel: float
    frames_per_second: float
    times_as_fast_as: dict[str, float]
    bandwidth_share: float


@dataclass(frozen=True)
class Profile(Row):
    """Means for one frame."""

    launches: dict[str, float]  # how many, by name
    launch_microseconds: dict[str, float]  # by the device's clock
    host_microseconds: float  # the calling thread's CPU time, with its copies and any driver's busy waiting
    frame_microseconds: float  # by the wall's clock


@dataclass(frozen=True)
class Case:
    algorithm: str
    workload: Workload
    device: cl.Device
    warm_up_frames: int
    blocks: int
    cameras: int = 1

    def speeds(self, interfaces: Sequence[str], bandwidth: float) -> list[Speed]:
        """One for each interface. Each ratio is the median over the blocks."""
        results = []
        for job in dict.fromkeys(JOBS[interface] for interface in interfaces):
            results += self._race(job, [name for name in interfaces if JOBS[name] == job], bandwidth)
        return results

    def profile(self, interface: str) -> Profile:
        """The host is timed on a twin, since a queue that times its launches costs the host more."""
        source = self.workload.blocks()
        subtractor = subtractor_for(JOBS[interface], self.algorithm, self.workload, self.device)
        for block in islice(source, parts(self.warm_up_frames, BLOCK)):
            subtractor.applyBatch(block)
        twin, queue = copy.deepcopy(subtractor), ProfilingQueue(subtractor.queue.context, self.device)
        subtractor.device = queue
        profiled, plain, host, wall = through(interface, subtractor), through(interface, twin), 0.0, 0.0
        first = next(source)
        for contender in (profiled, plain):
            contender(first)()
        queue.take_times()
        for block in islice(source, self.blocks):
            profiled(block)()
            timed = plain(block)
            host, wall = host - time.thread_time(), wall - time.perf_counter()
            timed()
            host, wall = host + time.thread_time(), wall + time.perf_counter()
        times, frames = queue.take_times(), self.blocks * BLOCK
        return Profile(
            *self._row(interface),
            {name: len(seconds) / frames for name, seconds in times.items()},
            {name: sum(seconds) / frames * 1e6 for name, seconds in times.items()},
            host / frames * 1e6,
            wall / frames * 1e6,
        )

    def _race(self, job: str, interfaces: Sequence[str], bandwidth: float) -> list[Speed]:
        workload, source = self.workload, self.workload.blocks()
        subtractor = subtractor_for(job, self.algorithm, workload, self.device)
        rivals = [peers_for(job, self.algorithm, workload, self.device) for _ in range(self.cameras)]
        peers = {name: at_once([rival[name] for rival in rivals]) for name in rivals[0]}
        for block in islice(source, parts(self.warm_up_frames, BLOCK)):
            subtractor.applyBatch(block)
            for peer in peers.values():
                peer(block)()
        ours = {name: at_once([through(name, copy.deepcopy(subtractor)) for _ in rivals]) for name in interfaces}
        seconds = _take_turns({**ours, **peers}, islice(source, self.blocks + 1), self.cameras)
        pixels = workload.size[0] * workload.size[1]
        read_bytes = next(source)[0].nbytes + pixels * workload.design(subtractor).traffic_per_pixel()
        least_bytes = pixels + read_bytes / (10 if job == "roi" else 1)
        return [
            Speed(
                *self._row(interface),
                median(seconds[interface]) / pixels * 1e9,
                1 / median(seconds[interface]),
                {name: float(np.median(np.divide(seconds[name], seconds[interface]))) for name in peers},
                least_bytes / median(seconds[interface]) / bandwidth,
            )
            for interface in interfaces
        ]

    def _row(self, interface: str) -> tuple[str, str, str, str, str]:
        return self.algorithm, interface, self.workload.scene, self.workload.size_name, self.workload.pixels


def _take_turns(contenders: dict[str, Contender], blocks: Iterator[Array], cameras: int) -> dict[str, list[float]]:
    """Seconds per frame in each block but the first. The order turns, so that none always finds the cache warm."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    order = list(contenders)
    for block in blocks:
        for name in order:
            timed = contenders[name](block)
            start = time.perf_counter()
            timed()
            seconds[name].append((time.perf_counter() - start) / (len(block) * cameras))
        order.append(order.pop(0))
    return {name: times[1:] for name, times in seconds.items()}
