"""What holds for a whole frame: the light, and whether the view is lost."""

import numpy as np

from clbgs.declarations.asilk import LEVEL_UNITS, SHARE_UNITS, Channel, Field, Light, Step
from clbgs.declarations.planes import Grid
from clbgs.declarations.pose import MARGIN, Pose, homography
from clbgs.reference.asilk.colours import PEDESTAL, distance, shade_in, to_primaries
from clbgs.reference.registration import moved
from clbgs.support.arrays import Array

_ROWS, _COLUMNS = 18, 24
_ENOUGH_SAMPLES = 0.75 * _ROWS * _COLUMNS
_LOST_FRAMES, _BLANK_FRAMES, _KNOCKED_FRAMES, LAZY_FRAMES = 3, 30, 4, 4


def _median(values: Array) -> float:
    """The upper one, rounded down to a 2,048th. One that is a whole number of those, as 33/31 gives, stays so."""
    return float(np.floor(np.sort(values)[len(values) // 2] * 2048 + 1e-9) / 2048) if len(values) else 0


def _samples(scene: Array, picture: Array, pose: Array, working: Grid) -> tuple[Array, Array]:
    (rows, columns), canvas = np.indices((_ROWS, _COLUMNS)).reshape(2, -1), Grid(*scene.shape[1:])
    x = MARGIN + (4 * columns + rows % 4) * working.width // (4 * _COLUMNS)
    y = MARGIN + (4 * rows + columns % 4) * working.height // (4 * _ROWS)
    landed = moved(homography(pose, Pose.SIGHTING, canvas), np.column_stack([x, y])) + 0.5
    u, v = landed.clip(0, [canvas.width - 1, canvas.height - 1]).astype(int).T
    usable = (picture[Channel.VALID, v, u] != 0) & (scene[Field.SEEN, y, x] != 0)
    return scene[:, y, x][:, usable], picture[:, v, u][:, usable]


def _is_switched(lumas: Array) -> bool:
    means = lumas.mean(1, keepdims=True) + PEDESTAL
    scatter = np.cov(np.abs(lumas) / (np.abs(lumas) + means), bias=True)
    return bool(means.max() >= 4 * means.min() and scatter[0, 1] > 0.4 * np.sqrt(scatter[0, 0] * scatter[1, 1]) + 1e-4)


def survey_light(scene: Array, picture: Array, pose: Array, before: Array, working: Grid, step: Step) -> Array:
    """The `Light` of a frame, given that of the last."""
    fields, words = _samples(scene, picture, pose, working)
    old, now, is_open = (
        shade_in(fields, Field.BACKGROUND),
        shade_in(words, Channel.LUMA),
        fields[Field.BELIEF] <= SHARE_UNITS / 4,
    )
    lumas = np.array([old[0], now[0]]) if is_open.size else np.zeros((2, 1))
    (old_contrast, new_contrast), share_open = lumas.std(1), is_open.sum() / max(is_open.size, 1)
    is_alike = np.cov(lumas, bias=True)[0, 1] > 0.8 * old_contrast * new_contrast + 0.01
    is_blank = new_contrast < 0.1 * old_contrast and old_contrast > 4 and share_open > 0.5
    calm = distance(now, shade_in(fields, Field.PREVIOUS)) < 1.5 * fields[Field.UNREST] / LEVEL_UNITS + 1
    is_lost = not is_alike and bool((pose[Pose.IS_LOST] and calm.sum() < 0.7 * calm.size) or is_blank)
    doubt = (before[Light.DOUBT] + 1) * is_lost

    old, now = old[:, is_open], now[:, is_open]
    earlier, later = to_primaries(old), to_primaries(now)
    ratios, unclipped = (
        (later.clip(0) + PEDESTAL) / (earlier.clip(0) + PEDESTAL),
        np.maximum(earlier, later) <= 250 + 1e-9,
    )
    middles = np.array(
        [_median(((ratio - 1) / (ratio + 1))[kept]) for ratio, kept in zip(ratios, unclipped, strict=True)]
    )
    gains, green = (1 + middles) / (1 - middles), ratios[1, unclipped[1]]
    jumped, stayed = np.abs(green / gains[1] - 1) < 0.2, (np.abs(green - 1) < 0.04) & (old[0, unclipped[1]] > 30)
    followed = green > 1.1 if gains[1] > 1 else green < 0.9
    is_shared = jumped.sum() > 0.4 * len(green) or followed.sum() > 0.8 * len(green)
    change, is_of_light = np.abs(gains - 1).max(), is_shared and stayed.sum() < 0.15 * len(green)
    old_colour, new_colour = np.abs(old[1:]).sum(), np.abs(now[1:]).sum()
    turns_grey = old_colour > is_open.sum() and new_colour < 0.1 * old_colour
    least_change = 0.015 * np.sqrt(max(1, _ENOUGH_SAMPLES / max(is_open.size, 1)))
    has_changed = turns_grey or (change > least_change and (change < 0.15 or is_of_light))
    is_new_light = has_changed and not is_lost and share_open > 0.1 and is_open.sum() > 8
    brightening = max(0, (1 + 0.97 * before[Light.BRIGHTENING]) * (gains[1] if is_new_light else 1) - 1)
    gives_up = doubt >= (_BLANK_FRAMES if is_blank else _LOST_FRAMES) or _is_switched(lumas)
    earlier_gain, means = 1 + before[Light.BRIGHTENING], lumas.mean(1) + PEDESTAL
    gives_up = gives_up or (earlier_gain > 2 and earlier_gain * means[1] > 4 * means[0])
    restarts = step.learns and (pose[Pose.KNOCKED_FOR] >= _KNOCKED_FRAMES or brightening > 3 or gives_up)
    is_relit = is_new_light and not restarts
    gains = gains if is_relit else np.ones(3)
    gain = gains @ [0.25, 0.5, 0.25]
    gaps = np.abs(now[0] + PEDESTAL - (old[0] + PEDESTAL) * gain)

    light = before.astype(float)
    light[: Light.MEAN] = *gains, not (is_relit and turns_grey), is_relit
    light[[Light.MEAN, Light.CONTRAST]] = (lumas[0].mean() + PEDESTAL) * gain - PEDESTAL, old_contrast * gain + 4
    light[Light.TUMULT] = _median(gaps / (gaps + 2 * fields[Field.DEVIATION, is_open] / LEVEL_UNITS + 1))
    light[[Light.RESTARTS, Light.IS_SUSPENDED]] = restarts, is_lost and step.learns and not restarts
    if step.learns:
        light[[Light.DOUBT, Light.PHASE]] = doubt * (not restarts), (before[Light.PHASE] + 1) % LAZY_FRAMES
        light[Light.BRIGHTENING] = brightening * (not restarts)
    return light
