"""Finds the homography from a remembered scene to each new picture."""

import math
from typing import NamedTuple

import numpy as np

from clbgs.declarations.design import Design, Launch, Output, Program
from clbgs.declarations.planes import Grid, Table
from clbgs.declarations.pose import MARGIN, PATCH, Pose, SceneLayout, Track

_MOST_PATCHES = 144
_LEAST_SPACING = 10
_RIM = 4  # pixels at a picture's edge, often black, that move with the camera and not with the scene
_SOURCES = (
    *("common/numbers.cl", "common/crew.cl", "common/canvas.cl"),
    *("stages/registration_track.cl", "stages/registration_fit.cl"),
)
_CREW = 64


class Following(NamedTuple):
    """The stage's step."""

    follows: int  # 0 only measures
    keeps: int  # 0 leaves no trace of this frame


def patch_grid(picture: Grid) -> Grid:
    """Rows and columns of patches: none in a picture too small for one."""
    room = [length - 2 * _RIM - PATCH for length in picture]
    if min(room) < 0:
        return Grid(0, 0)
    spacing = max(_LEAST_SPACING, math.sqrt(math.prod(room) / _MOST_PATCHES), max(room) / _MOST_PATCHES)
    return Grid(*(max(1, int(length / spacing)) for length in room))


def registration(scene: Table, picture: Table, size: Grid, layout: SceneLayout) -> Design:
    """`scene` and `picture` are canvases, on which a picture of `size` lies within the margin.

    The routine "register" fills the first row of the plane "pose". The second row is what the next frame starts from.
    """
    patches, (height, fields, width) = patch_grid(size), scene.shape
    defines = {name.upper(): value for name, value in layout._asdict().items()}
    defines |= {"SCENE_FIELDS": fields, "PICTURE_FIELDS": picture.shape[1], "NO_LANDMARK": -2}
    defines |= {"PATCH": PATCH, "MOST_PATCHES": _MOST_PATCHES, "FAR": MARGIN - 2}
    program = Program(_SOURCES, Following, defines, (Pose, Track))
    pose = Table("pose", np.float32, (2, Pose.POSE_VALUES))
    tracks = Table("tracks", np.float32, (_MOST_PATCHES, Track.TRACK_VALUES))
    span = {"span_x": size.width - 2 * _RIM, "span_y": size.height - 2 * _RIM}
    track = Launch(
        program,
        "track_patches",
        Grid(max(1, patches.height), max(1, patches.width)),
        reads={"scene": scene, "picture": picture, "pose": pose},
        writes={"tracks": tracks},
        values={"width": width, "height": height, "left": MARGIN + _RIM, "top": MARGIN + _RIM, **span},
        in_groups=True,
        crew=_CREW,
    )
    fit = Launch(
        program,
        "fit_motion",
        Grid(1, 1),
        reads={"tracks": tracks},
        writes={"pose": pose},
        values={"patches": math.prod(patches), "span_x": size.width, "span_y": size.height},
        in_groups=True,
        crew=_CREW,
    )
    # A program declares all its kernels, so a picture without patches keeps the launch in a routine that never runs.
    routines = {"register": (track, fit)} if patches.height else {"register": (fit,), "track": (track,)}
    return Design(routines, (pose,), {"pose": Output(pose)})
