"""What a picture shows against the scene: scores, the cells to judge, and the judge's cues."""

import numpy as np

from clbgs.declarations.asilk import AGE_UNITS, LEVEL_UNITS, SHARE_UNITS, SLOTS, Channel, Field, Light, Step
from clbgs.declarations.layers import CELL
from clbgs.declarations.planes import Grid
from clbgs.declarations.pose import MARGIN, Pose
from clbgs.reference.asilk.colours import PEDESTAL, distance, neighbourhood, shade_in, shifted
from clbgs.support.arrays import Array

USUAL, PATIENCE = 2.5, 100


class Sight:
    """A picture beside a scene that is in the same view and light."""

    def __init__(self, scene: Array, picture: Array) -> None:
        self.scene, self.picture = scene, picture
        self.valid = picture[Channel.VALID] != 0
        self.scored = self.valid & (scene[Field.SEEN] != 0)
        self.shade, self.spread = shade_in(picture, Channel.LUMA), np.maximum(self.level(Field.SPREAD), 0.7)
        self.vectors = np.array([shade_in(scene, Field.SLOT + 3 * slot) for slot in range(SLOTS)])
        self.weights = scene[Field.WEIGHT : Field.WEIGHT + SLOTS] / SHARE_UNITS
        self.gaps = np.array([distance(self.shade, vector) for vector in self.vectors])
        self.trust = np.minimum(12 * self.weights, 1)
        self.trusted_gaps = np.where(self.trust > 0.3, self.gaps, np.inf)

    def level(self, field: int) -> Array:
        return np.asarray(self.scene[field] / LEVEL_UNITS)

    def distance_to(self, field: int) -> Array:
        return distance(self.shade, shade_in(self.scene, field))

    def likeness(self, gaps: Array) -> Array:
        return np.asarray((1 + gaps**2 / (32 * self.spread**2)) ** -4)

    def surprise(self, to_slot: Array) -> Array:
        return np.asarray(np.maximum(to_slot, self.distance_to(Field.BACKGROUND) / 2) / self.spread.clip(1, 5))

    def scores_and_evidence(self, step: Step, light: Array) -> tuple[Array, Array]:
        scored = self.scored & (not light[Light.IS_SUSPENDED])
        nearest = np.minimum(self.trusted_gaps.min(0), self.distance_to(Field.BACKGROUND))
        believed = (self.scene[Field.BELIEF] > SHARE_UNITS / 2) & (self.scene[Field.UNFOUNDED] < PATIENCE)
        evidence = np.minimum(4 * np.maximum(self.surprise(nearest) * step.keenness - USUAL, 0) + 2 * believed, 31)
        return -np.minimum((nearest / (2 * self.spread)) ** 2, 127) * scored, np.rint(evidence) * scored

    def is_dimmed_copy(self) -> Array:
        background = shade_in(self.scene, Field.BACKGROUND)
        ratio, tolerance = (self.shade[0] + 1) / (np.abs(background[0]) + 1), 1.5 * self.spread + 0.02 * self.shade[0]
        fits = np.abs(neighbourhood(self.shade[0]) - ratio * neighbourhood(background[0])) < tolerance
        blocks = [fits.reshape(3, 3, *ratio.shape)[x : x + 2, y : y + 2].all((0, 1)) for x in (0, 1) for y in (0, 1)]
        return np.asarray(np.any(blocks, 0) & (np.hypot(*(self.shade[1:] - ratio * background[1:])) < tolerance))

    def _texture_agreement(self) -> Array:
        ways = ((1, -1), (1, 0), (1, 1), (0, 1))
        now, old = (
            np.array([shifted(luma, x, y) - shifted(luma, -x, -y) for x, y in ways])
            for luma in (self.shade[0], self.level(Field.BACKGROUND))
        )
        now *= [shifted(self.valid, x, y) & shifted(self.valid, -x, -y) for x, y in ways]
        lengths = np.linalg.norm(now, axis=0) * np.linalg.norm(old, axis=0)
        return np.asarray((now * old).sum(0) / (lengths + 2 * self.spread**2))

    def _outline(self, right: int, down: int, scale: float) -> tuple[Array, Array]:
        """Its presence and its ownership."""
        now, old, gaps, known = (
            (shifted(values, right, down), shifted(values, -right, -down))
            for values in (
                self.shade,
                shade_in(self.scene, Field.BACKGROUND),
                self.distance_to(Field.BACKGROUND),
                self.scored,
            )
        )

        def excess(first: Array, second: Array) -> Array:
            return np.asarray((first**2 - second**2) / (first**2 + second**2 + 8 * self.spread**2 + 2 * scale**2))

        presence = excess(*gaps) ** 4 * known[0] * known[1]
        return presence, presence * excess(distance(*now), distance(*old))

    def cues(self, step: Step, pose: Array, light: Array) -> Array:
        scene, (luma, *chromas), keen = self.scene, self.shade, step.keenness
        usual = np.where(self.scored, self.level(Field.BACKGROUND), luma)
        scale, noise = 2 + light[Light.CONTRAST] / 6, 2.5 * self.spread / keen
        blind, blind_noise = self.level(Field.BLIND_LUMA), (2 * self.level(Field.BLIND_DEVIATION) + 1) / keen
        ratio = (luma + 2 * PEDESTAL) / (np.abs(usual) + 2 * PEDESTAL)
        around = neighbourhood(self.level(Field.BACKGROUND))
        presences, ownerships = zip(self._outline(1, 0, scale), self._outline(0, 1, scale), strict=True)
        squashed = {
            2: (luma - usual) * keen / scale,
            **{
                3 + c: 3 * (chromas[c] - ratio.clip(0.4, 1.5) * self.level(Field.BACKGROUND + 1 + c)) * keen / scale
                for c in (0, 1)
            },
            6: np.minimum(self.distance_to(Field.BACKGROUND), 511) / noise,
            9: (luma - self.level(Field.PREVIOUS)) / noise,
            10: self.distance_to(Field.RECENT) / noise,
            11: 2 * self.spread / scale,
            12: 2 * self.level(Field.UNREST) / scale,
            16: (luma - luma.clip(around.min(0), around.max(0))) / noise,
            17: (luma - usual) * keen / (2 * self.level(Field.DEVIATION) + 1),
            18: _edges(self.shade, self.valid) / scale,
            19: _edges(shade_in(scene, Field.BACKGROUND), scene[Field.SEEN] != 0) / scale,
            24: 2 * (self.level(Field.RECENT) - usual) / blind_noise,
            25: (luma - blind) / blind_noise,
            26: 2 * (blind - usual) / blind_noise,
            27: 2 * self.level(Field.BLIND_DEVIATION) / scale,
            31: self.distance_to(Field.PREVIOUS) / noise,
        }
        where_scored = {
            **{number: _squash(value) for number, value in squashed.items()},
            5: 4 * (ratio - 1) / (ratio + 1),
            7: 2 - 2 * np.minimum((self.trust * self.likeness(self.gaps * keen)).sum(0), 1) ** 0.25,
            8: 2 * self._texture_agreement(),
            13: scene[Field.BELIEF] / SHARE_UNITS,
            14: scene[Field.HABIT] / SHARE_UNITS,
            28: 4 * ownerships[0],
            29: 4 * ownerships[1],
            30: 2 * sum(presences),
        }
        where_valid = {
            0: _squash((luma - light[Light.MEAN]) / light[Light.CONTRAST]),
            1: _squash((usual - light[Light.MEAN]) / light[Light.CONTRAST]),
            15: 20 / (scene[Field.SEEN] / AGE_UNITS + 10),
            20: (np.maximum(luma, usual) > 245) - 0.5,
            21: 3 * light[Light.TUMULT],
            22: float(pose[Pose.UNREST_LEFT] > 0) - (not step.learns),
            23: min(step.fineness, 3) / 2,
        }
        cues = {number: value * self.scored for number, value in where_scored.items()}
        cues |= {number: value * self.valid for number, value in where_valid.items()}
        return np.array([cues[number] for number in range(len(cues))])


def active_cells(evidence: Array, working: Grid) -> Array:
    has_enough = evidence.reshape(len(evidence) // CELL, CELL, -1, CELL).sum((1, 3)) >= 28
    inside = tuple(slice(MARGIN // CELL, MARGIN // CELL + length) for length in working.reduced(CELL))
    active = has_enough.copy()
    active[inside] = neighbourhood(np.pad(has_enough, 1))[:, 1:-1, 1:-1].any(0)[inside]
    return np.asarray(active)


def _squash(value: Array) -> Array:
    return np.asarray(value / (1 + 0.3 * np.abs(value)))


def _edges(shade: Array, known: Array) -> Array:
    return np.asarray(
        np.max([distance(shade, shifted(shade, *way)) * shifted(known, *way) for way in ((1, 0), (0, 1))], 0)
    )
