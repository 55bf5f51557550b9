"""ILK's step, and the scene's other statistics, as the judge's verdict steers them."""

import numpy as np

from clbgs.declarations.asilk import (
    AGE_UNITS,
    LEVEL_UNITS,
    ODDS_OFFSET,
    SHARE_UNITS,
    SLOTS,
    Channel,
    Field,
    Light,
    Step,
)
from clbgs.reference.asilk.colours import neighbourhood
from clbgs.reference.asilk.light import LAZY_FRAMES
from clbgs.reference.asilk.observing import PATIENCE, USUAL, Sight
from clbgs.support.arrays import Array

_OLDEST = 2000


def learn(sight: Sight, odds: Array, active: Array, light: Array, step: Step) -> Array:
    """The next scene. `odds` is the judge's first result, and `active` has a flag for each pixel."""
    old = sight.scene
    new, seen, fresh = old.astype(float), old[Field.SEEN] / AGE_UNITS, old[Field.SEEN] == 0
    lazy = ~active & (seen > 30) & (old[Field.BELIEF] == 0)
    frames = np.where(lazy, LAZY_FRAMES, 1)
    belief, nearby = (
        (1 + np.tanh((value + step.bias - step.caution - ODDS_OFFSET) / 2)) / 2 * active
        for value in (odds, neighbourhood(odds).max(0).clip(0))
    )
    licence, youth, pace = np.maximum(1 - 2 * nearby, 0) ** 2, frames / (seen + frames), frames * step.pace

    def rate(usual: float, young: Array) -> Array:
        return np.asarray(licence * np.maximum(usual * pace, young).clip(None, 0.5))

    def pull(field: int, target: Array, share: Array) -> None:
        levels = target.reshape(-1, *share.shape)
        new[field : field + len(levels)] += share * (levels * LEVEL_UNITS - old[field : field + len(levels)])

    def count(field: Field, gained: Array) -> None:
        new[field] = AGE_UNITS * np.where(fresh, step.first_age, np.minimum(old[field] / AGE_UNITS + gained, _OLDEST))

    covered, held = (belief > 0.5) & ~fresh, old[Field.HELD_HIGH].astype(int) * 2**15 + old[Field.HELD_LOW]
    new[[Field.HELD_HIGH, Field.HELD_LOW]] = np.divmod(
        np.where(covered, (held + 1) * (held < step.hold), (held - 4).clip(0)), 2**15
    )
    to_background, to_previous = sight.distance_to(Field.BACKGROUND), sight.distance_to(Field.PREVIOUS)
    is_new_ground = (nearby < 0.04) & (to_background > np.maximum(2.5 * to_previous, 4 * sight.spread))
    contests = covered & (seen < step.glimpse) & (4 * to_previous < to_background + 30)
    settled = (old[Field.SETTLED] + np.where(is_new_ground | contests, 1, -2)).clip(0)
    adopts = fresh | (covered & (held >= step.hold)) | (contests & (settled >= np.maximum(6, seen**2)))

    weights, cap = sight.weights * (1 - rate(0.004, youth / 4)), rate(0.02, youth / 4)
    gaps = np.where(weights > 0, sight.gaps, 1e9**0.5)
    merges = (gaps.min(0) < 3 * sight.spread) & ~adopts
    added = np.where(adopts, 0.3, (1 - (weights * sight.likeness(sight.gaps)).sum(0)).clip(0, cap))
    for slot in range(SLOTS):
        joins, is_new = merges & (gaps.argmin(0) == slot), ~merges & (weights.argmin(0) == slot) & (added > 0)
        new[Field.WEIGHT + slot] = SHARE_UNITS * np.where(is_new, added, weights[slot] + joins * added).clip(0, 1.5)
        pull(
            Field.SLOT + 3 * slot,
            sight.shade,
            is_new + joins * np.minimum(2 * cap / (weights[slot] + cap + 1e-30), 0.5),
        )

    replaces = adopts | (is_new_ground & (settled >= 6))
    mean_rate = np.where(replaces, 1, rate(0.02, frames / (old[Field.AVERAGED] / AGE_UNITS + frames)))
    pull(Field.BACKGROUND, sight.shade, mean_rate)
    pull(Field.OPACITY, sight.picture[Channel.ALPHA] / LEVEL_UNITS, mean_rate)
    pull(Field.RECENT, sight.shade, np.where(fresh, 1, np.where(lazy, 0.5, 0.15)))
    new[Field.SETTLED] = settled * ~replaces
    count(Field.SEEN, licence * frames)
    count(Field.AVERAGED, licence * frames)
    new[Field.AVERAGED][replaces & ~fresh] = AGE_UNITS

    noise_rate, deviation = np.where(fresh, 1, rate(0.02, youth / 2)), sight.level(Field.DEVIATION)
    pull(Field.SPREAD, np.where(fresh, 3, np.minimum(gaps.min(0), 3 * sight.spread + 1)), noise_rate)
    pull(Field.DEVIATION, np.where(fresh, 3, np.minimum(to_background, 4 * deviation + 2).clip(0, 100)), noise_rate)

    blind_rate = np.where(fresh, 1, np.maximum(0.02 * frames, frames / (old[Field.LIVED] / AGE_UNITS + frames)))
    blind, reach = sight.level(Field.BLIND_LUMA), 3 * sight.level(Field.BLIND_DEVIATION) + 2
    gap = (sight.shade[0] - blind).clip(-reach, reach)
    pull(Field.BLIND_LUMA, np.where(fresh, sight.shade[0], blind + gap), blind_rate)
    pull(Field.BLIND_DEVIATION, np.where(fresh, 3, np.abs(gap)), blind_rate)
    pull(Field.UNREST, np.where(fresh, 2, np.minimum(to_previous, 40)), blind_rate)
    count(Field.LIVED, frames)

    verdict, habit = SHARE_UNITS * belief * ~adopts, old[Field.HABIT] * ~adopts
    new[[Field.BELIEF, Field.HABIT]] = verdict * (belief >= 0.01), habit + 0.03 * frames * (verdict - habit)
    unfounded = covered & (sight.surprise(gaps.min(0)) < USUAL)
    new[Field.UNFOUNDED] = (old[Field.UNFOUNDED] + np.where(unfounded, 1, -4)).clip(0, 2 * PATIENCE)

    is_due = np.arange(len(seen))[:, None] % LAZY_FRAMES == light[Light.PHASE]
    new = np.where(sight.valid & (~lazy | is_due), np.rint(new), old)
    np.copyto(new[Field.PREVIOUS : Field.SLOT], sight.picture[: Channel.ALPHA], where=sight.valid)
    return new
