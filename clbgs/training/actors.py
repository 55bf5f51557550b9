"""Objects that come, and may stop and go on."""

import numpy as np

from clbgs.evaluation.datasets import FOREGROUND, UNKNOWN
from clbgs.support.arrays import Array
from clbgs.training.drawing import SIDE, Chance, channels_first, cv2
from clbgs.training.library import Library
from clbgs.training.traces import Shadow, Trail

_SPRITE = 80
_LARGE = 0.9  # such an actor is not in the first frame, or most of it could never be told from the scene


def _figure(chance: Chance, library: Library) -> list[Array]:
    """A body with limbs that swing, as colour and opacity in each of its poses."""
    skin, middle = library.texture(chance, _SPRITE, 25, 0.5), _SPRITE / 2
    body = np.zeros((_SPRITE, _SPRITE), np.float32)
    for part in range(1 + chance.index(3) * chance.has(0.75)):
        size = chance.between(10, 52), chance.between(16, 52)
        chance.blot(body, middle + chance.normal(8 * (part > 0)).clip(-12, 12), size, [1])
    limbs = [
        (
            middle + chance.normal(6),
            chance.between(0, 7),
            chance.between(14, 30),
            2 + chance.index(7),
            chance.between(0, 7),
        )
        for _ in range(chance.index(5) * chance.has(0.6))
    ]
    poses = []
    for pose in range(8 if limbs else 1):
        opacity = body.copy()
        for joint, rest, length, girth, phase in limbs:
            angle = rest + 0.4 * np.sin(phase + pose * np.pi / 8)
            end = joint + length * np.array([np.cos(angle), np.sin(angle)])
            cv2.line(opacity, joint.astype(int).tolist(), end.astype(int).tolist(), 1, girth)
        poses.append(np.dstack([skin, opacity]))
    return poses


