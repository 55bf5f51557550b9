"""Incremental SVDD (Tavakkoli et al. 2008) in float64: the solver, on any vectors, and the subtractor built on it.

E(x) is the sum of a_j K(x, x_j). The code works with the remoteness 1 - E, which keeps its digits when K is near 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

LEAST_WEIGHT = 1e-6
LEAST_REMOTENESS = 1e-12


class Descriptions:
    """Independent kernel spheres, one for each row. Each vector has its own box, and a box of 0 is an empty slot.

    `widths` is sigma, or one for each dimension. Remotenesses within a share `tolerance` of each other are equal.
    """

    def __init__(self, rows: int, slots: int, dimensions: int, widths: ArrayLike, tolerance: float = 1e-3) -> None:
        self.widths, self.tolerance = np.asarray(widths, np.float64), tolerance
        self.vectors: Doubles = np.zeros((rows, slots, dimensions))
        self.weights: Doubles = np.zeros((rows, slots))
        self.boxes: Doubles = np.zeros((rows, slots))
        self.boundaries: Doubles = np.zeros(rows)  # the remoteness of each sphere's surface

    def separation(self, a: Doubles, b: Doubles) -> Doubles:
        return np.asarray(np.square((a - b) / self.widths).sum(axis=-1))

    def unlikeness(self, a: Doubles, b: Doubles) -> Doubles:
        """1 - K."""
        return -np.expm1(-self.separation(a, b))

    def remoteness(self, points: Doubles) -> Doubles:
        """Of (rows, points, dimensions). Everything is remote from an empty set."""
        total = np.zeros(points.shape[:2])
        for slot in np.flatnonzero(self.weights.any(axis=0)):
            total += self.weights[:, slot, None] * self.unlikeness(points, self.vectors[:, slot, None])
        return np.where(self.weights.any(axis=1, keepdims=True), total, 1.0)

    def surfaces(self) -> Doubles:
        """A more remote point is outside. The slack keeps inside the vectors that the solver left on the sphere."""
        return self.boundaries * (1 + 2 * self.tolerance) + LEAST_REMOTENESS

    def admit(
        self, samples: Doubles, where: Flags, box: float, decay: float = 0.0, merge_distance: float = 0.0
    ) -> Flags:
        """Offers each row a sample. Returns the rows whose problem has changed, and so needs solving."""
        outside = self.remoteness(samples[:, None])[:, 0] > self.surfaces()
        apart = np.where(self.boxes > 0, self.separation(self.vectors, samples[:, None]), np.inf)
        reach = merge_distance * np.where(outside & self.boxes.all(axis=1), 5, 1)
        merges = where & (apart.min(axis=1) <= reach**2 + LEAST_REMOTENESS)
        joins = where & ~merges & (outside | (self.boxes.sum(axis=1) < 1 - LEAST_WEIGHT))
        nearest = merges, apart[merges].argmin(axis=1)
        lightest = joins, (self.boxes + self.weights)[joins].argmin(axis=1)

        self.boxes[where] *= 1 - decay
        self.boxes[nearest] += box
        self.vectors[nearest] += (samples[merges] - self.vectors[nearest]) * box / self.boxes[nearest][:, None]
        self.vectors[lightest], self.boxes[lightest], self.weights[lightest] = samples[joins], box, 0
        return np.asarray(where if decay else merges | joins)

    def solve(self, where: Flags, iterations: int) -> Flags:
        """Takes pair steps, then drops the vectors of no weight. Returns the rows that used all of their steps."""
        # Boxes that hold less than 1 together are stretched until they do: max(C, 1/n) when they are equal.
        limits = self.boxes / np.where(where, self.boxes.sum(axis=1).clip(max=1), 1)[:, None]
        self.weights[where] = _feasible(self.weights[where], limits[where])
        remoteness, violated = self.remoteness(self.vectors), where
        for _ in range(iterations):
            violated = self._step_pairs(violated, limits, remoteness)
            if not violated.any():
                break
        stays = self.weights > LEAST_WEIGHT
        self.weights[where[:, None] & ~stays] = self.boxes[where[:, None] & ~stays] = 0
        self.boundaries[where] = _boundaries(self.weights, limits, remoteness)[where]
        return violated

    def _step_pairs(self, where: Flags, limits: Doubles, remoteness: Doubles) -> Flags:
        """Eqs. 8 and 9 on each row's most violating pair, keeping `remoteness` true. Returns the rows that had one."""
        can_gain = np.where(limits - self.weights > LEAST_WEIGHT, remoteness, -1)
        can_lose = np.where(self.weights > LEAST_WEIGHT, remoteness, 2)
        violated: Flags = where & (
            can_gain.max(axis=1) > can_lose.min(axis=1) * (1 + self.tolerance) + LEAST_REMOTENESS
        )
        rows = np.flatnonzero(violated)
        gainer, loser = (rows, can_gain[rows].argmax(axis=1)), (rows, can_lose[rows].argmin(axis=1))

        curvature = 2 * self.unlikeness(self.vectors[gainer], self.vectors[loser])
        wanted = (remoteness[gainer] - remoteness[loser]) / np.maximum(curvature, LEAST_REMOTENESS)
        moved = np.minimum(wanted, np.minimum(limits[gainer] - self.weights[gainer], self.weights[loser]))
        for partner, change in (gainer, moved), (loser, -moved):
            self.weights[partner] += change
            remoteness[rows] += change[:, None] * self.unlikeness(self.vectors[rows], self.vectors[partner][:, None])
        return violated


