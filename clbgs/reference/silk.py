"""ILK and SILK (Cheng et al. 2011, Algorithm 1) in float64, on any streams of vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]


class KernelExpansions:
    """Independent learners, one for each row. With `buffer_size` None nothing is dropped, which is ILK."""

    def __init__(self, learners: int, dimensions: int, buffer_size: int | None) -> None:
        self.buffer_size = buffer_size
        self.vectors = np.zeros((learners, buffer_size or 0, dimensions))
        self.weights = np.zeros((learners, buffer_size or 0))

    def score(self, points: ArrayLike, sigma: float) -> Doubles:
        """Eq. 20, for one point per learner."""
        distances = np.square(self.vectors - np.asarray(points)[:, None]).sum(axis=2)
        scores: Doubles = (self.weights * np.exp(-distances / (2 * sigma**2))).sum(axis=1)
        return scores

    def learn(
        self, points: ArrayLike, sigma: float, tau: float, C: float, margin: float, where: ArrayLike = True
    ) -> Doubles:
        """One step, for the learners `where` says. Returns the newcomers' weights."""
        learning = np.broadcast_to(np.asarray(where, bool), len(self.weights))
        newcomers = np.clip(margin - (1 - tau) * self.score(points, sigma), 0, (1 - tau) * C) * learning  # Eqs. 15, 17
        self.weights[learning] *= 1 - tau  # Eq. 18
        if self.buffer_size is None:
            self.vectors = np.concatenate([self.vectors, np.asarray(points)[:, None]], axis=1)
            self.weights = np.concatenate([self.weights, newcomers[:, None]], axis=1)
        else:
            kept = np.flatnonzero(newcomers > self.weights.min(axis=1))
            lightest = self.weights[kept].argmin(axis=1)
            self.vectors[kept, lightest], self.weights[kept, lightest] = np.asarray(points)[kept], newcomers[kept]
        weights: Doubles = newcomers
        return weights
