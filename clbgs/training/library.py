"""Labelled video in memory, as a source of scenes, textures and objects."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from clbgs.evaluation.datasets import FOREGROUND, SHADOW, UNKNOWN, LabelledSequence, find_sequences
from clbgs.support.arrays import Array
from clbgs.training.drawing import Chance, cv2

_WIDEST = 400
_LEAD_IN = 80  # frames before the first label
_LONGEST = 3000
_LEAST_BUSY_FRAMES = 10
_SIMPLIFIED = np.array([label if label in (0, SHADOW, FOREGROUND) else UNKNOWN for label in range(256)], np.uint8)


class Reel:
    """One sequence. Its labels are 0, SHADOW, FOREGROUND or UNKNOWN."""

    def __init__(self, sequence: LabelledSequence) -> None:
        self.frames: list[Array] = []
        self.labels: list[Array] = []
        is_started = False
        for frame, labels in sequence.footage():
            factor = min(1, _WIDEST / frame.shape[1])
            self.frames.append(cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))
            given = np.full((1, 1), UNKNOWN, np.uint8) if labels is None else labels
            given = cv2.resize(given, self.frames[-1].shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            self.labels.append(cv2.LUT(given, _SIMPLIFIED))
            if not (is_started := is_started or labels is not None):
                del self.frames[:-_LEAD_IN], self.labels[:-_LEAD_IN]
            if len(self.frames) == _LONGEST:
                break
        self.busy = [index for index, labels in enumerate(self.labels) if np.count_nonzero(labels == FOREGROUND) > 30]


class Library:
    """It may be empty. A sequence with hardly any labelled objects is left out."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self.sequences = find_sequences(folders)
        self.reels = [reel for reel in map(Reel, self.sequences.values()) if len(reel.busy) >= _LEAST_BUSY_FRAMES]

    def reel(self, chance: Chance) -> Reel:
        return self.reels[chance.index(len(self.reels))]

    def texture(self, chance: Chance, side: int, most_shapes: float, real_share: float) -> Array:
        """Channels come last."""
        if not (self.reels and chance.has(real_share)):
            return chance.collage(side, most_shapes)
        frames = self.reel(chance).frames
        frame = frames[chance.index(len(frames))]
        size = max(1, min(*frame.shape[:2], int(side * chance.scale(0.35, 1.5))))
        top, left = (chance.index(length - size + 1) for length in frame.shape[:2])
        patch = cv2.resize(frame[top : top + size, left : left + size], (side, side), interpolation=cv2.INTER_CUBIC)
        patch = np.rot90(patch[..., chance.rng.permutation(3)], chance.index(4))
        return np.ascontiguousarray((patch * np.float32(chance.between(0.5, 1.3))).clip(0, 255))

    def poses(self, chance: Chance, side: int) -> list[Array]:
        """A labelled object in the frames that follow one another, each as colour and opacity."""
        reel = self.reel(chance)
        start, poses, scale = chance.index(len(reel.busy)), [], 0.0
        centre = None
        for index in reel.busy[start : start + 12]:
            inside = (reel.labels[index] == FOREGROUND).view(np.uint8)
            _, owners, stats, centres = cv2.connectedComponentsWithStats(inside)
            costs = (
                -stats[1:, 4] * chance.rng.random(len(stats) - 1)
                if centre is None
                else np.hypot(*(centres[1:] - centre).T)
            )
            own = 1 + int(costs.argmin())
            (left, top, width, height, _), centre = stats[own], centres[own]
            scale = scale or 0.75 * side / max(width, height)
            if not 0.6 < scale * max(width, height) / side < 0.9:
                break
            whole = cv2.merge([reel.frames[index], (owners == own).view(np.uint8) * np.uint8(255)])
            placing = [
                [scale, 0, side / 2 - scale * (left + width / 2)],
                [0, scale, side / 2 - scale * (top + height / 2)],
            ]
            poses.append(cv2.warpAffine(whole, np.array(placing), (side, side)) / np.array([1, 1, 1, 255], np.float32))
        return poses
