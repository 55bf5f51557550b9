"""Support vector data description on plain vectors: incremental, as Tavakkoli et al. train it, or on a whole set."""

import math
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from clbgs.errors import ParameterError, error
from clbgs.learners.points import read_points
from clbgs.reference.svdd import Descriptions, Doubles, Flags

_THE_ROW = np.array([True])
# Far more steps than convergence takes, so that a failure to converge is an error and not a hang.
_STEPS_PER_VECTOR = 10_000


class SVDD:
    """The smallest sphere, under the kernel exp(-d^2 / sigma^2), that holds all of a set but its outliers.

    Weights lie in 0..C and sum to 1, so at most 1/C points are left outside. `iterations` limits the pair steps that
    `learn` takes for one point; by default they go on until the optimum is met within the relative `tolerance`.
    Points are one vector, or an array with one in each row. It runs on the host, in float64.
    """

    def __init__(
        self, sigma: float = 5.0, *, C: float = 0.1, iterations: int | None = None, tolerance: float = 1e-4
    ) -> None:
        for name, value, low, high in (
            ("sigma", sigma, 1e-30, 1e30),
            ("C", C, 1e-5, 1),
            ("tolerance", tolerance, 1e-9, 0.1),
        ):
            if not (isinstance(value, Real) and low <= float(value) <= high):
                raise ParameterError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
        if iterations is not None and not (isinstance(iterations, Integral) and iterations >= 1):
            raise ParameterError(f"iterations must be None or a whole number of at least 1, not {iterations!r}")
        self._sigma, self._box, self._iterations, self._tolerance = sigma, C, iterations, tolerance
        self._model: Descriptions | None = None

    def learn(self, points: ArrayLike) -> Doubles:
        """Learns the rows in order, and returns the score that each had just before. A row inside is dropped."""
        return np.array([self._learn_one(row[None]) for row in self._rows(points)], np.float64)

    def fit(self, points: ArrayLike) -> Self:
        """Forgets what was learned, and finds the exact description of these points. `learn` may then go on from it."""
        rows = read_points(points, None)
        if len(rows) == 0:
            raise ParameterError("fit needs at least one point")
        model = self._blank(*rows.shape)
        model.vectors[0], model.boxes[0] = rows, self._box
        # Any feasible start will do, and one with few weights is quickest.
        starters = min(len(rows), math.ceil(1 / self._box))
        model.weights[0, :starters] = 1 / starters
        self._solve(model, None)
        kept = model.boxes[0] > 0
        model.vectors, model.weights, model.boxes = model.vectors[:, kept], model.weights[:, kept], model.boxes[:, kept]
        self._model = model
        return self

    def score(self, points: ArrayLike) -> Doubles:
        """For each point, half of R^2 less its squared distance from the centre (Eq. 5): negative outside."""
        return self._scores(self._rows(points))

    def contains(self, points: ArrayLike) -> Flags:
        """For each point, whether it is known rather than novel."""
        return self.score(points) >= 0

    @property
    def supportVectors(self) -> Doubles:
        """One in each row."""
        return np.zeros((0, 0)) if self._model is None else self._model.vectors[self._model.boxes > 0]

    @property
    def weights(self) -> Doubles:
        """One for each support vector. A point that `learn` kept several times is one vector, with their weight."""
        return np.zeros(0) if self._model is None else self._model.weights[self._model.boxes > 0]

    def _learn_one(self, sample: Doubles) -> float:
        score = float(self._scores(sample)[0])
        model = self._model = self._model or self._blank(1, sample.shape[1])
        if model.boxes.all():
            _add_slot(model)
        if model.admit(sample, _THE_ROW, self._box).any():
            self._solve(model, self._iterations)
        return score

    def _scores(self, rows: Doubles) -> Doubles:
        if self._model is None:
            return np.full(len(rows), -1.0)
        return np.asarray(self._model.surfaces()[0] - self._model.remoteness(rows[None])[0])

    def _blank(self, slots: int, dimensions: int) -> Descriptions:
        return Descriptions(1, slots, dimensions, self._sigma, self._tolerance)

    def _solve(self, model: Descriptions, iterations: int | None) -> None:
        is_unfinished = model.solve(_THE_ROW, iterations or _STEPS_PER_VECTOR * model.boxes.size).any()
        if is_unfinished and iterations is None:
            raise error(f"SVDD did not reach its optimum within tolerance={self._tolerance:g}; raise it")

    def _rows(self, points: ArrayLike) -> Doubles:
        return read_points(points, None if self._model is None else self._model.vectors.shape[2])


def _add_slot(model: Descriptions) -> None:
    model.vectors = np.pad(model.vectors, [(0, 0), (0, 1), (0, 0)])
    model.weights, model.boxes = (np.pad(values, [(0, 0), (0, 1)]) for values in (model.weights, model.boxes))
