"""Whether an object travels. Digits, lamps, leaves and patches of light change too, but go nowhere or by fits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clbgs.support.arrays import Array
from clbgs.video.activity.spans import Corners, Instant, Span


class Sighting(NamedTuple):
    instant: Instant
    corners: Corners
    centre: tuple[float, float]
    area: int
    moving: bool  # as the subtractor says
    is_at_edge: bool  # of the picture
    light: Array  # samples of the whole picture

    @property
    def size(self) -> float:
        return math.sqrt(self.area)

    def advances_on(self, earlier: Sighting) -> bool:
        """Whether a shift is more than a still object being absorbed. A large, plain, slow one can seem still."""
        (left, top, right, bottom), old = self.corners, earlier.corners
        return self.moving or left < old[0] or top < old[1] or right > old[2] or bottom > old[3]


class Waypoint(NamedTuple):
    """A sighting that is a step away from the waypoint before."""

    sighting: Sighting
    span: Span | None  # None outside the region
    is_jolt: bool  # it got here in one frame, after a rest


class Route(NamedTuple):
    first: int  # the earliest waypoint from which the way leads straight on
    is_travel: bool


_STRAIGHT = 0.7  # the least ratio of distance to path
_LEAST_PIXELS = 4
_STEADY_SIZE = math.log(1.7)  # in one step
_STEADY_LIGHT = 0.02  # of the picture's brightness


def step_length(sighting: Sighting) -> float:
    """Less is the trembling of an outline."""
    return max(1.0, 0.03 * sighting.size)


def judge(waypoints: Sequence[Waypoint], diagonal: float, *, has_travelled: bool) -> Route:
    """Tries each waypoint as the start of a way to the last. The less evidence each step gives, the more are needed."""
    sightings = [waypoint.sighting for waypoint in waypoints]
    now = sightings[-1]
    centres, corners = np.array([each.centre for each in sightings]), np.array([each.corners for each in sightings])
    steps = np.hypot(*np.diff(centres, axis=0).T)[::-1]
    path, longest = np.cumsum(steps)[::-1], np.maximum.accumulate(steps)[::-1]
    is_fluent = np.cumsum([waypoint.is_jolt for waypoint in waypoints][:0:-1])[::-1] == 0
    growths = np.abs(np.diff(np.log([each.area + _LEAST_PIXELS for each in sightings])))
    keeps_size = np.maximum.accumulate(growths[::-1])[::-1] <= _STEADY_SIZE
    offsets = centres[-1] - centres[:-1]
    distance = np.hypot(*offsets.T)
    # How far both of two opposite sides have gone with the centre. What only grows or fades leaves one behind.
    sides = (corners[-1] - corners[:-1]).reshape(-1, 2, 2) * np.sign(offsets)[:, None]
    shift = np.hypot(*sides.min(axis=1).clip(0, np.abs(offsets)).T)

    least = max(_LEAST_PIXELS, 0.01 * diagonal)
    leaps = (shift >= max(0.06 * diagonal, now.size)) & (longest <= 0.6 * distance)
    walks = (shift >= max(least, 0.3 * now.size)) & (longest <= 0.3 * distance)
    # What nears the camera, or is larger than the view, keeps one side where it is.
    # What has travelled before is known to be an object, and needs less.
    share, fewest_steps = (0.1, 3.3) if has_travelled else (0.25, 8)
    looms = (distance >= max(least, share * now.size)) & (fewest_steps * longest <= distance)
    looms &= now.advances_on(sightings[-2])
    is_straight = distance >= _STRAIGHT * path
    is_travel = is_straight & keeps_size & (leaps | (is_fluent & (walks | looms)))
    if is_travel.any():  # while the light changes, the patches that it leaves creep over the picture
        changes = np.median(now.light - np.array([each.light for each in sightings[:-1]]), axis=1)
        is_travel &= (np.abs(changes) <= _STEADY_LIGHT * np.median(now.light) + 1) | (shift >= 2 * now.size)
    return Route(int(np.argmax(is_straight)), bool(is_travel.any()))
