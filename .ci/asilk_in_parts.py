"""ASILK is too slow for Oclgrind as a whole. So its judge and its tracker run apart, on the least that they can."""

import os

import numpy as np

from clbgs.algorithms.judged.algorithm import Asilk
from clbgs.algorithms.judged.design import SCENE_LAYOUT
from clbgs.algorithms.judged.weights import shipped_judge
from clbgs.declarations.algorithm import Turn
from clbgs.declarations.asilk import CUES, ODDS_OFFSET, RESULTS, Channel, Field
from clbgs.declarations.design import Design
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, Activity
from clbgs.declarations.planes import Grid, Table
from clbgs.declarations.pose import Pose, canvas_for
from clbgs.engine.model import Job, Model
from clbgs.opencl.runtime import Runtime
from clbgs.stages.network import input_table
from clbgs.stages.registration import Following, registration

rng = np.random.default_rng(0)


class UnjudgedAsilk(Asilk):
    def judge(self):
        return None


def model_of(runtime, design, grid):
    return Model(runtime, design, FrameFormat(*grid, 1, np.dtype(np.uint8)), None, {})


def garble(model, memory):
    """As a damaged file might: with any bits, and many that are no number."""
    values = np.frombuffer(rng.bytes(np.prod(memory.shape) * np.dtype(memory.dtype).itemsize), memory.dtype)
    if memory.dtype == np.float32:
        values = np.where(rng.random(values.shape) < 0.1, rng.choice([np.nan, np.inf], values.shape), values)
    model.write(memory, values.reshape(memory.shape))


def feed(kind, settings, queue, frames):
    """A first frame, a still one, one that carries the scene, and one for a damaged model."""

    class Unjudged(kind):
        ALGORITHM = UnjudgedAsilk

    subtractor = Unjudged(**settings, device=queue)
    frames = frames[:, :9, : 13 if Runtime(queue).tuning.lanes == 1 else 37].copy()
    frames[1:, :, 9:] //= 3  # so that cells are active
    some = np.indices(subtractor.apply(frames[0]).shape).sum(axis=0) % 7 > 0
    model = subtractor._engine.model
    memory = {memory.name: memory for memory in model.design.memory()}
    model.write(memory["odds"], rng.normal(ODDS_OFFSET, 2, memory["odds"].shape))
    subtractor.detect(frames[2])
    if frames.dtype != np.uint8:  # only reading and writing differ
        return
    pose = np.zeros(memory["pose"].shape)
    pose[1, Pose.MOTION : Pose.MOTION + 6], pose[1, Pose.UNREST_LEFT] = (0, 0.1, 6.3, -0.1, 0, -0.4), 9
    model.write(memory["pose"], pose)
    subtractor.setROI(some)
    subtractor.apply(frames[3], knownForegroundMask=~some[::-1])
    subtractor.getBackgroundImage()
    for plane in model.design.planes:
        garble(model, plane)
    subtractor.getBackgroundImage()
    subtractor.getScoreImage()
    subtractor.apply(frames[4], learningRate=0)


def exercise_judge(runtime):
    grid = Grid(16, 16)
    cells, odds = Table("cells", np.uint8, grid.reduced(CELL)), Table("odds", np.float32, (RESULTS, *grid))
    launches = shipped_judge().launches(input_table("cues", grid, CUES), cells, odds)
    model = model_of(runtime, Design({"judge": launches}), grid)
    model.write(cells, np.array([[Activity.QUIET, Activity.STALE], [Activity.QUIET, Activity.ACTIVE]]))
    model.run([Turn((), ("judge",))], Job())


def exercise_tracker(runtime):
    # Ten patches are just enough to tell of a camera. The check for uninitialised reads has time for only one.
    is_brief = "OCLGRIND_UNINITIALIZED" in os.environ
    size = Grid(24, 24) if is_brief else Grid(44, 74)
    height, width = canvas_for(size)
    scene = Table("scene", np.int16, (height, int(Field.FIELDS), width))
    picture = Table("picture", np.int16, (height, int(Channel.PICTURE_FIELDS), width))
    design = registration(scene, picture, size, SCENE_LAYOUT)
    model, turn = model_of(runtime, design, size), Turn((Following(True, True),), ("register",))
    y, _, x = np.ogrid[:height, :1, :width]
    old, new = (4000 + 1500 * (np.sin((x - shift) / 3) + np.sin(y / 3)) for shift in (0, 0.8))
    new[37:, :, 65:] = 0  # the last patch must be searched for
    model.write(scene, np.where(np.arange(Field.FIELDS)[:, None] == Field.BELIEF, 0, old))
    model.write(picture, np.where(np.arange(Channel.PICTURE_FIELDS)[:, None] == Channel.VALID, 1, new))
    model.run([turn], Job())
    assert is_brief or model.read(design.planes[0])[0, Pose.HAS_MOVED], "The camera should have been followed"
    garble(model, design.planes[0])
    model.run([turn], Job())
