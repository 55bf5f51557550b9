"""Runs a network of `Layer`s on the active cells of a picture."""

from collections.abc import Mapping, Sequence

import numpy as np

from clbgs.declarations.design import Launch, Program
from clbgs.declarations.layers import CELL_LEVEL, GREATEST_VALUE, VALUE_UNITS, Activity, Layer, weight_shift, wire
from clbgs.declarations.planes import Constant, Grid, Memory, Table
from clbgs.support.arrays import Array

GROUP = 16  # output channels that are summed together. A layer has a multiple of it
_MEMBER_CHANNELS = 2  # those that a work-item of a GPU takes
BLOCK = 16  # pixels of the input whose values for a pair of channels lie together


def input_table(name: str, grid: Grid, channels: int) -> Table:
    """For a grid whose sides are multiples of 16, and a multiple of 4 channels, which lie in pairs."""
    return Table(name, np.int16, (grid.height, grid.width // BLOCK, channels // 2, BLOCK, 2))


def by_pixel(table: Array) -> Array:
    """An input table's values as rows x columns x channels."""
    pairs = table.view(np.int32)[..., 0].transpose(0, 1, 3, 2)
    return np.ascontiguousarray(pairs).reshape(len(table), -1, table.shape[2]).view(np.int16)


class Network:
    """Its weights are named as in "0.weight", "0.bias", "7.projection" and "7.projection_bias".

    A convolution's are outputs x inputs x side x side. A projection's are 4 projected x outputs, where row 4 c + k
    is channel c of child k, as PyTorch's pixel_shuffle has them.
    """

    def __init__(self, layers: Sequence[Layer], inputs: int, results: int, weights: Mapping[str, Array]) -> None:
        self._wirings, self._constants, self._shifts = list(wire(layers, inputs, results)), [], []
        defines = {"GROUP": GROUP, "BLOCK": BLOCK, "CELL_LEVEL": CELL_LEVEL, "RESULTS": results}
        defines |= {"VALUE_UNITS": VALUE_UNITS, "GREATEST_VALUE": GREATEST_VALUE, "MEMBER_CHANNELS": _MEMBER_CHANNELS}
        self._program = Program(("common/crew.cl", "stages/network.cl"), None, defines, (Activity,))
        for number, wiring in enumerate(self._wirings):
            rows = weights[f"{number}.weight"].transpose(0, 2, 3, 1).reshape(wiring.layer.outputs, -1)
            tables = {"weights": np.column_stack([weights[f"{number}.bias"], rows])}
            if wiring.projected:
                rows = np.column_stack([weights[f"{number}.projection_bias"], weights[f"{number}.projection"]])
                by_child = rows.reshape(wiring.projected, 4, -1).transpose(1, 0, 2).reshape(rows.shape)
                tables["projection"] = by_child if wiring.level > 1 else rows
            shifts = {name: weight_shift(rows[:, 1:], rows[:, 0]) for name, rows in tables.items()}
            self._shifts.append({f"{name}_shift": shift for name, shift in shifts.items()})
            self._constants.append({name: _grouped(f"{number}.{name}", tables[name], shifts[name]) for name in tables})

    def launches(self, source: Table, cells: Table, results: Table) -> tuple[Launch, ...]:
        """`cells` holds each one's `Activity`. `results` is a float32 picture for each, and zero over other cells."""
        full, maps, launches = Grid(*results.shape[1:]), {0: results}, []
        for number, (wiring, constants) in enumerate(zip(self._wirings, self._constants, strict=True)):
            layer, level, inputs, projected = wiring
            grid = full.reduced(2**level)
            maps[level] = Table(f"map {number}", np.int16, (grid.height + 2, grid.width + 2, layer.outputs))
            writes: dict[str, Memory] = {"target": maps[level]}
            values = {"level": level, "side": layer.side, "inputs": inputs, "outputs": layer.outputs}
            values |= {"residual": wiring.is_residual, **self._shifts[number]}
            kind = "inner" if number else "first"
            if projected:
                kind, writes["next"], values["projected"] = (
                    "spreading" if level > 1 else "last",
                    maps[level - 1],
                    projected,
                )
            reads: dict[str, Memory] = {"source": source, "cells": cells, **constants}
            launches.append(
                Launch(
                    self._program,
                    f"{kind}_layer",
                    grid,
                    reads=reads,
                    writes=writes,
                    values=values,
                    crew=layer.outputs // _MEMBER_CHANNELS,
                    label=f"layer {number}",
                )
            )
            source = maps[level - layer.spreads]
        return tuple(launches)


def _grouped(name: str, rows: Array, shift: int) -> Constant:
    """From a bias and weights for each output to groups x words x GROUP. The bias makes the shift round."""
    scaled = np.pad(rows.astype(float), ((0, -len(rows) % GROUP), (0, 0))) * 2**shift
    biases = (np.rint(scaled[:, :1] * VALUE_UNITS) + 2**shift // 2).astype(np.int32)
    words = np.hstack([biases, np.rint(scaled[:, 1:]).astype(np.int16, "C").view(np.int32)])
    return Constant(name, np.ascontiguousarray(words.reshape(-1, GROUP, words.shape[1]).transpose(0, 2, 1)))
