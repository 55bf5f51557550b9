"""ASILK's memory and launches. See docs/asilk.md."""

import math

import numpy as np

from clbgs.declarations import asilk
from clbgs.declarations.algorithm import Restart
from clbgs.declarations.asilk import CUES, RESULTS, Channel, Field, Light, Step
from clbgs.declarations.design import Design, Launch, Output, Program
from clbgs.declarations.formats import FrameFormat
from clbgs.declarations.layers import CELL, VALUE_UNITS, Activity
from clbgs.declarations.planes import Grid, Memory, Plane, Table
from clbgs.declarations.pose import MARGIN, Pose, SceneLayout, canvas_for
from clbgs.stages.network import BLOCK, Network, input_table
from clbgs.stages.registration import registration

_LARGEST_WORKING_AREA = 160_000  # model files depend on it

SCENE_LAYOUT = SceneLayout(
    Field.BACKGROUND.value,
    Field.PREVIOUS.value,
    Field.SEEN.value,
    Field.BELIEF.value,
    asilk.SHARE_UNITS // 2,
    Channel.LUMA.value,
    Channel.VALID.value,
    asilk.LEVEL_UNITS,
)
_SHARED = ("SLOTS", "CUES", "LEVEL_UNITS", "SHARE_UNITS", "AGE_UNITS", "SCORE_UNITS", "ODDS_OFFSET")
_DEFINES = {**{name: getattr(asilk, name) for name in _SHARED}, "CELL": CELL, "BLOCK": BLOCK, "MARGIN": MARGIN}
_DEFINES["VALUE_UNITS"] = VALUE_UNITS


def working_scale(frame: Grid, downscale: int) -> int:
    return downscale or int(2 ** max(0, math.ceil(math.log2(math.prod(frame) / _LARGEST_WORKING_AREA) / 2)))


def _program(files: str, **defines: int) -> Program:
    common = ("common/numbers.cl", "common/crew.cl", "common/canvas.cl")
    sources = (*common, *(f"algorithms/asilk/{name}.cl" for name in files.split()))
    return Program(sources, Step, _DEFINES | defines, (Field, Channel, Light, Restart, Pose, Activity))


def _memory(frames: FrameFormat, scale: int) -> dict[str, Memory]:
    working = frames.size.reduced(scale)
    canvas = canvas_for(working)
    scene, picture = ((canvas.height, int(fields), canvas.width) for fields in (Field.FIELDS, Channel.PICTURE_FIELDS))
    declared: tuple[Memory, ...] = (
        Table("scene", np.int16, scene),
        Table("spare", np.int16, scene),
        Table("picture", np.int16, picture),
        Table("aligned", np.int16, picture),
        Table("light", np.float32, (int(Light.LIGHT_VALUES),)),
        Table("restarts", np.int32, (len(Restart),)),
        Table("scores", np.int16, canvas),
        Table("contrasts", np.int16, canvas),
        Table("dimmed", np.int16, canvas),
        Table("evidence", np.uint8, canvas),
        Table("cells", np.uint8, canvas.reduced(CELL)),
        input_table("cues", canvas, CUES),
        Table("odds", np.float32, (RESULTS, *canvas)),
        Table("motion", np.uint8, working.reduced(CELL)),
        Plane("backdrop", np.int16, frames.size if scale > 1 else Grid(1, 1), depth=frames.channels),
        Plane("image", np.float32, frames.size),
    )
    return {memory.name: memory for memory in declared}


def asilk_design(frames: FrameFormat, scale: int, judge: Network | None) -> Design:
    """Without a judge, as in training, the host puts the odds in place between "observe" and "learn"."""
    working, memory = frames.size.reduced(scale), _memory(frames, scale)
    canvas = canvas_for(working)
    table = {name: value for name, value in memory.items() if isinstance(value, Table)}
    stage = registration(table["scene"], table["picture"], working, SCENE_LAYOUT)
    memory["pose"] = stage.planes[0]
    pixels = _program("scene light align score cues learn")
    edges = _program("scene reduce output", SCALE=scale)
    area = {"width": canvas.width, "height": canvas.height}
    span = {"span_x": working.width, "span_y": working.height}

    def named(names: str) -> dict[str, Memory]:
        return {name: memory[name] for name in names.split()}

    current = "picture aligned spare pose light"
    reduce = Launch(edges, "reduce_frame", working, writes=named("picture"), values=area, video=True)
    survey = Launch(
        pixels,
        "survey_light",
        Grid(1, 1),
        reads=named("scene picture"),
        writes=named("pose light restarts"),
        values=area | span,
        in_groups=True,
        crew=128,
    )
    score = Launch(
        pixels,
        "score_pixels",
        canvas,
        reads=named("picture pose light"),
        writes=named("scene aligned spare scores evidence"),
        values=span,
    )
    choose = Launch(
        pixels, "choose_cells", canvas.reduced(CELL), reads=named("evidence"), writes=named("cells"), values=span
    )
    cues = Launch(
        pixels, "gather_cues", canvas, reads=named(f"scene {current} cells"), writes=named("cues contrasts dimmed")
    )
    mask = Launch(
        edges,
        "write_mask",
        frames.size,
        reads=named(f"scene {current} cells odds contrasts dimmed"),
        writes=named("backdrop"),
        values=area,
        video=True,
    )
    learn = Launch(
        pixels, "learn_pixels", canvas, reads=named(f"{current} cells odds"), writes=named("scene"), deferred=True
    )
    draw = Launch(edges, "draw_background", frames.size, reads=named("scene pose backdrop"), values=area, video=True)
    draw_scores = Launch(
        edges, "draw_scores", frames.size, reads=named("scores pose"), writes=named("image"), values=area
    )
    mark = Launch(
        edges,
        "mark_motion",
        working.reduced(CELL),
        reads=named(f"scene {current} cells odds"),
        writes=named("motion"),
        values=area,
    )
    backdrop, image = memory["backdrop"], memory["image"]
    assert isinstance(backdrop, Plane) and isinstance(image, Plane)
    design = Design(
        {
            "reduce": (reduce,),
            "observe": (survey, score, choose, cues),
            "judge": judge.launches(table["cues"], table["cells"], table["odds"]) if judge else (),
            "write mask": (mask,),
            "learn": (learn,),
            "draw": (draw,),
            "draw scores": (draw_scores,),
            "mark motion": (mark,),
        },
        (table["scene"], table["light"], table["restarts"], table["scores"], backdrop),
        {
            "background": Output(routine="draw"),
            "scores": Output(image, "draw scores"),
            "motion": Output(table["motion"], "mark motion"),
            **{name: Output(table[name]) for name in ("restarts", "cues", "cells", "odds")},
        },
        motion_cell=CELL * scale,
        lower_to_fit="the frame size, or raise downscale",
        # A quiet pixel's picture is written and read, half of its scene is read, and a quarter is learned.
        quiet_traffic=(4 * Channel.PICTURE_FIELDS + 2 * Field.FIELDS) // scale**2 + frames.channels * (scale > 1),
    )
    return design.with_stage(stage)
