"""A network of `Layer`s that skips quiet cells, in NumPy. Maps are channels x height x width."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clbgs.declarations.layers import CELL, GREATEST_VALUE, VALUE_UNITS, Layer, weight_shift
from clbgs.support.arrays import Array


def run_network(
    layers: Sequence[Layer], weights: Mapping[str, Array], source: Array, active: Array, *, rounds: bool = True
) -> Array:
    """`active` has a flag for each cell. Every map, and the result, is zero where it covers no active cell.

    Unless it `rounds` as the kernels do, it is the network that was trained.
    """
    pixels = np.kron(active, np.ones((CELL, CELL), bool))

    def masked(values: Array) -> Array:
        side = len(pixels) // values.shape[1]
        return np.asarray(values * pixels.reshape(values.shape[1], side, -1, side).any((1, 3)))

    def affine(weight: Array, bias: Array, values: Array, axes: Sequence[int]) -> Array:
        weight, bias = weight.astype(float), bias.astype(float)
        if rounds:
            units = 2.0 ** weight_shift(weight, bias)
            weight, bias = np.rint(weight * units) / units, np.rint(bias * units * VALUE_UNITS) / (units * VALUE_UNITS)
        sums = np.tensordot(weight, values, (range(1, weight.ndim), axes)) + bias[:, None, None]
        return np.asarray(np.floor(sums * VALUE_UNITS + 0.5) / VALUE_UNITS if rounds else sums)

    limit = GREATEST_VALUE / VALUE_UNITS if rounds else np.inf
    current, finer = source.astype(np.float64), []
    for number, (side, outputs, spreads) in enumerate(layers):
        if side == 2:
            finer.append(current)
            windows = sliding_window_view(current, (2, 2), (1, 2))[:, ::2, ::2]
        else:
            windows = sliding_window_view(np.pad(current, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
        result = np.maximum(affine(weights[f"{number}.weight"], weights[f"{number}.bias"], windows, (0, 3, 4)), 0)
        current = masked(result + current if side == 3 and len(current) == outputs else result).clip(None, limit)
        if spreads:
            projected = affine(weights[f"{number}.projection"], weights[f"{number}.projection_bias"], current, (0,))
            _, height, width = current.shape
            children = (
                projected.reshape(-1, 2, 2, height, width).transpose(0, 3, 1, 4, 2).reshape(-1, 2 * height, 2 * width)
            )
            earlier = finer.pop()
            current = masked((children + earlier).clip(-limit, limit) if finer else children)
    return current
