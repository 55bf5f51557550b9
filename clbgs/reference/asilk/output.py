"""From the working picture back to the frame."""

import numpy as np

from clbgs.declarations.asilk import AGE_UNITS, LEVEL_UNITS, ODDS_OFFSET, Channel, Field, Light, Step
from clbgs.declarations.planes import Grid
from clbgs.declarations.pose import MARGIN, Pose, homography
from clbgs.reference.asilk.colours import PEDESTAL, distance, relit, shade_in, share_of_light, to_primaries, to_shade
from clbgs.reference.asilk.light import LAZY_FRAMES
from clbgs.reference.asilk.observing import Sight
from clbgs.reference.asilk.viewing import Landing
from clbgs.support.arrays import Array


def landing_of(frame: Grid, scale: int, pose: Array, canvas: Grid) -> Landing:
    y, x = ((np.arange(length) + 0.5) / scale + MARGIN - 0.5 for length in frame)
    return Landing.of(homography(pose * pose[Pose.IS_WARPED], Pose.RETURN, canvas), x, y, canvas)


def background_at(scene: Array, landing: Landing, channels: int) -> Array:
    fields = landing.nearest(scene)
    shade = shade_in(fields, Field.BACKGROUND)
    return np.array(
        [*(to_primaries(shade) if channels >= 3 else shade[:1]), fields[Field.OPACITY] / LEVEL_UNITS][:channels]
    )


def write_mask(
    sight: Sight,
    odds: Array,
    levels: Array,
    watched: Array,
    judged: Array,
    backdrop: Array,
    scale: int,
    pose: Array,
    light: Array,
    step: Step,
) -> tuple[Array, Array]:
    """The labels of the judged pixels, and the next backdrop. `levels` and `backdrop` are channels x height x width."""
    landing = landing_of(Grid(*judged.shape), scale, pose, Grid(*sight.valid.shape))
    covers = (0.5 + 0.4 * (odds[0] + step.bias - ODDS_OFFSET)).clip(0, 1)
    cover, fields = landing.linear(covers), landing.nearest(sight.scene)
    if scale > 1 and not pose[Pose.HAS_MOVED]:
        usual, is_open, colours = backdrop / LEVEL_UNITS, judged & (cover == 0), len(levels) - (len(levels) % 2 == 0)
        if light[Light.IS_RELIT]:
            old = to_shade(usual)
            share = np.where(judged, share_of_light(old, to_shade(levels), 3, is_open, light), watched)
            usual[:colours] = to_primaries(old + share * (relit(old, light) - old))[:colours]
        if pose[Pose.HAD_MOVED] or light[Light.RESTARTS] or step.is_first:
            usual, rate = background_at(sight.scene, landing, len(levels)), np.ones(cover.shape)
        else:
            contrast = landing.corners(
                np.minimum(sight.distance_to(Field.BACKGROUND), 511) * sight.scored * (covers > 0)
            ).max(0)
            noise = np.maximum(fields[Field.DEVIATION] / LEVEL_UNITS, 1)
            unlikeness = np.minimum(distance(to_shade(levels), to_shade(usual)) / (contrast + 2 * noise), 1)
            cover = cover + 0.47 * (contrast / (4 * noise) - 0.5).clip(0, 1) * (2 * unlikeness - 1)
            rate = np.minimum(
                LAZY_FRAMES * np.maximum(1 / (fields[Field.AVERAGED] / AGE_UNITS + 1), 0.02 * step.pace), 1
            )
            rate *= np.arange(len(rate))[:, None] % LAZY_FRAMES == light[Light.PHASE]
        if step.learns and not light[Light.IS_SUSPENDED]:
            backdrop = np.rint((usual + is_open * rate * (levels.clip(0, 255) - usual)).clip(-511, 511) * LEVEL_UNITS)
    labels = np.where(cover > 0.5, 255, 0)
    if step.shadow_label >= 0:
        least_odds = ODDS_OFFSET - 6 * landing.nearest(sight.is_dimmed_copy())
        pedestal = PEDESTAL * LEVEL_UNITS
        ratio = (landing.nearest(sight.picture[Channel.LUMA]) + pedestal) / (fields[Field.BACKGROUND] + pedestal)
        labels[(landing.linear(odds[1]) > least_odds) & (ratio >= step.darkest_shadow) & (ratio < 0.9)] = (
            step.shadow_label
        )
    return labels, backdrop