class Actor:
    """`tiny` makes one of a pixel or a few, as a small object is in a reduced picture.

    An `abrupt` one is put down or taken away between two frames, which leaves only its looks to tell it from a ghost.
    An `escorted` one is kept in view by a moving camera.
    """

    def __init__(
        self,
        chance: Chance,
        library: Library,
        length: int,
        *,
        tiny: bool,
        may_stop: bool,
        abrupt: bool,
        escorted: bool,
        trails: bool,
    ) -> None:
        poses = library.poses(chance, _SPRITE) if library.reels and chance.has(0.4) else _figure(chance, library)
        self.scale = (
            chance.scale(0.012, 0.07)
            if tiny
            else chance.scale(0.07, 0.3)
            if chance.has(0.4)
            else chance.scale(0.25, 1.5)
        )
        if not tiny and chance.has(0.05):
            self.scale = chance.scale(1.5, 6)
        if abrupt and not tiny:
            self.scale = chance.scale(1.5, 6) if chance.has(0.22) else chance.scale(0.15, 1)
        plainness = 1.0 if chance.has(0.55 if abrupt else 0.2) else chance.between(0.6, 1) * chance.has(0.25)
        tone, order, light = chance.paint(), chance.rng.permutation(3), chance.scale(0.5, 1.5)
        self._reduction = min(1.0, 2 * self.scale)
        self._poses = []
        for pose in poses:
            paint = (pose[..., order] * light).clip(0, 255)
            sprite = np.dstack([(paint + plainness * (tone - paint)) * pose[..., 3:], pose[..., 3]]).astype(np.float32)
            self._poses.append(
                cv2.resize(sprite, (max(2, round(_SPRITE * self._reduction)),) * 2, interpolation=cv2.INTER_AREA)
            )
        self._tiny, self._camouflage = (
            tiny,
            chance.between(0.4, 0.85) * chance.has(0.2) * (not tiny and self.scale < 1.2),
        )
        self._velocity = chance.direction() * chance.scale(0.15, 7) * max(self.scale, 0.3) ** 0.5
        self._spot = chance.rng.uniform(8, SIDE - 8, 2)
        self._arrives = 0 if chance.has(0.32) else chance.index(length)
        if self._arrives == 0 and chance.has(0.4):  # the slower, the more of it is learned as background
            self._velocity = chance.direction() * chance.scale(0.12, 0.8)
        self._escorted = escorted and self.scale < _LARGE
        if self._escorted:
            self._arrives, self._velocity = 0, chance.normal(0.3)
        if self.scale > _LARGE:
            self._arrives = int(length * chance.between(0.25, 1)) + 1
            least_speed = (0.8 * SIDE + 35 * self.scale) / self._arrives
            self._velocity *= max(1, least_speed / np.hypot(*self._velocity))
        self._leaves = self._arrives + int(chance.maybe(0.5 * may_stop, 3, 1.3 * length))
        self._pops_in = self._arrives > 0 and chance.has(0.15)
        self._vanishes = self._leaves > self._arrives and chance.has(0.25)
        self._fidget, self._stride = chance.maybe(0.4, 0.01, 0.3), chance.scale(0.3, 1.5)
        self._angle, self._sway, self._growth = (
            chance.normal(12, 1)[0],
            chance.maybe(0.4, 1, 8),
            chance.normal(0.003, 1)[0] * chance.has(0.4),
        )
        self._shadow = Shadow(chance, self.scale) if chance.has(0.5) and not tiny else None
        self._trail = Trail(chance) if trails and self.scale < 0.7 and not (abrupt or tiny) else None
        if self._trail and not self._escorted:
            self._velocity = chance.direction() * chance.scale(0.8, 4) * np.array([1, 0.4])
        self._is_only_shadow = self.scale > 0.25 and bool(self._shadow) and chance.has(0.2)
        self._first_seen: Array | None = None
        if abrupt:
            self._arrives = 0 if chance.has(0.52) and self.scale < _LARGE else 1 + chance.index(length)
            self._leaves = self._arrives + int(chance.scale(1, 1.5 * length)) - 1
            self._pops_in, self._vanishes = True, chance.has(0.75)
            self._fidget *= chance.has(0.3)
            self._angle *= chance.has(0.3)
            self._is_only_shadow = bool(self._shadow) and chance.has(0.4)
            self._shadow = self._shadow if self._is_only_shadow or chance.has(0.3) else None

    def draw(self, time: int, to_frame: Array, picture: Array, labels: Array) -> None:
        """`to_frame` takes the first frame's pixels to this one's."""
        if (self._pops_in and time < self._arrives) or (self._vanishes and time > self._leaves):
            return
        travel = min(time - self._arrives, 0) + max(time - self._leaves, 0)
        centre, scale = (
            self._spot + self._velocity * travel,
            self.scale * float(np.exp(np.clip(self._growth * travel, -0.5, 0.5))),
        )
        if self._escorted:
            centre = np.linalg.solve(to_frame, [*centre, 1])[:2]
        if self._trail:
            self._trail.draw(centre, scale * _SPRITE, to_frame, picture)
        if np.abs(to_frame[:2] @ [*centre, 1] - SIDE / 2).max() > SIDE / 2 + (110 if self._shadow else 60) * scale + 2:
            return
        if self._first_seen is None:
            self._first_seen = centre if time == 0 else centre + np.inf
        effort = self._stride * travel + self._fidget * np.sin(time / 4)
        turn = int(abs(effort)) % (2 * len(self._poses))
        sprite = self._poses[min(turn, 2 * len(self._poses) - 1 - turn)]
        middle = (len(sprite) - 1) / 2
        placing = cv2.getRotationMatrix2D(
            (middle, middle), float(self._angle + self._sway * np.sin(effort)), scale * _SPRITE / len(sprite)
        )
        placing[:, 2] += centre - middle
        # Nothing tells an object from the scene until it has moved.
        is_known = np.abs(centre - self._first_seen).max() > 2
        if self._shadow:
            casting = to_frame @ self._shadow.flattening(centre) @ np.vstack([placing, [0, 0, 1]])
            self._shadow.draw(sprite[..., 3], casting, picture, labels if is_known else None, self._is_only_shadow)
        if self._is_only_shadow:
            return
        drawn = channels_first(cv2.warpAffine(sprite, to_frame[:2] @ np.vstack([placing, [0, 0, 1]]), (SIDE, SIDE)))
        paint, opacity = drawn[:3], drawn[3]
        if self._camouflage:
            ground = np.tensordot(picture, opacity, 2) / (opacity.sum() + 1e-3)
            paint += self._camouflage * (opacity * ground[:, None, None] - paint)
        picture *= 1 - opacity
        picture += paint
        edge = max(0.12, 0.5 * float(opacity.max())) if self._tiny else 0.5
        labels[(opacity > 0.5 * edge) & (labels != FOREGROUND)] = UNKNOWN
        labels[opacity > edge] = FOREGROUND if is_known else UNKNOWN
