"""MOG2 as cv2's CPU path computes it, in float32, one pixel at a time."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clbgs.reference.shadow import Flags, Floats, dot, is_dimmed_copy

f32 = np.float32
_EPSILON = np.finfo(f32).eps


@dataclass
class Mode:
    weight: np.float32
    mean: Floats
    variance: np.float32


@dataclass
class Mog2:
    history: int = 500
    varThreshold: float = 16
    detectShadows: bool = True
    nMixtures: int = 5
    backgroundRatio: float = 0.9
    varThresholdGen: float = 9
    varInit: float = 15
    varMin: float = 4
    varMax: float = 75
    complexityReductionThreshold: float = 0.05
    shadowValue: int = 127
    shadowThreshold: float = 0.5
    frames: int = 0
    mixtures: list[list[Mode]] = field(default_factory=list)  # for each pixel, heaviest first

    def apply(self, colours: Floats, judged: Flags, rate: float | None = None) -> NDArray[np.uint8]:
        """Labels of the judged pixels; the others are left alone and labelled 0."""
        self.mixtures = self.mixtures or [[] for _ in colours]
        self.frames += 1
        if rate is None or self.frames == 1:
            rate = 1 / min(2 * self.frames, self.history)
        prune = f32(rate * float(f32(self.complexityReductionThreshold)))
        labels = np.zeros(len(colours), np.uint8)
        with np.errstate(all="ignore"):
            for pixel in np.flatnonzero(judged):
                modes, colour = self.mixtures[pixel], colours[pixel]
                if not self._update(modes, colour, f32(rate), prune):
                    labels[pixel] = self.shadowValue if self.detectShadows and self._is_shadow(modes, colour) else 255
        return labels

    def background(self, channels: int) -> Floats:
        picture = np.zeros((len(self.mixtures), channels), f32)
        for colour, modes in zip(picture, self.mixtures, strict=True):
            total = f32(0)
            for mode in modes:
                colour += mode.weight * mode.mean
                total += mode.weight
                if total > f32(self.backgroundRatio):
                    break
            colour *= _reciprocal(total)
        return picture

    def _update(self, modes: list[Mode], colour: Floats, rate: np.float32, prune: np.float32) -> bool:
        """Learns the colour, and tells whether it was background."""
        is_background = matched = False
        total, count, rank = f32(0), len(modes), 0
        while rank < count:
            mode = modes[rank]
            mode.weight = (f32(1) - rate) * mode.weight - prune
            if not matched:
                offset = mode.mean - colour
                distance = f32(dot(offset, offset))
                if total < f32(self.backgroundRatio) and distance < f32(self.varThreshold) * mode.variance:
                    is_background = True
                if distance < f32(self.varThresholdGen) * mode.variance:
                    matched = True
                    mode.weight += rate
                    share = rate / mode.weight
                    mode.mean = mode.mean - share * offset
                    variance = mode.variance + share * (distance - mode.variance)
                    least, greatest = sorted((f32(self.varMin), f32(self.varMax)))
                    mode.variance = f32(np.clip(variance, least, greatest))
                    _promote(modes, rank)
            if mode.weight < prune:
                mode.weight, count = f32(0), count - 1
            total += mode.weight
            rank += 1
        del modes[count:]
        for mode in modes:
            mode.weight *= _reciprocal(total)
        if not matched and rate > 0:
            del modes[self.nMixtures - 1 :]
            for mode in modes:
                mode.weight *= f32(1) - rate
            modes.append(Mode(rate if modes else f32(1), colour.copy(), f32(self.varInit)))
            _promote(modes, len(modes) - 1)
        return is_background

    def _is_shadow(self, modes: list[Mode], colour: Floats) -> bool:
        total = f32(0)
        for mode in modes:
            if dot(mode.mean, mode.mean) == 0:
                break
            if is_dimmed_copy(colour, mode.mean, self.shadowThreshold, f32(self.varThreshold) * mode.variance):
                return True
            total += mode.weight
            if total > f32(self.backgroundRatio):
                break
        return False


def _promote(modes: list[Mode], rank: int) -> None:
    while rank > 0 and not modes[rank].weight < modes[rank - 1].weight:
        modes[rank - 1], modes[rank] = modes[rank], modes[rank - 1]
        rank -= 1


def _reciprocal(total: np.float32) -> np.float32:
    return f32(1) / total if abs(total) > _EPSILON else f32(0)
