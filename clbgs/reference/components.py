"""The objects in a mask, by flood fill."""

from itertools import product
from typing import NamedTuple

import numpy as np

from clbgs.support.arrays import Array


class Region(NamedTuple):
    box: tuple[int, int, int, int]  # x, y, width, height
    area: int
    centroid: tuple[float, float]
    moving_share: float


def regions_of(mask: Array, moving: Array) -> list[Region]:
    """The 8-connected regions of 255, in raster order of their first pixels. `moving` marks pixels."""
    foreground = [(y, x) for y, x in np.argwhere(mask == 255).tolist()]
    unvisited, regions = set(foreground), []
    for first in foreground:
        if first not in unvisited:
            continue
        unvisited.remove(first)
        members = [first]
        for y, x in members:
            neighbours = unvisited.intersection(product((y - 1, y, y + 1), (x - 1, x, x + 1)))
            unvisited -= neighbours
            members += neighbours
        ys, xs = np.transpose(members)
        box = int(xs.min()), int(ys.min()), int(np.ptp(xs)) + 1, int(np.ptp(ys)) + 1
        regions.append(Region(box, len(members), (xs.mean(), ys.mean()), moving[ys, xs].mean()))
    return regions
