"""The labelling problem of Cheng et al. 2011, Eqs. 25 to 27, its exact solution, and the paper's approximate one."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Right, left, down, up: the order in which a pixel offers its excess.
_SHIFTS = ((0, 1), (0, -1), (1, 0), (-1, 0))
_OPPOSITE = [1, 0, 3, 2]


@dataclass(frozen=True)
class CutProblem:
    surplus: Doubles  # a pixel's cost as background, less its cost as foreground
    right: Doubles  # cost of differing from the pixel to the right; 0 in the last column
    down: Doubles

    @classmethod
    def of_frame(
        cls, scores: Doubles, colours: Doubles, thresholds: tuple[float, float], lambdas: tuple[float, float]
    ) -> CutProblem:
        """`colours` is height x width x channels on 0..255; both pairs are (low, high)."""
        surplus = np.maximum(thresholds[1] - scores, 0) - np.maximum(scores - thresholds[0], 0)
        right, down = (
            lambdas[1] - np.minimum(lambdas[1] - lambdas[0], np.abs(np.diff(colours, axis=axis)).sum(axis=2) / 255)
            for axis in (1, 0)
        )
        return cls(surplus, np.pad(right, ((0, 0), (0, 1))), np.pad(down, ((0, 1), (0, 0))))

    def rounded(self, units: float) -> CutProblem:
        return CutProblem(np.rint(self.surplus * units), np.rint(self.right * units), np.rint(self.down * units))

    def energy(self, foreground: Flags) -> float:
        """Eq. 25, less what each pixel pays under either label."""
        own = np.maximum(np.where(foreground, -self.surplus, self.surplus), 0).sum()
        across = self.right[:, :-1][foreground[:, :-1] != foreground[:, 1:]].sum()
        return float(own + across + self.down[:-1][foreground[:-1] != foreground[1:]].sum())

    def cut_exactly(self) -> tuple[float, Flags]:
        """The least energy, and the largest foreground that has it, by PyMaxflow from the [test] extra."""
        graph = import_module("maxflow").Graph[float]()
        nodes = graph.add_grid_nodes(self.surplus.shape)
        graph.add_grid_edges(nodes, self.right, [[0, 0, 0], [0, 0, 1], [0, 0, 0]], symmetric=True)
        graph.add_grid_edges(nodes, self.down, [[0, 0, 0], [0, 0, 0], [0, 1, 0]], symmetric=True)
        graph.add_grid_tedges(nodes, np.maximum(self.surplus, 0), np.maximum(-self.surplus, 0))
        return graph.maxflow(), ~graph.get_grid_segments(nodes)

    def cut_in_steps(self, steps: int) -> Flags:
        """That many parallel push-relabel steps towards the sink, and as many back."""
        room = np.stack([self.right, _neighbours(self.right, 1), self.down, _neighbours(self.down, 3)])
        excess, room, _ = _push_relabel(self.surplus, room, steps)
        shortage, _, heights = _push_relabel(-excess, _reversed(room), steps)
        foreground: Flags = (shortage < 0) | ((shortage == 0) & (heights < steps))
        return foreground


def _neighbours(values: Doubles, direction: int) -> Doubles:
    """Each pixel's neighbour's value, or 0 past the border."""
    down, right = _SHIFTS[direction]
    return np.pad(values, 1)[1 + down :, 1 + right :][: values.shape[0], : values.shape[1]]


def _reversed(edges: Doubles) -> Doubles:
    return np.stack([_neighbours(edges[_OPPOSITE[direction]], direction) for direction in range(4)])


def _push_relabel(excess: Doubles, room: Doubles, steps: int) -> tuple[Doubles, Doubles, Doubles]:
    heights = np.zeros(excess.shape)
    for _ in range(steps):
        around = np.stack([_neighbours(heights, direction) for direction in range(4)])
        heights = np.where(excess < 0, 0, np.where(room > 0, around, np.inf).min(axis=0) + 1)
        sent = np.zeros(room.shape)
        for direction in range(4):
            is_downhill = heights > _neighbours(heights, direction)
            sent[direction] = np.clip(excess, 0, room[direction]) * is_downhill
            excess = excess - sent[direction]
        received = _reversed(sent)
        excess, room = excess + received.sum(axis=0), room - sent + received
    return excess, room, heights
