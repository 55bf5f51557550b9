"""Opens ASILK models of version 1, whose verdicts came from rules and whose working scale could differ."""

import math
from dataclasses import replace

import numpy as np

from clbgs.algorithms.judged.design import asilk_design, working_scale
from clbgs.declarations.algorithm import Migration, Snapshot
from clbgs.declarations.asilk import AGE_UNITS, LEVEL_UNITS, SCORE_UNITS, SHARE_UNITS, SLOTS, Field
from clbgs.declarations.planes import Grid, Plane, State, Table
from clbgs.declarations.pose import MARGIN
from clbgs.support.arrays import Array, parts

_BLOCK, _OLD_SLOTS = 16, 5
_TO_SHADE = np.array([[0.25, 0.5, 0.25], [0.5, -0.25, -0.25], [0, -0.5, 0.5]])
_OLDEST = 2000


def _old_scale(snapshot: Snapshot) -> int:
    assert snapshot.format is not None
    return int(snapshot.parameters["downscale"]) or max(1, math.isqrt(math.prod(snapshot.format.size) // 120_000))


def _old_planes(snapshot: Snapshot) -> tuple[State, ...]:
    """Those that still mean something."""
    assert snapshot.format is not None
    height, width = snapshot.format.size.reduced(_old_scale(snapshot))
    blocks = parts(width, _BLOCK)
    return (
        Table("slots", np.int16, (_OLD_SLOTS, height, blocks, 5, _BLOCK)),
        Table("records", np.uint16, (height, blocks, _OLD_SLOTS + 4, _BLOCK)),
        Table("held", np.int32, (height, blocks * _BLOCK), limit=2**30 + 1),
        Table("scores", np.int16, (height, blocks * _BLOCK)),
        Table("log_gains", np.float32, (parts(height, _BLOCK), blocks)),
        Table("status", np.int32, (7,), limit=2**20),
        Plane("backdrop", np.float32, snapshot.format.size, depth=snapshot.format.channels),
    )


def _unblocked(values: Array) -> Array:
    """From ... x rows x blocks x fields x pixels to ... x fields x rows x columns."""
    by_field = np.moveaxis(values, -2, -4)
    return by_field.reshape(*by_field.shape[:-2], -1)


def _background(snapshot: Snapshot, gains: Array) -> Array:
    """As version 1 drew it, in levels: channels x height x width."""
    assert snapshot.format is not None
    rows, columns = (np.arange(length) // (_old_scale(snapshot) * _BLOCK) for length in snapshot.format.size)
    levels = np.nan_to_num(snapshot.planes["backdrop"][0] * gains[np.ix_(rows, columns)]).clip(-511, 511)
    is_bytes = snapshot.format.dtype == np.uint8 and snapshot.parameters["valueRange"] is None
    return np.asarray(np.rint(levels) if is_bytes else levels)


def _means(pictures: Array, scale: int, working: Grid) -> Array:
    spare = [(0, 0), *((0, length * scale - given) for length, given in zip(working, pictures.shape[1:], strict=True))]
    return np.asarray(
        np.pad(pictures, spare, "edge").reshape(-1, working.height, scale, working.width, scale).mean((2, 4))
    )


def _convert(snapshot: Snapshot) -> Snapshot:
    frames, old = snapshot.format, snapshot.planes
    assert frames is not None
    scale = working_scale(frames.size, snapshot.parameters["downscale"])
    working, gains = frames.size.reduced(scale), np.exp(np.nan_to_num(old["log_gains"]).clip(-6, 6))
    rows, columns = (
        np.minimum(np.arange(count) * scale + scale // 2, length - 1) // _old_scale(snapshot)
        for count, length in zip(working, frames.size, strict=True)
    )
    at = np.s_[..., rows[:, None], columns]
    records, held, background = (
        _unblocked(old["records"])[at],
        old["held"][at].clip(0, 2**30 - 1),
        _background(snapshot, gains),
    )
    means = _means(background, scale, working)
    shade = np.tensordot(_TO_SHADE, means[[0, 1, 2] if frames.channels >= 3 else [0, 0, 0]], 1)
    vectors = _unblocked(old["slots"])[:SLOTS, :3][at] / LEVEL_UNITS * gains[rows[:, None] // _BLOCK, columns // _BLOCK]
    age, is_grey = max(1, min(int(old["status"][0]), _OLDEST)), old["status"][2]
    vectors[:, 1] *= not is_grey  # that field held the surrounding luma
    spread = 0.8 * records[_OLD_SLOTS] / 2048
    is_object = (held > 0) & (old["scores"][at] < -2 * SCORE_UNITS)

    fields = np.zeros((Field.FIELDS, *working))
    fields[Field.BACKGROUND : Field.WEIGHT] = LEVEL_UNITS * np.concatenate([shade, shade, shade, *vectors])
    fields[Field.WEIGHT : Field.SPREAD] = records[:SLOTS] * (SHARE_UNITS / 2**15)
    fields[[Field.SPREAD, Field.UNREST, Field.DEVIATION, Field.BLIND_DEVIATION]] = LEVEL_UNITS * spread
    fields[[Field.BELIEF, Field.HABIT]] = SHARE_UNITS * is_object
    fields[[Field.SEEN, Field.AVERAGED, Field.LIVED]] = AGE_UNITS * age * (records[0] > 0)
    fields[[Field.HELD_HIGH, Field.HELD_LOW]] = np.divmod(held, 2**15)
    fields[Field.BLIND_LUMA] = fields[Field.BACKGROUND]
    fields[Field.OPACITY] = LEVEL_UNITS * means[-1] * (frames.channels % 2 == 0)

    planes = {plane.name: np.zeros(plane.shape, plane.dtype) for plane in asilk_design(frames, scale, None).planes}
    inner = slice(MARGIN, MARGIN + working.height), slice(MARGIN, MARGIN + working.width)
    planes["scene"].transpose(0, 2, 1)[inner] = np.rint(fields).clip(-32767, 32767).transpose(1, 2, 0)
    planes["scores"][inner] = old["scores"][at]
    if scale > 1:
        planes["backdrop"][0] = np.rint(background * LEVEL_UNITS)
    counters = {"frames": snapshot.counters["frames"], "owed_pace": snapshot.counters["owed_updates"]}
    return replace(snapshot, counters=counters, planes=planes)


FROM_VERSION_1 = Migration(("frames", "owed_updates"), _old_planes, _convert)
