"""Runs episodes through the product's own kernels, stopping where the judge would speak."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clbgs.algorithms.judged.design import asilk_design
from clbgs.declarations.algorithm import Turn
from clbgs.declarations.asilk import CAUTION, ODDS_OFFSET, Light, Step
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, Activity
from clbgs.declarations.planes import Table
from clbgs.declarations.pose import MARGIN, Pose, canvas_for, homography
from clbgs.engine.model import Job, Model
from clbgs.evaluation.datasets import UNKNOWN
from clbgs.opencl.runtime import Runtime
from clbgs.opencl.transfers import open_link
from clbgs.stages.network import by_pixel
from clbgs.stages.registration import Following
from clbgs.support.arrays import Array
from clbgs.training.drawing import SIDE, Chance, cv2
from clbgs.training.episodes import Episode
from clbgs.training.library import Library
from clbgs.training.traces import LONE_SHADOW

_FRAMES = FrameFormat(SIDE, SIDE, 3, np.dtype(np.uint8))
_CANVAS = canvas_for(_FRAMES.size)
_DESIGN = asilk_design(_FRAMES, 1, None)
_TABLES = {memory.name: memory for memory in _DESIGN.memory() if isinstance(memory, Table)}
_INNER = slice(MARGIN, MARGIN + SIDE)
_INNER_CELLS = slice(MARGIN // CELL, (MARGIN + SIDE) // CELL)
_GHOSTS_ODDS = 5.0


class Question(NamedTuple):
    """All for the SIDE x SIDE pixels within the canvas's margin."""

    cues: Array  # rows x columns x cues, in VALUE_UNITS
    active: Array  # for each cell
    labels: Array


class _Rumour(NamedTuple):
    low: Array | float = -np.inf
    high: Array | float = np.inf
    credulity: float = 0

    def distort(self, odds: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(odds + self.credulity, self.low), self.high))


class Rehearsal:
    """One episode after another. Each `ask` is followed by a `tell`, so the judge meets what its mistakes cause.

    It must be the judge in training that tells. Steered by an older one, it learns to trust the last verdict too much.
    """

    def __init__(self, runtime: Runtime, library: Library, chance: Chance) -> None:
        self._model, self._link = Model(runtime, _DESIGN, _FRAMES, None, {}), open_link(runtime)
        self._library, self._chance = library, chance
        self._questions, self._rumours = self._all_questions(), _rumours(chance)
        self._steps: tuple[Step, Following] = Step(), Following(True, True)
        self._ghosts: Array | bool = False  # where one is believed, whatever the judge says

    def ask(self) -> Question:
        return next(self._questions)

    def tell(self, odds: Array) -> None:
        """Takes the log odds of an object."""
        rumour = next(self._rumours)
        if self._steps[0].learns:
            told = np.zeros(_TABLES["odds"].shape, np.float32)
            told[0, _INNER, _INNER] = np.where(self._ghosts, _GHOSTS_ODDS, rumour.distort(odds)) + ODDS_OFFSET
            self._model.write(_TABLES["odds"], told)
            self._model.run([Turn(self._steps, ("learn",))], Job())
            self._model.catch_up()

    def _all_questions(self) -> Iterator[Question]:
        while True:
            for plane in _DESIGN.planes:
                self._model.write(plane, np.zeros(plane.shape, plane.dtype))
            yield from self._questions_of(Episode(self._chance, self._library))

    def _questions_of(self, episode: Episode) -> Iterator[Question]:
        chance, model = self._chance, self._model
        step = Step(
            pace=chance.maybe(0.15, 0.3, 5) or 1,
            first_age=chance.scale(40, 1000) if chance.has(0.55 if episode.is_drill else 0.12) else 1,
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
        # A ghost that the judge once takes for an object must not stay so.
        haunted_until = chance.maybe(0.3, 4, 60) * (step.first_age == 1)
        for time, (frame, labels) in enumerate(episode):
            if time == 0:
                first_frame, first_objects = frame, labels > LONE_SHADOW
            self._steps = step._replace(learns=time < frozen_from), Following(follows, time < frozen_from)
            model.run([Turn(self._steps, ("reduce", "register", "observe"))], Job(self._link.send(frame)))
            light, active = model.read(_TABLES["light"]), model.read(_TABLES["cells"]) == Activity.ACTIVE
            if light[Light.RESTARTS] or time > frozen_from + 40:
                return
            pose = model.read(_TABLES["pose"])[0]
            haunted_until *= not pose[Pose.IS_CARRIED]
            self._ghosts = 0 < time < haunted_until and first_objects & _has_changed(first_frame, frame)
            if not active[_INNER_CELLS, _INNER_CELLS].any():  # the judge would not be asked
                self.tell(np.full((SIDE, SIDE), -ODDS_OFFSET, np.float32))
                continue
            if pose[Pose.IS_WARPED]:
                inset = np.array([[1, 0, MARGIN], [0, 1, MARGIN], [0, 0, 1]])
                motion = np.linalg.inv(inset) @ homography(pose, Pose.MOTION, _CANVAS) @ inset
                labels = cv2.warpPerspective(
                    labels, motion, (SIDE, SIDE), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, borderValue=UNKNOWN
                )
            cues = by_pixel(model.read(_TABLES["cues"])[_INNER])[:, _INNER]
            yield Question(cues, active[_INNER_CELLS, _INNER_CELLS], labels)


def _has_changed(before: Array, after: Array) -> Array:
    return np.asarray(cv2.blur(cv2.absdiff(before, after).max(2), (5, 5)) > 8)


def _rumours(chance: Chance) -> Iterator[_Rumour]:
    """Now and then they plant a false patch, anywhere or where the judge is tempted, or hide an object.

    The last verdict is a strong cue. Without these the judge learns to repeat it, and a mistake never ends.
    """
    while True:
        yield from [_Rumour()] * int(chance.scale(2, 80))
        patch = chance.scale(5, 40) * (chance.field(chance.scale(10, 120), SIDE) - chance.between(-0.5, 1.2))
        if chance.has(0.2):
            yield from [_Rumour(credulity=chance.between(1.5, 4.5))] * int(chance.scale(2, 25))
        elif chance.has(0.7):
            yield from [_Rumour(low=patch.clip(None, chance.between(0.5, 6)))] * int(chance.scale(1, 40))
        else:
            yield from [_Rumour(high=-patch)] * int(chance.scale(1, 4))
