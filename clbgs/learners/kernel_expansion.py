"""ILK and SILK (Cheng, Gong, Schuurmans and Caelli 2011) as novelty detectors on a stream of vectors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clbgs.algorithms.silk import PAPER, BackgroundSubtractorSILK
from clbgs.learners.points import read_points
from clbgs.reference.silk import Doubles, KernelExpansions

_PARAMETERS = BackgroundSubtractorSILK.PARAMETERS


class ILK:
    """Scores a vector x by f(x) = sum of a_i exp(-|x - x_i|^2 / 2 sigma^2), over the vectors x_i it has learned.

    Usual vectors score near `margin`, and novel ones near 0. `sigma` is in the units of the data. Each step takes
    the share `tau` from every weight, and gives the newcomer at most (1 - tau) C. The defaults are the paper's.
    Nothing is dropped, so time and memory grow with the stream. It runs on the host, in float64.
    """

    _buffer_size: int | None = None

    def __init__(
        self, sigma: float = PAPER["sigma"], *, tau: float = PAPER["tau"], C: float = 1.0, margin: float = 1.0
    ) -> None:
        given = {"sigma": sigma, "tau": tau, "C": C, "margin": margin}
        self._constants: dict[str, Any] = {name: _PARAMETERS[name].checked(value) for name, value in given.items()}
        self._expansion: KernelExpansions | None = None

    def learn(self, points: ArrayLike) -> Doubles:
        """Learns the rows in order, and returns the score that each had just before. One vector counts as one row."""
        rows = self._rows(points)
        if self._expansion is None and len(rows):
            self._expansion = KernelExpansions(1, rows.shape[1], self._buffer_size)
        scores = np.zeros(len(rows))
        if self._expansion is not None:
            for index, row in enumerate(rows):
                scores[index] = self._score(row)
                self._expansion.learn(row[None], **self._constants)
        return scores

    def score(self, points: ArrayLike) -> Doubles:
        """The score of each row, without learning it."""
        return np.array([self._score(row) for row in self._rows(points)], np.float64)

    @property
    def supportVectors(self) -> Doubles:
        """The vectors that have weight, one in each row."""
        if self._expansion is None:
            return np.zeros((0, 0))
        vectors: Doubles = self._expansion.vectors[self._expansion.weights > 0]
        return vectors

    @property
    def weights(self) -> Doubles:
        """Those of `supportVectors`."""
        return np.zeros(0) if self._expansion is None else self._expansion.weights[self._expansion.weights > 0]

    def _score(self, row: Doubles) -> float:
        return 0.0 if self._expansion is None else float(self._expansion.score(row[None], self._constants["sigma"])[0])

    def _rows(self, points: ArrayLike) -> Doubles:
        return read_points(points, None if self._expansion is None else self._expansion.vectors.shape[2])


class SILK(ILK):
    """Sparse ILK: it keeps the `bufferSize` heaviest vectors, so every step takes the same time and memory."""

    def __init__(
        self,
        sigma: float = PAPER["sigma"],
        *,
        tau: float = PAPER["tau"],
        C: float = 1.0,
        margin: float = 1.0,
        bufferSize: int = 20,
    ) -> None:
        super().__init__(sigma, tau=tau, C=C, margin=margin)
        self._buffer_size = _PARAMETERS["bufferSize"].checked(bufferSize)
