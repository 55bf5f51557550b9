"""Runs episodes through the product's own kernels, and gives what its judge is asked in them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clbgs.algorithms.judged.design import asilk_design
from clbgs.declarations.algorithm import Turn
from clbgs.declarations.asilk import CAUTION, CUES, JUDGE, ODDS_OFFSET, RESULTS, Light, Step
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, Activity
from clbgs.declarations.planes import Table
from clbgs.declarations.pose import MARGIN, Pose, canvas_for, homography
from clbgs.engine.model import Job, Model
from clbgs.evaluation.datasets import UNKNOWN
from clbgs.opencl.runtime import Runtime
from clbgs.opencl.transfers import open_link
from clbgs.stages.network import Network, by_pixel
from clbgs.stages.registration import Following
from clbgs.support.arrays import Array
from clbgs.training.drawing import SIDE, Chance, cv2
from clbgs.training.episodes import Episode
from clbgs.training.library import Library

_FRAMES = FrameFormat(SIDE, SIDE, 3, np.dtype(np.uint8))
_CANVAS = canvas_for(_FRAMES.size)
_YOUNG_FRAMES = 60  # later frames are run, but ever fewer are trained on
_INNER = slice(MARGIN, MARGIN + SIDE)
_INNER_CELLS = slice(MARGIN // CELL, (MARGIN + SIDE) // CELL)


Bounds = tuple[Array | float, Array | float]


class Question(NamedTuple):
    """All for the SIDE x SIDE pixels within the canvas's margin."""

    cues: Array  # rows x columns x cues, in VALUE_UNITS
    active: Array  # for each cell
    labels: Array


class Rehearsals:
    """Each episode is steered to its end by the judge of its start, which so meets what its mistakes cause.

    The judge in training would not do: it learns each running episode by heart, so its mistakes never last.
    """

    def __init__(self, runtime: Runtime, library: Library, weights: Mapping[str, Array]) -> None:
        self._runtime, self._library, self._link = runtime, library, open_link(runtime)
        self.steer_by(weights)

    def steer_by(self, weights: Mapping[str, Array]) -> None:
        self._design = asilk_design(_FRAMES, 1, Network(JUDGE, CUES, RESULTS, weights))

    def questions(self, chance: Chance) -> Iterator[Question]:
        """From one episode after another."""
        rumours = _rumours(chance)
        while True:
            yield from self._questions_of(Episode(chance, self._library), chance, rumours)

    def _questions_of(self, episode: Episode, chance: Chance, rumours: Iterator[Bounds | None]) -> Iterator[Question]:
        model = Model(self._runtime, self._design, _FRAMES, None, {})
        tables = {memory.name: memory for memory in model.design.memory() if isinstance(memory, Table)}
        step = Step(
            pace=chance.maybe(0.15, 0.3, 5) or 1,
            first_age=chance.scale(40, 1000) if chance.has(0.45 if episode.is_drill else 0.06) else 1,
            hold=int(chance.maybe(0.15 * episode.is_drill, 3, 20)) or 2000,
            caution=chance.between(0, CAUTION),
            fineness=episode.fineness,
        )
        frozen_from = (
            1 + chance.index(episode.length) * (step.first_age == 1)
            if chance.has(0.05 if step.first_age == 1 else 0.15)
            else episode.length
        )
        follows = chance.has(0.9)
        for time, (frame, labels) in enumerate(episode):
            learns = time < frozen_from
            steps = step._replace(learns=learns), Following(follows, learns)
            model.run([Turn(steps, ("reduce", "register", "observe", "judge"))], Job(self._link.send(frame)))
            if model.read(tables["light"])[Light.RESTARTS] or time > frozen_from + 40:
                return
            active = model.read(tables["cells"])[_INNER_CELLS, _INNER_CELLS] == Activity.ACTIVE
            if active.any() and chance.has(_YOUNG_FRAMES / (time + 1)):
                cues = by_pixel(model.read(tables["cues"])[_INNER])[:, _INNER]
                yield Question(cues, active, _on_the_canvas(labels, model.read(tables["pose"])[0]))
            if learns and (bounds := next(rumours)):
                odds = model.read(tables["odds"])
                told = np.clip(odds[0, _INNER, _INNER] - ODDS_OFFSET, *bounds) + ODDS_OFFSET
                np.copyto(odds[0, _INNER, _INNER], told, where=active.repeat(CELL, 0).repeat(CELL, 1))
                model.write(tables["odds"], odds)
            if learns:
                model.run([Turn(steps, ("learn",))], Job())


def _on_the_canvas(labels: Array, pose: Array) -> Array:
    if not pose[Pose.IS_WARPED]:
        return labels
    inset = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]])
    motion = np.linalg.inv(inset) @ homography(pose, Pose.MOTION, _CANVAS) @ inset
    how = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(labels, motion, (SIDE, SIDE), flags=how, borderValue=UNKNOWN))


def _rumours(chance: Chance) -> Iterator[Bounds | None]:
    """Bounds on the odds, which now and then plant a false patch or hide an object.

    The last verdict is a strong cue. Without these the judge learns to repeat it, and a mistake never ends.
    """
    while True:
        yield from [None] * int(chance.scale(4, 160))
        patch = chance.scale(5, 40) * (chance.field(chance.scale(10, 120), SIDE) - chance.between(-0.5, 1.2))
        if chance.has(0.75):
            yield from [(patch.clip(None, chance.between(0.5, 6)), np.inf)] * int(chance.scale(1, 40))
        else:
            yield from [(-np.inf, -patch)] * int(chance.scale(1, 4))
