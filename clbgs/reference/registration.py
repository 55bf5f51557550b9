"""Registration in NumPy: patches are tracked, and a homography is fitted to the tracks.

Canvases are fields x rows x columns. Points and motions are about a canvas's centre.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clbgs.declarations.pose import MARGIN, PATCH, Pose, SceneLayout, Track
from clbgs.support.arrays import Array

_SEARCH, _FINE_SEARCH, _GUESSES = 24, 8, 48
_LEAST_LIKENESS = 0.6
_AGREEING, _STILL, _SETTLED_FRAMES, _MOVING_FRAMES = 0.35, 0.2, 30, 15
_NO_LANDMARK = -2


def motion_in(pose: Array, which: Pose) -> Array:
    return np.asarray(np.eye(3) + pose[which : which + 9].reshape(3, 3))


def moved(motion: Array, points: Array) -> Array:
    mapped = points @ motion[:, :2].T + motion[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])


class _Match(NamedTuple):
    shift: Array
    likeness: float = -1
    pins: Array = np.zeros((2, 2))


@dataclass
class _Patch:
    scene: Array
    picture: Array
    layout: SceneLayout
    corner: Array

    def of_scene(self, field: int, right: int = 0, down: int = 0) -> Array:
        x, y = self.corner + np.array([right, down])
        return self.scene[field, y : y + PATCH, x : x + PATCH].astype(float)

    def improved(self, field: int, shift: Array) -> _Match:
        place, unit = self.corner + shift, self.layout.level_units
        if (place < 1).any() or (place >= np.array(self.picture.shape[:0:-1]) - PATCH - 1).any():
            return _Match(shift)
        (left, top), (right, down) = place.astype(int), place % 1
        window = self.picture[:, top : top + PATCH + 1, left : left + PATCH + 1]
        valid, levels = window[self.layout.picture_valid], window[self.layout.picture_level].astype(float)
        if not (valid[:-1, :-1].all() and valid[1:, 1:].all()):
            return _Match(shift)
        rows = (1 - down) * levels[:-1] + down * levels[1:]
        slopes = [(self.of_scene(field, *way) - self.of_scene(field, -way[0], -way[1])) / 2 for way in ((1, 0), (0, 1))]
        terms = np.reshape([self.of_scene(field), (1 - right) * rows[:, :-1] + right * rows[:, 1:], *slopes], (4, -1))
        scatter = np.cov(terms, bias=True) * PATCH**2
        old, new = scatter[0, 0] + unit**2, scatter[1, 1] + unit**2
        greatest = np.linalg.eigvalsh(scatter[2:, 2:])[1] + unit
        pins, pull = scatter[2:, 2:] / greatest, (np.sqrt(old / new) * scatter[1, 2:] - scatter[0, 2:]) / greatest
        return _Match(
            shift - np.linalg.solve(pins + 0.02 * np.eye(2), pull).clip(-1, 1), scatter[0, 1] / np.sqrt(old * new), pins
        )

    def settled(self, field: int, start: Array) -> _Match:
        match = _Match(start)
        for _ in range(4):
            before, match = match.shift, self.improved(field, match.shift)
            if np.linalg.norm(match.shift - before) < 0.1:
                break
        return match

    def searched(self, field: int, guess: Array, reach: int) -> Array:
        (left, top), (height, width) = self.corner + np.floor(guess + 0.5).astype(int), self.picture.shape[1:]
        columns, rows, row = (
            np.arange(max(left - reach, 1), min(left + reach, width - PATCH - 1)),
            [],
            max(top - reach, 1),
        )
        while row < min(top + reach, height - PATCH - 1):
            rows.append(row)
            row += 1 if -_FINE_SEARCH <= row - top < _FINE_SEARCH else 2
        if not (rows and len(columns)):
            return guess if not len(columns) else np.array([left, top], float) - self.corner
        windows = sliding_window_view(self.picture[self.layout.picture_level], (PATCH, PATCH))[
            np.ix_(np.array(rows), columns)
        ]
        gaps = (windows - self.of_scene(field))[..., ::2, ::2]
        remoteness = (columns - left) ** 2 + (np.array(rows)[:, None] - top) ** 2
        costs = (64 * gaps.var((2, 3)) + 16 * self.layout.level_units**2) * (1 + 0.001 * remoteness)
        best_row, best_column = np.unravel_index(costs.argmin(), costs.shape)
        return np.asarray(np.array([columns[best_column], rows[best_row]], float) - self.corner)

    def followed(self, recent: int, guess: Array, lead: Array) -> _Match:
        direct = self.settled(self.layout.scene_background, guess)
        way = np.linalg.norm(direct.shift - guess)
        if way < 1.5 and direct.likeness > (0.75 if way < 0.3 else 0.95):
            return direct
        rough = self.settled(recent, self.searched(recent, guess + lead, _SEARCH))
        if rough.likeness < _LEAST_LIKENESS and lead.any():
            rough = self.settled(recent, self.searched(recent, guess + lead, 2 * _SEARCH))
        exact = self.settled(self.layout.scene_background, rough.shift)
        if np.linalg.norm(exact.shift - rough.shift) < 1 and exact.likeness > rough.likeness - 0.1:
            return exact._replace(likeness=max(exact.likeness, rough.likeness))
        return rough


def track(scene: Array, picture: Array, layout: SceneLayout, kept: Array, middle: Array, *, follows: bool) -> Array:
    """The `Track` of the patch whose middle is given."""
    patch = _Patch(
        scene, picture, layout, np.rint(middle + np.array(scene.shape[:0:-1]) // 2 - (PATCH - 1) / 2).astype(int)
    )
    guess, lead = (moved(motion_in(kept, which), middle) - middle for which in (Pose.MOTION, Pose.TRAVEL))
    match, is_open = _Match(guess, _NO_LANDMARK), patch.of_scene(layout.scene_cover).max() <= layout.covered
    is_fit = (
        patch.of_scene(layout.scene_seen).all()
        and patch.of_scene(layout.scene_background).std() > 2 * layout.level_units
    )
    if is_fit and (is_open or kept[Pose.UNREST_LEFT] + kept[Pose.OFFSET] > 0):
        match = patch.followed(
            layout.scene_previous if is_open and follows else layout.scene_background, guess, lead / 2
        )
        if not is_open and match.likeness < 0.85:
            match = match._replace(likeness=_NO_LANDMARK)
    return np.array([*middle, *(middle + match.shift), match.likeness, *match.pins.flat[[0, 1, 3]]])


def _scaled(motion: Array) -> Array:
    return np.asarray(motion / motion[2, 2])


class _Fit:
    def __init__(self, tracks: Array, size: Array) -> None:
        self.size, self.count, self.landmarks = size, len(tracks), int((tracks[:, Track.LIKENESS] > -1).sum())
        good = tracks[tracks[:, Track.LIKENESS] > _LEAST_LIKENESS].astype(float)
        self.sources, self.targets, self.likeness = good[:, :2], good[:, 2:4], good[:, Track.LIKENESS]
        self.pins = good[:, [Track.PIN_XX, Track.PIN_XY, Track.PIN_XY, Track.PIN_YY]].reshape(-1, 2, 2)

    def gap(self, a: Array, b: Array) -> float:
        corners = self.size / 2 * np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])
        return float(np.abs(moved(a, corners) - moved(b, corners)).max())

    def errors(self, motion: Array) -> Array:
        misses = self.targets - moved(motion, self.sources)
        return np.asarray(np.sqrt(np.abs(np.einsum("ni,nij,nj->n", misses, self.pins, misses))))

    def support(self, motion: Array, reach: float) -> Array:
        return np.asarray(np.maximum(0, 1 - (self.errors(motion) / reach) ** 2))

    def best(self, last: Array) -> Array:
        count, guesses = len(self.sources), []
        before, after = moved(last, self.sources) @ [1, 1j], self.targets @ [1, 1j]
        for number in range(_GUESSES):
            a = number * count // _GUESSES
            b = (a + count // 4 + number * 37 % (count // 2)) % count
            turn = (after[b] - after[a]) / (before[b] - before[a]) if number % 3 else 1 + 0j
            shift = after[a] - turn * before[a]
            guesses.append(
                _scaled(
                    np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])
                    @ last
                )
            )
        motion, unit = max(guesses, key=lambda guess: self.support(guess, 1).sum()), self.size.max() / 2
        for reach in (4, 2, 2, 1):
            landed = moved(motion, self.sources)
            (x, y), zero, one = (landed / unit).T, np.zeros(count), np.ones(count)
            slopes = np.array(
                [[x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]]
            )
            weighted = np.einsum("ikn,nij,n->kjn", slopes, self.pins, self.support(motion, reach) ** 2)
            system = np.einsum("kjn,jln->kl", weighted, slopes) + np.diag([0.05] * 6 + [0.3] * 2)
            change = np.linalg.solve(system, np.einsum("kjn,nj->k", weighted, self.targets - landed))
            units = [[unit, unit, 1], [unit, unit, 1], [unit**2, unit**2, 1]]
            motion = _scaled((np.eye(3) + np.append(change, 0).reshape(3, 3) / units) @ motion)
        return motion

    def is_camera(self, last: Array, motion: Array, was_moving: bool) -> bool:
        gap = self.gap(motion, last)
        new, old = (
            self.errors(motion) < min((1 + was_moving) * _AGREEING + gap / 10, 1.5),
            self.errors(last) < 0.25,
        )
        if not _STILL < gap < 4 * _SEARCH or new.sum() < 6:
            return False
        scatter, corners = (self.sources[new] / self.size).std(0), np.linalg.det(self.pins[new]).sum()
        if scatter.min() <= 0.06 or scatter.max() <= 0.16 or corners < min(self.count / 10, 1 if was_moving else 4):
            return False
        prefers_old = old & (self.errors(motion) > 2 * self.errors(last) + 0.1)
        agreeing, only_new, only_old = (flags.sum() / self.landmarks for flags in (new, new & ~old, prefers_old))
        is_corner, likeness = np.linalg.det(self.pins) > 0.05, self.likeness[new].mean()
        bank = is_corner & old & (self.errors(motion) < 0.4 * gap) & (self.likeness > (1 + likeness) / 2)
        if gap > 0.8 and likeness < 0.92 and bank.sum() > 0.05 * self.landmarks:
            return False
        if was_moving:
            return bool(only_new > only_old + 0.05 and agreeing > 0.2)
        if (is_corner & (self.errors(last) < 0.08)).sum() > 0.13 * self.landmarks:
            return False
        is_sharp = likeness > (0.8 if gap > 0.8 else 0.88) and agreeing > (0.4 if likeness > 0.95 else 0.6)
        return bool(only_new > 3 * only_old + 0.25 and is_sharp)


def fit_pose(tracks: Array, kept: Array, size: Array, *, follows: bool) -> Array:
    """A row of `Pose`, from the last one that was kept. `size` is the picture's width and height."""
    fit, none, pose = _Fit(tracks, size), np.eye(3), np.zeros(Pose.POSE_VALUES)
    found = last = motion_in(kept, Pose.MOTION)
    was_moving = bool(kept[Pose.UNREST_LEFT] > _SETTLED_FRAMES - _MOVING_FRAMES)
    if len(fit.sources) >= 6 and (was_moving or (fit.errors(last) < _STILL).mean() < 0.7):
        motion = fit.best(last)
        if fit.is_camera(last, motion, was_moving):
            found = none if fit.gap(motion, none) < _STILL else motion
    matched, usual = (fit.errors(found) < 1.5).sum() / max(fit.landmarks, 1), kept[Pose.USUAL_MATCH]
    can_tell = fit.landmarks >= max(4, fit.count // 10)
    pose[Pose.IS_LOST] = is_lost = can_tell and usual > 0.3 and matched < 0.12 * usual
    pose[Pose.USUAL_MATCH] = usual + can_tell * (0.02 if is_lost else 0.5) * (matched - usual)
    pose[Pose.OFFSET] = offset = fit.gap(found, none)
    centre = [Pose.OFFSET_X, Pose.OFFSET_Y]
    pose[centre] = found[:2, 2]
    rests_elsewhere = not follows and offset > 1.5 and np.abs(pose[centre] - kept[centre]).sum() < 0.5
    pose[Pose.KNOCKED_FOR] = (kept[Pose.KNOCKED_FOR] + 1) * rests_elsewhere
    found = found if follows and not is_lost else last
    has_moved, reach = fit.gap(found, last) > 0, fit.gap(found, none)
    pose[Pose.UNREST_LEFT] = _SETTLED_FRAMES if has_moved else max(kept[Pose.UNREST_LEFT] - 1, 0)
    settles = reach > 0 and not is_lost and not (pose[Pose.UNREST_LEFT] and follows)
    rest = np.eye(3)
    rest[:2, 2] = found[:2, 2] - np.floor(found[:2, 2] + 0.5)
    motion = none if settles else rest if reach > MARGIN - 2 else found
    flags = [Pose.HAS_MOVED, Pose.HAD_MOVED, Pose.IS_CARRIED, Pose.IS_WARPED]
    pose[flags] = has_moved, kept[Pose.HAS_MOVED], motion is not found, reach > 0 and not settles
    motions = found, motion, np.linalg.inv(motion), np.linalg.solve(found, motion), found @ np.linalg.inv(last)
    pose[: Pose.IS_WARPED] = np.ravel([_scaled(each) - none for each in motions])
    return pose
