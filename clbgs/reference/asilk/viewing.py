"""From a frame to the working picture, and that and the scene into one view and one light."""

from typing import NamedTuple

import numpy as np

from clbgs.declarations.asilk import LEVEL_UNITS, SHARE_UNITS, Channel, Field, Light
from clbgs.declarations.planes import Grid
from clbgs.declarations.pose import MARGIN, Pose, canvas_for, homography
from clbgs.reference.asilk.colours import PEDESTAL, relit, shade_in, share_of_light, to_shade
from clbgs.reference.registration import moved
from clbgs.support.arrays import Array

_RIM = 3


def reduce_frame(levels: Array, judged: Array, scale: int) -> Array:
    """`levels` is channels x height x width."""
    working = Grid(*judged.shape).reduced(scale)
    spare = [(0, 0), *((0, -length % scale) for length in judged.shape)]
    squares = np.pad([*(levels.clip(0, 255) * judged), judged], spare).reshape(
        -1, working.height, scale, working.width, scale
    )
    *sums, count = squares.sum((2, 4), float)
    means = np.array(sums) / np.maximum(count, 1)
    picture = np.zeros((Channel.PICTURE_FIELDS, *canvas_for(working)))
    inner = picture[:, MARGIN : MARGIN + working.height, MARGIN : MARGIN + working.width]
    inner[:] = [*(to_shade(means) * LEVEL_UNITS), means[-1] * LEVEL_UNITS * (len(means) % 2 == 0), count > 0]
    return np.asarray(np.rint(picture))


class Landing(NamedTuple):
    """Places on a canvas, kept far enough from its rim for a cubic."""

    x: Array
    y: Array
    inside: Array

    @classmethod
    def of(cls, motion: Array, x: Array, y: Array, canvas: Grid) -> Landing:
        x, y = np.moveaxis(moved(motion, np.dstack(np.meshgrid(x, y))), 2, 0)
        inside = (x >= 2) & (x < canvas.width - 3) & (y >= 2) & (y < canvas.height - 3)
        return cls(x.clip(2, canvas.width - 3), y.clip(2, canvas.height - 3), inside)

    def tap(self, values: Array, right: int, down: int) -> Array:
        return np.asarray(values[..., self.y.astype(int) + down, self.x.astype(int) + right])

    def nearest(self, values: Array) -> Array:
        return np.asarray(values[..., np.ceil(self.y - 0.5).astype(int), np.ceil(self.x - 0.5).astype(int)])

    def corners(self, values: Array) -> Array:
        return np.array([self.tap(values, right, down) for down in (0, 1) for right in (0, 1)])

    def linear(self, values: Array) -> Array:
        right, down = self.x % 1, self.y % 1
        shares = [(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down]
        return np.asarray((self.corners(values) * shares).sum(0))

    def cubic(self, values: Array) -> Array:
        taps = range(-1, 3)
        return np.asarray(
            sum(_keys(self.x % 1 - i) * _keys(self.y % 1 - j) * self.tap(values, i, j) for i in taps for j in taps)
        )

    def is_surrounded(self, flags: Array) -> Array:
        return np.asarray(np.all([self.tap(flags, right, down) for right in (-1, 2) for down in (-1, 2)], 0))


def _keys(offset: Array) -> Array:
    """Keys's cubic convolution kernel, with a = -1/2."""
    t = np.abs(offset)
    return np.asarray(np.where(t <= 1, 1.5 * t**3 - 2.5 * t**2 + 1, -0.5 * t**3 + 2.5 * t**2 - 4 * t + 2))


def _whole_canvas(pose: Array, which: Pose, values: Array) -> Landing:
    canvas = Grid(*values.shape[1:])
    return Landing.of(homography(pose, which, canvas), np.arange(canvas.width), np.arange(canvas.height), canvas)


def _without_rim(canvas: Array) -> Array:
    canvas[:, :2] = canvas[:, -2:] = 0
    return canvas


def aligned_picture(picture: Array, pose: Array, working: Grid) -> Array:
    if not pose[Pose.IS_WARPED]:
        return picture
    landing = _whole_canvas(pose, Pose.MOTION, picture)
    valid = landing.is_surrounded(picture[Channel.VALID])
    for places, length in ((landing.y, working.height), (landing.x, working.width)):
        valid &= (places >= MARGIN + _RIM) & (places <= MARGIN + length - 1 - _RIM)
    valid[:, [0, -1]] = False
    luma, *chromas = np.rint(landing.cubic(picture[: Channel.ALPHA]))
    return _without_rim(
        np.array([np.maximum(luma, 0), *chromas, landing.tap(picture[Channel.ALPHA], 0, 0), valid]) * valid
    )


def current_scene(scene: Array, picture: Array, pose: Array, light: Array) -> Array:
    scene = scene * float(not light[Light.RESTARTS])
    if pose[Pose.IS_CARRIED]:
        landing, old = _whole_canvas(pose, Pose.CARRY, scene), scene
        scene = landing.nearest(old)
        np.copyto(
            scene[: Field.SLOT], np.rint(landing.cubic(old[: Field.SLOT])), where=landing.is_surrounded(old[Field.SEEN])
        )
        scene *= landing.inside
    if light[Light.IS_RELIT]:
        pedestal, before = PEDESTAL * LEVEL_UNITS, np.abs(scene[Field.BACKGROUND])
        share = share_of_light(
            shade_in(scene, Field.BACKGROUND),
            shade_in(picture, Channel.LUMA),
            scene[Field.UNREST] / LEVEL_UNITS,
            scene[Field.BELIEF] <= SHARE_UNITS / 4,
            light,
        )
        share[picture[Channel.VALID] == 0] = 1
        for field in range(0, Field.WEIGHT, 3):
            shade = shade_in(scene, field)
            scene[field : field + 3] = np.rint(
                (shade + share * (relit(shade, light) - shade)).clip(-511, 511) * LEVEL_UNITS
            )
        gain = (np.abs(scene[Field.BACKGROUND]) + pedestal) / (before + pedestal)
        scene[Field.BLIND_LUMA] = np.rint((scene[Field.BLIND_LUMA] + pedestal) * gain - pedestal).clip(-32767, 32767)
    return _without_rim(scene)
