"""Memory on the device. Two declarations are the same memory only if they are the same object."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from clbgs.support.arrays import Array, parts


class Grid(NamedTuple):
    """The size of a picture at some resolution."""

    height: int
    width: int

    def reduced(self, factor: int) -> Grid:
        return Grid(parts(self.height, factor), parts(self.width, factor))

    def padded(self, multiple: int) -> Grid:
        return Grid(*(length * multiple for length in self.reduced(multiple)))


@dataclass(frozen=True, eq=False)
class Plane:
    """`layers` x `depth` values for each pixel of a grid. Kernels see it as vectors of one tile each.

    A tile's `depth` values lie together, and layers lie apart, so a layer that a tile skips costs no bandwidth.
    """

    name: str
    dtype: DTypeLike
    grid: Grid
    layers: int = 1
    depth: int = 1
    limit: int | None = None  # kernels index with these values, so a file may hold only 0..limit

    @property
    def shape(self) -> tuple[int, ...]:
        """The neutral layout, which files and oracles see."""
        return self.layers, self.depth, *self.grid

    def device_bytes(self, lanes: int) -> int:
        return math.prod(self.shape[:3]) * parts(self.grid.width, lanes) * lanes * np.dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Table:
    """Values that have the same layout on every device."""

    name: str
    dtype: DTypeLike
    shape: tuple[int, ...]
    limit: int | None = None

    def device_bytes(self, lanes: int) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class PerTile:
    """Scratch values for each tile. They are never read back, since their number depends on the device."""

    name: str
    dtype: DTypeLike
    grid: Grid
    depth: int = 1

    def device_bytes(self, lanes: int) -> int:
        return self.depth * self.grid.height * parts(self.grid.width, lanes) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Constant:
    """A read-only table. A context holds one copy for all its models, and a model file holds only its digest."""

    name: str
    values: Array

    @property
    def dtype(self) -> DTypeLike:
        return self.values.dtype

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.values.tobytes()).hexdigest()

    def device_bytes(self, lanes: int) -> int:
        return self.values.nbytes


type State = Plane | Table
type Memory = Plane | Table | PerTile | Constant
