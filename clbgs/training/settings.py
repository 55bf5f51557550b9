"""What lies behind the actors: real footage, or a still picture with leaves, water, spray or smoke."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from clbgs.evaluation.datasets import FOREGROUND, UNKNOWN
from clbgs.support.arrays import Array
from clbgs.training.drawing import CORNER, PIXELS, SIDE, WORLD, Chance, blurred, channels_first, cv2, look
from clbgs.training.library import Library

Effect = Callable[[int, Array, Array], None]
"""Changes a picture in place, given the time and each pixel's place in the world."""


class Setting(Protocol):
    is_wet: bool

    def show(self, time: int, where: Array) -> tuple[Array, Array]:
        """A picture and its labels. `where` gives each pixel's place in the first frame."""


def in_world(where: Array) -> Array:
    return where + CORNER


class RealSetting:
    """A part of a labelled sequence, played back and forth at some pace."""

    is_wet = False

    def __init__(self, chance: Chance, library: Library, length: int) -> None:
        self._reel = reel = library.reel(chance)
        focus = reel.busy[chance.index(len(reel.busy))]
        size = np.array(reel.frames[0].shape[1::-1])
        span = min(SIDE * chance.scale(0.6, 2.8), *size)
        places = np.argwhere(reel.labels[focus] == (FOREGROUND if chance.has(0.7) else 0))[:, ::-1]
        centre = places[chance.index(len(places))] + chance.normal(span / 5) if len(places) else size / 2
        stretch = np.diag([span / SIDE * (-1) ** chance.has(0.5), span / SIDE])
        stretch = stretch[::-1] if chance.has(0.15) else stretch
        self._to_reel = np.column_stack(
            [stretch, centre.clip(span / 2, size - span / 2) - stretch @ [SIDE / 2, SIDE / 2]]
        )
        self._pace = (1, 1, 1, 2, 3, -1, -2)[chance.index(7)]
        self._start = focus - self._pace * int(length * chance.between(0.3, 1))
        self._first: tuple[Array, Array] | None = None

    def show(self, time: int, where: Array) -> tuple[Array, Array]:
        last = len(self._reel.frames) - 1
        index = abs((self._start + self._pace * time + last) % (2 * last) - last)
        where = cv2.transform(where, self._to_reel)
        frame, labels = self._reel.frames[index], self._reel.labels[index]
        if self._first is None:
            self._first = frame, (labels > 50).view(np.uint8)
        picture, shown = channels_first(look(frame, where)), look(labels, where, nearest=True)
        first_frame, unknowable = self._first
        if unknowable.any():  # an object that has stood here from the start
            unknowable &= cv2.absdiff(frame, first_frame)[..., 1] < 20
            shown[(look(unknowable, where, nearest=True) > 0) & (shown == FOREGROUND)] = UNKNOWN
        return picture, shown


class MadeSetting:
    def __init__(self, chance: Chance, library: Library, *, has_depth: bool, is_still: bool) -> None:
        plate = (
            chance.surface(WORLD)
            if chance.has(0.45 if is_still else 0.08)
            else library.texture(chance, WORLD, 1500, 0.45)
        )
        if chance.has(0.18):  # a sky or a lamp, too bright for the camera
            plate = plate * (1 + chance.region(0.3, 60, 30)[..., None] * np.float32(chance.between(1, 5)))
        self._sways: list[tuple[Array, float, float]] = []
        if chance.has(0.35) and not is_still:
            leafy = chance.region(chance.between(0.1, 0.9), 60, chance.scale(1, 8))[..., None]
            leaves = np.tanh(chance.field(chance.scale(1.5, 8)) * chance.scale(0.5, 4))[..., None]
            plate = (plate + leafy * leaves * np.float32(chance.scale(8, 80))).clip(0, None)
            reach = chance.scale(0.3, 5)
            for _ in range(3):
                sway = chance.field(chance.scale(5, 60), channels=2) * leafy * reach * chance.between(0.3, 1)
                self._sways.append((sway, chance.scale(0.04, 1.2), chance.between(0, 7)))
        self._plate = np.ascontiguousarray(plate, np.float32)
        # Near things shift more than far ones when the camera moves.
        self._nearness = None
        if has_depth and chance.has(0.6):
            nearness = chance.field(70) + 2 * chance.has(0.5) * chance.region(0.25, 40, 30)
            self._nearness = cv2.merge([nearness * chance.scale(0.01, 0.12)] * 2)
        makers = [
            make for make, share in ((_water, 0.35), (_spray, 0.06), (_smoke, 0.1), (_surge, 0.12)) if chance.has(share)
        ]
        self._effects = [make(chance) for make in makers if not is_still]
        self.is_wet = _water in makers and not is_still

    def show(self, time: int, where: Array) -> tuple[Array, Array]:
        world = moved = in_world(where)
        if self._nearness is not None:
            moved = moved + look(self._nearness, world) * (where - PIXELS).clip(-60, 60)
        for sway, pace, phase in self._sways:
            moved = moved + look(sway, world) * np.float32(np.sin(pace * time + phase))
        picture = channels_first(look(self._plate, moved))
        for effect in self._effects:
            effect(time, world, picture)
        return picture, np.zeros((SIDE, SIDE), np.uint8)


