"""What an object does to the scene round it, and is no part of it."""

from collections import deque

import numpy as np

from clbgs.evaluation.datasets import SHADOW
from clbgs.support.arrays import Array
from clbgs.training.drawing import SIDE, Chance, blurred, cv2

# A sharp shadow on plain ground, whose caster is out of view. Nothing tells it from an object.
LONE_SHADOW = 51


class Shadow:
    """On the ground from the feet, or on a wall behind. A few are glows, as of headlamps."""

    def __init__(self, chance: Chance, scale: float) -> None:
        self._depth, self._softness = chance.between(0.08, 0.65), chance.scale(0.4, 5)
        self._tint = (1 + chance.normal(0.06, 3))[:, None, None]
        self._shape = np.array([[1, chance.normal(0.7, 1)[0]], [0, chance.between(0.2, 1) * (-1) ** chance.has(0.3)]])
        self._offset = chance.normal(13 * scale)
        if chance.has(0.5):
            along = chance.direction() * np.array([chance.scale(0.5, 1.6), chance.scale(0.2, 0.7)])
            across = np.array([-along[1], along[0]]) / np.hypot(*along) * chance.between(0.35, 0.9)
            self._shape, feet = np.column_stack([across, along]), np.array([0, chance.between(20, 30) * scale])
            self._offset = feet - self._shape @ feet
            self._depth, self._softness = chance.between(0.3, 0.85), chance.scale(0.4, 2)
        elif chance.has(0.12):
            self._depth, self._softness = -chance.scale(0.15, 1), chance.scale(2.5, 8)

    def flattening(self, centre: Array) -> Array:
        """Takes an object's pixels to its shadow's."""
        return np.vstack([np.column_stack([self._shape, centre + self._offset - self._shape @ centre]), [0, 0, 1]])

    def draw(self, opacity: Array, casting: Array, picture: Array, labels: Array | None, is_alone: bool) -> None:
        cast = blurred(cv2.warpAffine(np.ascontiguousarray(opacity), casting[:2], (SIDE, SIDE)), self._softness)
        picture *= 1 - self._depth * self._tint * cast
        if labels is not None and self._depth > 0:
            is_lone = is_alone and self._softness < 1.2 and _is_plain(picture[1][cast > 0.95])
            shaded = cast * self._depth > min(0.12, 0.5 * self._depth)
            labels[shaded & (labels == 0)] = LONE_SHADOW if is_lone else SHADOW


def _is_plain(levels: Array) -> bool:
    return levels.size > 0 and bool(levels.std() < 0.03 * levels.mean())


class Trail:
    """A wake, spray or dust: pale and ragged, it churns, widens and fades."""

    def __init__(self, chance: Chance) -> None:
        self._chance, self._path = chance, deque[Array](maxlen=int(chance.scale(8, 60)))
        self._width, self._widening = chance.between(0.08, 0.25), chance.between(0, 0.02)
        self._tone, self._density = chance.between(190, 270), chance.between(0.5, 1.3)
        self._grain, self._churn = (chance.scale(0.8, 4), chance.scale(0.5, 1.2)), chance.scale(0.25, 0.9)
        self._raggedness, self._foam = chance.between(0.25, 0.7), np.zeros((SIDE, SIDE), np.float32)

    def draw(self, centre: Array, size: float, to_frame: Array, picture: Array) -> None:
        self._path.append(centre + np.array([0, 0.17 * size]))
        places = cv2.transform(np.array(self._path)[None], to_frame[:2])[0].round().astype(int).tolist()
        if places[0] == places[-1] or np.abs(np.array(places) - SIDE / 2).max(1).min() > SIDE:
            return
        body = np.zeros((SIDE, SIDE), np.float32)
        for number in range(0, len(places) - 2, 2):
            girth = max(1, round(size * self._width * (1 + self._widening * (len(places) - number))))
            cv2.line(body, places[number], places[number + 2], self._density * (number + 4) / len(places), girth)
        fresh = cv2.GaussianBlur(self._chance.noise()[0], (0, 0), self._grain[0], sigmaY=self._grain[1])
        self._foam = (1 - self._churn**2) ** 0.5 * self._foam + self._churn / float(fresh.std()) * fresh
        body = blurred(body, 1.2)
        opacity = (body + self._raggedness * np.sqrt(body) * (self._foam - 0.3)).clip(0, 1)
        picture += (self._tone - picture) * opacity
