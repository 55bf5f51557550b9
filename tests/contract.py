"""The scene and the comparisons that the contract tests share."""

import copy
from functools import cache

import numpy as np
from footage import encode, palette_video

OBJECT = np.s_[24:40, 24:40]
# Algorithms that pool over space may round a corner or widen an outline.
OBJECT_CORE, NEAR_OBJECT = np.s_[26:38, 26:38], np.s_[20:44, 20:44]
TEXTURE = np.random.default_rng(1).uniform(60, 160, (64, 64, 3))


def scene(length, seed=0, with_object=False):
    """A random texture with noise of sigma 2, and perhaps a red square."""
    still = TEXTURE.copy()
    if with_object:
        still[OBJECT] = 0, 0, 255
    frames = still + np.random.default_rng(seed).normal(0, 2, (length, *still.shape))
    return np.rint(frames).clip(0, 255).astype(np.uint8)


def object_mask():
    mask = np.zeros(TEXTURE.shape[:2], np.uint8)
    mask[OBJECT] = 1
    return mask


def assert_finds_only_the_object(mask):
    elsewhere = np.ones(mask.shape, bool)
    elsewhere[NEAR_OBJECT] = False
    assert (mask[OBJECT_CORE] == 255).mean() > 0.95
    assert (mask[elsewhere] != 0).mean() < 0.02


@cache
def _trained(kind):
    subtractor = kind()
    subtractor.applyBatch(scene(500, seed=500))
    return subtractor


def trained(kind):
    """A subtractor that has seen 500 frames of the scene."""
    return copy.deepcopy(_trained(kind))


def busy(length=24, size=(21, 37), channels=3, dtype=np.uint8, seed=0):
    """Frames whose masks depend on everything that the model has seen."""
    return encode(palette_video(seed, length, size, channels), dtype)


def masks_of(subtractor, frames, **arguments):
    return np.array([subtractor.apply(frame, **arguments) for frame in frames])


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_model(actual, expected, but=()):
    ours, theirs = actual._snapshot(), expected._snapshot()
    assert (ours.algorithm, ours.parameters, ours.format) == (theirs.algorithm, theirs.parameters, theirs.format)
    assert ours.counters == theirs.counters
    np.testing.assert_array_equal(ours.roi, theirs.roi)
    assert ours.planes.keys() == theirs.planes.keys()
    for name in ours.planes.keys() - set(but):
        np.testing.assert_array_equal(ours.planes[name], theirs.planes[name], err_msg=name)


def accessors(subtractor, name):
    stem = name if name == "kNNSamples" else name[0].upper() + name[1:]
    return getattr(subtractor, f"get{stem}"), getattr(subtractor, f"set{stem}")


def another_value(parameter):
    """An allowed value near the default."""
    default = parameter.default
    if default is None:
        return 0.0, 510.0
    if parameter.choices:
        return next(choice for choice in parameter.choices if choice != default)
    if isinstance(default, bool):
        return not default
    step = 1 if isinstance(default, int) else abs(default) / 8 or 0.125
    return round(default + step if parameter.high is None or default + step <= parameter.high else default - step, 9)
