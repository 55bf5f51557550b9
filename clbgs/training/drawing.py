"""Random fields and pictures. A picture is float32 on 0..255, as channels x height x width."""

from collections.abc import Sequence

import numpy as np

from clbgs.errors import require_cv2
from clbgs.support.arrays import Array

cv2 = require_cv2("Training")

SIDE = 128  # of an episode's frames
WORLD = 288  # side of the fields that a camera looks at. They are mirrored beyond it
CORNER = np.float32((WORLD - SIDE) / 2)  # of the first frame, in the world
PIXELS = np.stack(np.meshgrid(np.arange(SIDE, dtype=np.float32), np.arange(SIDE, dtype=np.float32)), axis=2)
_NOISE = np.random.default_rng(0).standard_normal((3, 4 * SIDE, 4 * SIDE), np.float32)


class Chance:
    """The draws that scenes are made of."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def has(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Every doubling within the range is as likely as any other."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def maybe(self, probability: float, low: float, high: float) -> float:
        return self.scale(low, high) if self.has(probability) else 0.0

    def index(self, count: int) -> int:
        return int(self.rng.integers(count))

    def normal(self, deviation: float, count: int = 2) -> Array:
        return (deviation * self.rng.standard_normal(count)).astype(np.float32)

    def direction(self) -> Array:
        angle = self.between(0, 2 * np.pi)
        return np.array([np.cos(angle), np.sin(angle)], np.float32)

    def colour(self) -> Array:
        return (self.between(5, 250) + self.normal(self.scale(2, 70), 3)).clip(0, 255)

    def paint(self) -> Array:
        """Some are as vivid as can be."""
        return self.rng.uniform(-120, 375, 3).clip(0, 255).astype(np.float32) if self.has(0.22) else self.colour()

    def noise(self) -> Array:
        top, left = self.index(3 * SIDE), self.index(3 * SIDE)
        return _NOISE[:, top : top + SIDE, left : left + SIDE]

    def field(self, grain: float, side: int = WORLD, channels: int = 1) -> Array:
        """Smooth noise of about unit deviation, whose blobs are `grain` pixels wide. Channels come last."""
        cells = int(side / grain) + 2
        coarse = self.rng.standard_normal((cells, cells, channels), np.float32)
        return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))

    def region(self, share: float, grain: float, hardness: float) -> Array:
        """0 to 1 over the world, with about `share` of it inside."""
        field = self.field(grain)
        return np.asarray(((field - np.quantile(field[::8, ::8], 1 - share)) * hardness + 0.5).clip(0, 1), np.float32)

    def blot(self, canvas: Array, centre: Array, size: Sequence[float], colour: Sequence[float]) -> None:
        """Paints an ellipse or a rectangle, often upright."""
        box = tuple(centre), tuple(size), self.between(0, 180) if self.has(0.6) else 0
        if self.has(0.5):
            cv2.ellipse(canvas, box, colour, -1)
        else:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour)

    def surface(self, side: int) -> Array:
        """A bare wall, rolling shades or gravel. Channels come last."""
        picture = np.full((side, side, 3), 40 + 0.65 * self.colour(), np.float32)
        channels = 3 if self.has(0.5) else 1
        if self.has(0.5):
            picture += self.rng.uniform(-1, 1, (side, side, channels)) * self.scale(15, 70)
        elif self.has(0.6):
            picture += np.atleast_3d(self.field(self.scale(3, 30), side, channels)) * self.scale(4, 25)
        return np.asarray(picture.clip(0, 255))

    def collage(self, side: int, most_shapes: float) -> Array:
        """Overlapping shapes of all sizes, with shading and grain, as in a photograph. Channels come last."""
        base, variety = self.colour(), self.between(0.25, 1)
        picture = np.full((side, side, 3), base, np.float32)
        for _ in range(int(self.scale(0.8, most_shapes))):
            size = self.scale(2, side / 1.5), self.scale(2, side / 1.5)
            self.blot(picture, self.rng.uniform(0, side, 2), size, (base + variety * (self.colour() - base)).tolist())
        if self.has(0.88):
            picture *= 1 + sum(self.field(grain, side) * self.scale(0.004, 0.16) for grain in (40, 9, 2.5))[..., None]  # type: ignore[index]
        if self.has(0.85):
            picture = cv2.GaussianBlur(picture, (0, 0), self.between(0.4, 1.1))
        if self.has(0.12):  # as sharp and rough as gravel
            picture += self.rng.uniform(-1, 1, (side, side, 3 if self.has(0.5) else 1)) * self.scale(8, 60)
        return np.asarray(picture.clip(0, 255))


def look(field: Array, where: Array, *, nearest: bool = False) -> Array:
    """The field's values at these places."""
    how = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    return np.asarray(cv2.remap(field, where, None, how, borderMode=cv2.BORDER_REFLECT))


def channels_first(picture: Array) -> Array:
    return np.array(cv2.split(picture), np.float32)


def blurred(plane: Array, sigma: float) -> Array:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma))
