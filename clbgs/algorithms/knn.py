"""Zivkovic and van der Heijden's k nearest neighbours."""

import math
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

from clbgs.algorithms.zivkovic import ZivkovicSubtractor
from clbgs.frames import FrameFormat
from clbgs.model import Counters, Design
from clbgs.opencl.planes import Plane
from clbgs.parameters import Parameter

_RINGS = ("short", "mid", "long")
_LONGEST_SPAN = 2**30


class _Step(NamedTuple):
    short_clock: int
    short_phases: float
    short_draw: int
    mid_clock: int
    mid_phases: float
    mid_draw: int
    long_clock: int
    long_phases: float
    long_draw: int
    threshold: float
    neighbours: int
    darkest_shadow: float
    shadow_label: int


class BackgroundSubtractorKNN(ZivkovicSubtractor):
    """cv2's KNN (Zivkovic and van der Heijden 2006).

    Unlike cv2's, it is repeatable: when a pixel takes a sample depends on `seed`, not on a global generator.
    It learns nothing at a rate of 0, or under knownForegroundMask.
    """

    NAME = "KNN"

    dist2Threshold: Parameter[float] = Parameter(
        default=400.0,
        meaning="Squared distance within which a sample is a neighbour.",
        kw_only=False,
        zero_is_default=True,
        in_levels=True,
        float32=True,
        cv2_keyword="_dist2Threshold",
    )
    detectShadows: Parameter[bool] = Parameter(default=True, meaning="Mark shadows with shadowValue.", kw_only=False)
    nSamples: Parameter[int] = Parameter(
        default=7,
        meaning="Samples in each of a pixel's three rings.",
        low=1,
        high=255,
        restarts=True,
        cv2_key="nsamples",
        cv2_keyword="_nN",
    )
    kNNSamples: Parameter[int] = Parameter(
        default=2, meaning="Neighbours that make a pixel background.", low=1, cv2_key="nKNN", cv2_keyword="_nkNN"
    )
    seed: Parameter[int] = Parameter(default=0, meaning="Decides when each pixel takes its samples.")

    getDist2Threshold, setDist2Threshold = dist2Threshold.accessors()
    getDetectShadows, setDetectShadows = detectShadows.accessors()
    getNSamples, setNSamples = nSamples.accessors()
    getkNNSamples, setkNNSamples = kNNSamples.accessors()
    getSeed, setSeed = seed.accessors()

    def _design(self, frames: FrameFormat) -> Design:
        return Design(
            sources=("shadow.cl", "knn.cl"),
            planes=(
                Plane("kept", frames.sample_type, layers=len(_RINGS) * self.nSamples, depth=frames.channels + 1),
                Plane("oldest", np.uint8, depth=len(_RINGS), limit=self.nSamples - 1),
            ),
            defines={"RING_LENGTH": self.nSamples},
            lower_to_fit="the frame size or nSamples",
            quiet_traffic=self.kNNSamples * (frames.channels + 1) * frames.sample_type.itemsize,
        )

    def _initial_counters(self) -> Counters:
        return {"frames": 0} | {f"{ring}_{count}": 0 for ring in _RINGS for count in ("clock", "phases", "draws")}

    def _next_step(self, counters: Counters, rate: float | None) -> _Step:
        rate = self._effective_rate(counters, rate)
        rings: list[Any] = [-1, 0.0, 0] * len(_RINGS) if rate == 0 else []
        for number, period in enumerate(self._periods(rate) if rate else ()):
            clock, phases, draws = (f"{_RINGS[number]}_{count}" for count in ("clock", "phases", "draws"))
            draw = zlib.crc32(struct.pack("<3q", self.seed, number, int(counters[draws]))) >> 1
            rings += int(counters[clock]), counters[phases], draw
            counters[clock] += 1
            if counters[clock] >= period:
                counters[clock], counters[phases] = 0, period
                counters[draws] += 1
        shadow_label = self._shadow_label(self.detectShadows)
        return _Step._make((*rings, self.dist2Threshold, self.kNNSamples, self.shadowThreshold, shadow_label))

    def _periods(self, rate: float) -> list[int]:
        """The rings stand for the frames that hold the newest 30%, the next 30% and a last 30% of the weight."""
        log_retained = math.log1p(-rate) if rate < 1 else -math.inf
        spans: list[int] = []
        for weight_left in (0.7, 0.4, 0.1):
            spans.append(int(min(math.log(weight_left) / log_retained, _LONGEST_SPAN)) - sum(spans) + 1)
        return [span // self.nSamples + 1 for span in spans]
