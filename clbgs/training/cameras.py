"""How a scene is filmed: the camera's motion, the light, the weather, the sensor and the encoder."""

import numpy as np

from clbgs.support.arrays import Array
from clbgs.training.drawing import CORNER, SIDE, Chance, blurred, cv2, look


class Mount:
    """Fixed, trembling, shaking or on the move."""

    def __init__(self, chance: Chance) -> None:
        self._chance = chance
        self.travels = chance.has(0.14)
        self._tremor = chance.maybe(0.4 if self.travels else 0.15, 0.08, 3)
        self._speed = chance.direction() * (chance.scale(0.1, 4) if self.travels else chance.maybe(0.06, 0.005, 0.05))
        self._turn, self._zoom = chance.normal(0.003, 2) * self.travels * chance.has(0.5)
        self._swing = chance.scale(0.01, 0.1)

    def to_first_frame(self, time: int) -> Array:
        """The homography from this frame's pixels."""
        swung = float(np.sin(self._swing * time) / self._swing)
        angle = np.degrees(self._turn * swung) + self._tremor * self._chance.normal(0.1, 1)[0]
        motion = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), float(angle), float(np.exp(self._zoom * swung)))
        motion[:, 2] += self._speed * (swung if self.travels else time) + self._chance.normal(self._tremor)
        return np.vstack([motion, [0, 0, 1]])


class _Facade:
    """Sun or cloud changes the light on all the view, and far more on one surface, right up to that surface's edges."""

    def __init__(self, chance: Chance, length: int) -> None:
        self._spot, self._tolerance = (chance.index(SIDE), chance.index(SIDE)), chance.scale(12, 40)
        self._start, self._span = chance.index(length), chance.scale(3, 30)
        self._own = chance.between(0.2, 0.7) * (-1) ** chance.has(0.35)
        self._shared = self._own * chance.between(0, 0.7)
        self._surface = np.zeros((SIDE, SIDE), np.float32)

    def exponent(self, time: int, world: Array, picture: Array) -> Array:
        if time == 0:
            soft = np.array([blurred(plane, 0.8) for plane in picture])
            gaps = np.linalg.norm(soft - soft[:, *self._spot, None, None], axis=0)
            self._surface = (2 - 1.5 * gaps / self._tolerance).clip(0, 1)
        surface = look(self._surface, world - CORNER)
        return np.asarray(
            np.float32(np.clip((time - self._start) / self._span, 0, 1)) * (self._shared + self._own * surface)
        )


