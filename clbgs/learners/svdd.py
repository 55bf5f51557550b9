"""Support vector data description on plain vectors: incremental, as Tavakkoli et al. train it, or on a whole set."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from clbgs.errors import ParameterError, error
from clbgs.reference.svdd import Descriptions, Doubles, Flags

_THE_ROW = np.array([True])
_LARGEST_COORDINATE = 1e100
# Far more steps than convergence takes, so that a failure to converge is an error and not a hang.
_STEPS_PER_VECTOR = 10_000


class SVDD:
    """The smallest sphere, under the kernel exp(-d^2 / sigma^2), that holds all of a set but its outliers.

    Weights lie in 0..C and sum to 1, so at most 1/C points are left outside. `iterations` limits the pair steps that
    `learn` takes for one point; by default they go on until the optimum is met within the relative `tolerance`.
    Points are one vector, or an array with one in each row.
    """

    def __init__(
        self, *, sigma: float = 5.0, C: float = 0.1, iterations: int | None = None, tolerance: float = 1e-4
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

    def learn(self, points: ArrayLike) -> Self:
        """Takes the points one by one. One that is inside is dropped, so the cost of each does not grow."""
        rows = self._continuing(points)
        for point in rows:
            model = self._model = self._model or self._blank(1, len(point))
            if model.boxes.all():
                _add_slot(model)
            if model.admit(point[None], _THE_ROW, self._box).any():
                self._solve(model, self._iterations)
        return self

    def fit(self, points: ArrayLike) -> Self:
        """Forgets what was learned, and finds the exact description of these points. `learn` may then go on from it."""
        rows = _read_points(points)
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
        model = self._trained()
        return np.asarray(model.surfaces()[0] - model.remoteness(self._continuing(points)[None])[0])

    def contains(self, points: ArrayLike) -> Flags:
        """For each point, whether it is known rather than novel."""
        return self.score(points) >= 0

    @property
    def supportVectors(self) -> Doubles:
        model = self._trained()
        return np.asarray(model.vectors[model.boxes > 0])

    @property
    def weights(self) -> Doubles:
        """One for each support vector. A point that `learn` kept several times is one vector, with their weight."""
        model = self._trained()
        return np.asarray(model.weights[model.boxes > 0])

    def _blank(self, slots: int, dimensions: int) -> Descriptions:
        return Descriptions(1, slots, dimensions, self._sigma, self._tolerance)

    def _solve(self, model: Descriptions, iterations: int | None) -> None:
        is_unfinished = model.solve(_THE_ROW, iterations or _STEPS_PER_VECTOR * model.boxes.size).any()
        if is_unfinished and iterations is None:
            raise error(f"SVDD did not reach its optimum within tolerance={self._tolerance:g}; raise it")

    def _trained(self) -> Descriptions:
        if self._model is None:
            raise error("This SVDD has seen no points yet; call learn or fit first")
        return self._model

    def _continuing(self, points: ArrayLike) -> Doubles:
        rows = _read_points(points)
        if self._model is not None and rows.shape[1] != (dimensions := self._model.vectors.shape[2]):
            raise ParameterError(f"These points have {rows.shape[1]} dimensions, but those learned had {dimensions}")
        return rows


def _read_points(points: ArrayLike) -> Doubles:
    try:
        rows = np.atleast_2d(np.asarray(points).astype(np.float64, casting="same_kind"))
    except (TypeError, ValueError) as failure:
        raise ParameterError(f"Points must be an array of real numbers: {failure}") from None
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ParameterError(f"Points must be one vector, or one in each row; these have shape {np.shape(points)}")
    if not np.all(np.abs(rows) <= _LARGEST_COORDINATE):
        raise ParameterError(f"Points must be finite, and within {_LARGEST_COORDINATE:g} of zero")
    return rows


def _add_slot(model: Descriptions) -> None:
    model.vectors = np.pad(model.vectors, [(0, 0), (0, 1), (0, 0)])
    model.weights, model.boxes = (np.pad(values, [(0, 0), (0, 1)]) for values in (model.weights, model.boxes))
