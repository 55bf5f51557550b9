"""A convolutional network as data, which the kernels, their oracle and training all follow."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from clbgs.support.arrays import Array

CELL_LEVEL = 3  # a cell, the unit that is judged or skipped, is this many halvings of a pixel
CELL = 1 << CELL_LEVEL
# The input and every map hold 16-bit multiples of 1 / VALUE_UNITS, limited to GREATEST_VALUE of them either way.
VALUE_UNITS, GREATEST_VALUE = 256, 16383


class Activity(IntEnum):
    """Of a cell. Every map is zero over a cell that is not active."""

    QUIET = 0
    STALE = 1  # active until now, so the maps must be cleared
    ACTIVE = 2


class Layer(NamedTuple):
    """A convolution and a ReLU. A side of 3 keeps the map's size, and adds its input if the channels match."""

    side: int  # 2 halves the map
    outputs: int
    # Whether a linear projection to four children is added to the last map of twice the size, which is the next
    # layer's input. From half size, that gives the network's results.
    spreads: bool = False


class Wiring(NamedTuple):
    """A layer in its place."""

    layer: Layer
    level: int  # halvings of its output
    inputs: int
    projected: int  # channels of each child; 0 if it does not spread

    @property
    def is_residual(self) -> bool:
        return self.layer.side == 3 and self.inputs == self.layer.outputs


def wire(layers: Sequence[Layer], inputs: int, results: int) -> Iterator[Wiring]:
    level, channels = 0, {0: results}
    for layer in layers:
        level += layer.side == 2
        channels[level] = layer.outputs
        yield Wiring(layer, level, inputs, channels[level - 1] if layer.spreads else 0)
        level -= layer.spreads
        inputs = channels[level]


def weight_shift(weight: Array, bias: Array) -> int:
    """The most binary places for a layer's weights at which they fit 16 bits, and no sum can pass 32."""
    rows = np.abs(weight.reshape(len(weight), -1).astype(float))
    greatest_sum = (rows.sum(1) * GREATEST_VALUE + np.abs(bias.astype(float)) * VALUE_UNITS).max()
    return int(np.log2(min(0.98 * 2**31 / (greatest_sum + 1), 32767 / (rows.max() + 0.5))))