def _feasible(weights: Doubles, limits: Doubles) -> Doubles:
    """The weights clipped to their limits, with what they then lack of 1 shared out by the room that each has left."""
    weights = np.minimum(weights, limits)
    lacking, room = 1 - weights.sum(axis=1, keepdims=True), limits - weights
    share = lacking / np.maximum(room.sum(axis=1, keepdims=True), lacking.clip(min=LEAST_WEIGHT))
    return np.asarray(weights + np.where(lacking > LEAST_WEIGHT, share, 0) * room)


def _boundaries(weights: Doubles, limits: Doubles, remoteness: Doubles) -> Doubles:
    """The mean remoteness of the weights strictly inside their boxes or, with none, the least of the kept vectors."""
    free = np.where(limits - weights > LEAST_WEIGHT, weights, 0)
    mean = (free * remoteness).sum(axis=1) / free.sum(axis=1).clip(min=LEAST_WEIGHT)
    least = np.where(weights > 0, remoteness, 1).min(axis=1)
    return np.asarray(np.where(free.any(axis=1), mean, least).clip(min=0))


@dataclass
class Svdd:
    """The subtractor. Its fields are the parameters of BackgroundSubtractorSVDD, whose defaults it does not repeat."""

    sigma: float
    C: float
    tau: float
    threshold: float
    features: str
    lumaWeight: float
    mergeDistance: float
    bufferSize: int
    iterations: int
    interval: int
    trainingFrames: int
    warmUp: bool

    def __post_init__(self) -> None:
        self.learned = 0
        self.waiting_rates: list[float] = []

    def features_of(self, colours: Doubles) -> Doubles:
        if colours.shape[1] < 3:
            return colours[:, :1].astype(np.float64)
        bgr = colours[:, :3].astype(np.float64)
        if self.features == "luma-chroma":
            return np.asarray(bgr @ ([[1, -1, -1], [1, 0, 2], [1, 1, -1]] / np.sqrt([9, 6, 18])))
        bgr = bgr.clip(min=0)
        total = bgr.sum(axis=1, keepdims=True)
        return np.hstack([total / 3, np.where(total > 1e-6, bgr[:, [2, 1]] / total.clip(min=1e-6), 1 / 3)])

    def blank(self, pixels: int, channels: int) -> Descriptions:
        luma = np.inf if self.features == "chrominance" else self.sigma / self.lumaWeight
        widths = [luma, self.sigma, self.sigma] if channels >= 3 else [luma / 1.5]
        return Descriptions(pixels, self.bufferSize, len(widths), widths)

    def apply(self, model: Descriptions, colours: Doubles, judged: Flags, rate: float | None) -> Doubles:
        """Learns a frame into `model`, and returns its scores, which are negative for foreground."""
        samples, is_first = self.features_of(colours), self.learned == 0
        scores = 1 - model.remoteness(samples[:, None])[:, 0] - self.threshold * (1 - model.surfaces())
        if update := self._update(None if is_first else rate):
            model.solve(model.admit(samples, judged, *update, self.mergeDistance), self.iterations)
        return np.full_like(scores, 1 - self.threshold) if is_first and self.warmUp else scores

    def _update(self, rate: float | None) -> tuple[float, float] | None:
        """The sample's box and the decay, if this frame is one that updates the model."""
        is_first, is_trained = self.learned == 0, 0 < self.trainingFrames <= self.learned
        if rate == 0 or (rate is None and is_trained):
            return None
        self.learned += not is_trained
        warm_up = 0 if not self.warmUp else 1 if is_first else 1 / (4 * self.learned)
        self.waiting_rates.append(rate or max(self.tau, warm_up))
        frames, decay = len(self.waiting_rates), 1 - float(np.prod(np.subtract(1, self.waiting_rates)))
        if not (is_first or frames >= self.interval or decay >= 0.02):
            return None
        self.waiting_rates = []
        remembered_frames = 1 / self.tau if self.tau else self.learned
        least = frames if rate and not self.tau else 0
        return self.C * (max(least, decay * remembered_frames) if decay else frames), decay
