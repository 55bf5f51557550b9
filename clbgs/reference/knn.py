"""KNN as cv2 behaves, with hashed phases in place of its random ones."""

import math
import struct
from dataclasses import dataclass
from hashlib import blake2s

import numpy as np
from numpy.typing import NDArray

from clbgs.reference.shadow import Flags, Floats, dot, is_dimmed_copy


@dataclass
class Knn:
    history: int = 500
    dist2Threshold: float = 400
    detectShadows: bool = True
    nSamples: int = 7
    kNNSamples: int = 2
    shadowValue: int = 127
    shadowThreshold: float = 0.5
    seed: int = 0
    frames: int = 0

    def apply(self, colours: Floats, judged: Flags, rate: float | None = None) -> NDArray[np.uint8]:
        """Labels of all pixels; only the judged ones learn."""
        if self.frames == 0:
            self._start(*colours.shape)
            rate = None
        if rate != 0:
            self.frames += 1
        if rate is None:
            rate = 1 / min(2 * self.frames, self.history)
        samples, flags = self.samples.reshape(len(colours), -1, colours.shape[1]), self.flags.reshape(len(colours), -1)
        offsets = samples - colours[:, None]
        near = dot(offsets, offsets) < np.float32(self.dist2Threshold)
        labels = np.full(len(colours), 255, np.uint8)
        if self.detectShadows:
            after_black = np.logical_or.accumulate(flags & (dot(samples, samples) == 0), axis=1)
            dimmed = is_dimmed_copy(colours[:, None], samples, self.shadowThreshold, np.float32(self.dist2Threshold))
            labels[(flags & dimmed & ~after_black).sum(axis=1) >= self.kNNSamples] = self.shadowValue
        labels[(near & flags).sum(axis=1) >= self.kNNSamples] = 0
        if rate > 0:
            self._learn(colours, near.sum(axis=1) >= self.kNNSamples, judged)
            self._tick(rate)
        return labels

    def background(self) -> Floats:
        pixels, channels = len(self.samples), self.samples.shape[-1]
        flags = self.flags.reshape(pixels, -1)
        first = self.samples.reshape(pixels, -1, channels)[np.arange(pixels), flags.argmax(axis=1)]
        return np.where(flags.any(axis=1, keepdims=True), first, np.float32(0))

    def _start(self, pixels: int, channels: int) -> None:
        self.samples = np.zeros((pixels, 3, self.nSamples, channels), np.float32)  # short, mid and long rings
        self.flags = np.zeros((pixels, 3, self.nSamples), bool)
        self.phases = np.zeros((pixels, 3), int)
        self.clocks, self.draws = [0, 0, 0], [0, 0, 0]

    def _learn(self, colours: Floats, familiar: Flags, judged: Flags) -> None:
        for ring in (2, 1, 0):
            due = np.flatnonzero(judged & (self.phases[:, ring] == self.clocks[ring]))
            target = due, ring, self.draws[ring] % self.nSamples
            # The faster ring's oldest slot is this period's, or the next if the pixel has already written there.
            oldest = self.draws[ring - 1] + (self.phases[due, ring - 1] < self.clocks[ring - 1])
            source = due, ring - 1, oldest % self.nSamples
            self.samples[target] = self.samples[source] if ring else colours[due]
            self.flags[target] = self.flags[source] if ring else familiar[due]

    def _tick(self, rate: float) -> None:
        log_retained = math.log(1 - rate) if rate < 1 else -math.inf
        short = int(math.log(0.7) / log_retained) + 1
        mid = int(math.log(0.4) / log_retained) - short + 1
        long = int(math.log(0.1) / log_retained) - short - mid + 1
        for ring, span in enumerate((short, mid, long)):
            period = span // self.nSamples + 1
            self.clocks[ring] += 1
            if self.clocks[ring] >= period:
                self.clocks[ring] = 0
                self.draws[ring] += 1
                self.phases[:, ring] = np.minimum(self._lots(ring) * period // 2**30, 255)

    def _lots(self, ring: int) -> NDArray[np.int64]:
        """Uniform on [0, 2^30)."""
        digest = blake2s(struct.pack("<3q", self.seed, ring, self.draws[ring]), digest_size=4).digest()
        draw = int.from_bytes(digest, "little") // 2 | 1
        hashed = np.arange(1, len(self.samples) + 1, dtype=np.int64) * 0x9E3779B1 % 2**32
        return np.asarray((hashed ^ hashed >> 15) * draw % 2**32 // 4, np.int64)