def _flow(chance: Chance, grain: float, speed: float, churn: float) -> Callable[[int, Array], Array]:
    """A field that travels and changes as it goes."""
    fields, drift = chance.field(grain, 128, 3), chance.direction() * np.float32(speed)
    paces, phases = churn * chance.rng.uniform(0.5, 1.5, 3), chance.rng.uniform(0, 7, 3)

    def at(time: int, where: Array) -> Array:
        return np.asarray(
            cv2.transform(
                look(fields, cv2.add(where, (*(drift * time % 256).tolist(), 0, 0))),
                0.8 * np.sin(paces * time + phases)[None],
            )
        )

    return at


def _water(chance: Chance) -> Effect:
    """Swell, ripples and glitter, with foam on the crests."""
    wet = chance.region(chance.between(0.6, 1), 200, 30) if chance.has(0.4) else None
    squeeze = np.array([[1 / chance.scale(1, 6), chance.normal(0.2, 1)[0], 0], [chance.normal(0.08, 1)[0], 1, 0]])
    tone, tint = (chance.colour() * 0.65 + 30)[:, None, None], (1 + chance.normal(0.1, 3))[:, None, None]
    liveliness = chance.scale(0.3, 3)
    waves = [
        (
            _flow(
                chance,
                chance.scale(low, high),
                liveliness * chance.scale(0.1, 1.5),
                liveliness * chance.scale(0.02, 0.6) / low**0.5,
            ),
            chance.scale(2, 32),
        )
        for low, high in ((14, 50), (4, 12), (1.2, 3.5))
    ]
    crest, foam, roughening = chance.between(5, 50), chance.maybe(0.55, 0.5, 8), chance.maybe(0.5, 0.02, 0.15)

    def effect(time: int, where: Array, picture: Array) -> None:
        squeezed = cv2.transform(where, squeeze)
        swell, ripples, glitter = (flow(time, squeezed) * np.float32(height) for flow, height in waves)
        height = swell + ripples + glitter * (1 + roughening * swell).clip(0.2, 3)
        surface = (tone + tint * (height + foam * np.maximum(height - crest, 0))).clip(5, 270)
        picture += (surface - picture) * (1 if wet is None else look(wet, where))

    return effect


def _spray(chance: Chance) -> Effect:
    """A fountain, a screen or sun through leaves: a place that flickers."""
    place, flow = (
        chance.region(chance.between(0.05, 0.4), 30, chance.scale(1, 10)),
        _flow(chance, chance.scale(1.2, 5), 2, chance.scale(0.3, 2)),
    )
    density = chance.between(-0.5, 0.6)

    def effect(time: int, where: Array, picture: Array) -> None:
        picture += (240 - picture) * (look(place, where) * (density + 0.4 * flow(time, where)).clip(0, 1))

    return effect


def _surge(chance: Chance) -> Effect:
    """A breaking wave, a plume or blown snow: a dense body whose soft, billowing front comes and goes."""
    speed, tone = chance.scale(0.3, 2.5), chance.between(170, 255) if chance.has(0.85) else chance.between(30, 120)
    billows, wisps = (
        _flow(chance, chance.scale(25, 60), speed, chance.scale(0.01, 0.06) * speed),
        _flow(chance, chance.scale(4, 12), speed, chance.scale(0.05, 0.2) * speed),
    )
    across, steepness, raggedness = chance.direction() / 40, chance.scale(1, 5), chance.between(0.1, 0.35)
    tide, pace, phase, shading = chance.between(0, 1.2), 0.025 * speed, chance.between(0, 7), chance.scale(0.5, 6)

    def effect(time: int, where: Array, picture: Array) -> None:
        fine = wisps(time, where)
        depth = (where - WORLD / 2) @ across + 0.6 * billows(time, where) + raggedness * fine
        opacity = 0.5 + 0.5 * np.tanh(steepness * (depth + np.float32(tide * np.sin(pace * time + phase))))
        picture += (tone + shading * fine - picture) * opacity

    return effect


def _smoke(chance: Chance) -> Effect:
    speed, tone, density = chance.scale(0.3, 3), chance.between(60, 240), chance.between(-0.1, 0.5)
    billows, wisps, depth = (
        _flow(chance, chance.scale(20, 50), speed, 0.05 * speed),
        _flow(chance, chance.scale(5, 14), speed, 0.1 * speed),
        chance.scale(0.1, 0.45),
    )

    def effect(time: int, where: Array, picture: Array) -> None:
        opacity = (density + depth * (billows(time, where) + 0.35 * wisps(time, where))).clip(0, 0.95)
        picture += (tone - picture) * blurred(opacity, 1)

    return effect