class Lighting:
    """Switches, sun, clouds, exposure, white balance, dusk and flicker."""

    def __init__(self, chance: Chance, length: int) -> None:
        self._changes = []
        for _ in range((0, 0, 0, 1, 1, 1, 2, 3)[chance.index(8)] * (1 + length // 200)):
            kind = chance.index(4)
            field = chance.field(chance.scale(25, 120)) * chance.scale(0.03, 0.6) if kind < 2 else None
            if kind == 2:
                field = chance.region(
                    chance.between(0.15, 0.7), chance.scale(25, 120), chance.scale(2, 30)
                ) * chance.normal(0.35, 1)
            everywhere = (chance.normal(0.33, 1) - 0.08) * chance.has(0.6) + chance.normal(chance.scale(0.005, 0.12), 3)
            drift = chance.normal(chance.maybe(0.3, 0.2, 2))
            span = chance.scale(5 if kind == 2 else 0.7, max(60, length))
            self._changes.append((field, everywhere[:, None, None], drift, chance.index(length), span))
        # Surfaces take new light unevenly: a sky keeps its own, and a wall by a door gets more than the floor.
        self._by_tone = chance.normal(chance.scale(0.1, 0.45), 5) * chance.has(0.25)
        if chance.has(0.5):
            self._by_tone[:3], self._by_tone[3:] = 1.5 * self._by_tone[0], 0
        self._tones = np.sort(chance.rng.uniform(20, 240, 5))
        self._turns_at, self._turning = chance.index(length), chance.scale(1.5, max(60, length))
        self._facade = _Facade(chance, length) if chance.has(0.14) else None
        # The lights of a dark room are switched on.
        self._dark_until, self._darkness = chance.index(length) * chance.has(0.04), chance.scale(0.04, 0.4)
        self._brightening = chance.scale(0.7, 20)
        self._flicker, self._bands = (
            chance.maybe(0.15, 0.003, 0.05),
            np.arange(SIDE, dtype=np.float32)[:, None] * chance.between(0, 0.2),
        )

    def shine(self, time: int, world: Array, picture: Array) -> None:
        exponent = self._flicker * np.sin(self._bands + 2.1 * time)
        if self._by_tone.any() and time > self._turns_at:
            gains = np.interp(np.arange(256), self._tones, self._by_tone).astype(np.float32)
            share = min(1.0, (time - self._turns_at) / self._turning)
            exponent = exponent + cv2.LUT(cv2.convertScaleAbs(blurred(picture[1], 1.5)), share * gains)
        if self._facade:
            exponent = exponent + self._facade.exponent(time, world, picture)
        for field, everywhere, drift, start, span in self._changes:
            if time > start:
                share = min(1.0, (time - start) / span)
                picture *= np.exp(share * everywhere / len(self._changes) ** 0.5)
                if field is not None:
                    exponent = exponent + share * look(field, cv2.add(world, (*(drift * time).tolist(), 0, 0)))
        if self._dark_until:
            exponent = exponent + float(
                np.log(self._darkness) * np.clip(1 - (time - self._dark_until) / self._brightening, 0, 1)
            )
        picture *= np.exp(exponent)


class Sensor:
    """Takes pictures to BGR frames. `fineness` is log2 of how much they are taken to have been reduced."""

    def __init__(self, chance: Chance, length: int, fineness: int) -> None:
        self._chance = chance
        self._rain = chance.maybe(0.12, 0.7, 16) * (fineness < 2)
        self._fall, self._girth = (
            np.array([chance.normal(0.3, 1)[0], 1]) * chance.scale(2, 45),
            (1, 1, 1, 2, 3)[chance.index(5)],
        )
        self._rain_starts = chance.index(length) * chance.has(0.4)
        self._is_grey = chance.has(0.3)
        self._switch = chance.index(length) if chance.has(0.13) and not self._is_grey else length
        self._starts_grey = self._switch < length and chance.has(0.3)
        self._mix = chance.rng.dirichlet([3, 5, 3]).astype(np.float32)
        self._glow = np.exp(
            chance.field(chance.scale(60, 200), SIDE) * chance.between(0.05, 0.35) + chance.normal(0.2, 1)
        )
        self._haze = chance.between(0, 50)
        self._order, self._saturation = chance.rng.permutation(3), chance.scale(0.3, 1.5)
        self._gain = chance.scale(0.1, 0.5) if chance.has(0.25) else chance.between(0.65, 1.25)
        self._floor = chance.between(0, 200 * (1 - self._gain)) if self._gain < 0.5 and chance.has(0.5) else 0
        self._noise = chance.scale(0.25, 9) * min(1, self._gain + 0.4) / 1.5**fineness
        self._noise_rises, self._later_noise = chance.index(length) if chance.has(0.07) else length, chance.scale(3, 20)
        self._noise_grain, self._softness = chance.maybe(0.3, 0.5, 1.2), chance.maybe(0.3, 0.5, 1.3) * (not fineness)
        self._quality = int(chance.between(12, 95)) if chance.has(0.4) and not fineness else 0
        # A starved encoder keeps each key frame's noise until the next.
        self._key_interval = 8 + chance.index(40) if chance.has(0.2) else 1
        if self._key_interval > 1 and not fineness:
            self._noise, self._quality = chance.scale(2, 10), int(chance.between(10, 50))
        self._pattern = chance.noise()

    def film(self, time: int, picture: Array) -> Array:
        chance = self._chance
        if time == 0:  # the exposure is set once
            self._gain = min(self._gain, 190 / max(float(np.median(picture[:, ::8, ::8])), 1))
        if self._rain and time >= self._rain_starts:
            drops = np.zeros((SIDE, SIDE), np.float32)
            for start in chance.rng.integers(-8, SIDE, (chance.rng.poisson(self._rain), 2)):
                end = start + self._fall * chance.between(0.5, 1)
                cv2.line(drops, start.tolist(), end.astype(int).tolist(), chance.between(0.2, 1), self._girth)
            picture += blurred(drops, 0.7) * (255 - picture)
        grey = np.tensordot(self._mix, picture, 1)
        is_infrared = (time >= self._switch) != self._starts_grey
        if self._is_grey or is_infrared:
            picture = ((grey + self._haze) * self._glow if is_infrared else grey)[None]
        else:
            picture = grey + self._saturation * (picture[self._order] - grey)
        if self._softness:
            picture = np.array([blurred(plane, self._softness) for plane in picture])
        if time % self._key_interval == 0:
            self._pattern = chance.noise()[: len(picture)]
            if self._noise_grain:
                self._pattern = np.array([blurred(plane, self._noise_grain) for plane in self._pattern]) * 2
        noise = self._later_noise if time >= self._noise_rises else self._noise
        picture = picture * self._gain + (self._floor + noise * self._pattern[: len(picture)])
        frame = cv2.merge([cv2.convertScaleAbs(np.maximum(plane, 0)) for plane in picture] * (3 // len(picture)))
        if self._quality:
            frame = cv2.imdecode(
                cv2.imencode(".jpg", frame, (cv2.IMWRITE_JPEG_QUALITY, self._quality))[1], cv2.IMREAD_COLOR
            )
        return np.asarray(frame)
