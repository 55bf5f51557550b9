"""The judge in PyTorch, made from the same description of its layers as the kernels."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clbgs.declarations.layers import CELL_LEVEL, Layer, Wiring, wire
from clbgs.support.arrays import Array


class _Layer(nn.Module):
    """Its weights are matrices, as the optimiser needs them."""

    def __init__(self, wiring: Wiring) -> None:
        super().__init__()
        self.wiring, (side, outputs, _) = wiring, wiring.layer
        self.weight = nn.Parameter(torch.randn(outputs, side * side * wiring.inputs) / (side * wiring.inputs**0.5))
        self.norm = nn.BatchNorm2d(outputs, momentum=0.02)
        if wiring.projected:
            self.projection = nn.Parameter(torch.randn(4 * wiring.projected, outputs) * 0.3 / outputs**0.5)
            self.projection_bias = nn.Parameter(torch.full((4 * wiring.projected,), -3.0 * (wiring.level == 1)))

    def kernel(self) -> Tensor:
        side = self.wiring.layer.side
        return self.weight.view(len(self.weight), side, side, -1).permute(0, 3, 1, 2)

    def forward(self, source: Tensor) -> Tensor:
        side = self.wiring.layer.side
        result = functional.relu(self.norm(functional.conv2d(source, self.kernel(), None, 4 - side, side - 2)), True)
        return result + source if self.wiring.is_residual else result

    def spread(self, result: Tensor) -> Tensor:
        """As pixel_shuffle after a 1x1 convolution, which is slow on channels that come last."""
        batch, channels, height, width = result.shape
        by_child = self.projection.view(-1, 4, channels).transpose(0, 1).reshape(-1, channels)
        projected = functional.linear(
            result.permute(0, 2, 3, 1), by_child, self.projection_bias.view(-1, 4).T.flatten()
        )
        children = projected.view(batch, height, width, 2, -1).transpose(2, 3)
        return children.reshape(batch, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


class Judge(nn.Module):
    def __init__(self, layers: Sequence[Layer], inputs: int, results: int) -> None:
        super().__init__()
        self._layers = [_Layer(wiring) for wiring in wire(layers, inputs, results)]
        self.layers = nn.ModuleList(self._layers)

    def forward(self, source: Tensor, active: Tensor) -> Tensor:
        """`active` is batch x 1 x rows x columns of cells. The results mean nothing over the other cells."""
        masks = {
            level: functional.interpolate(active, scale_factor=2.0 ** (CELL_LEVEL - level))
            for level in range(1, CELL_LEVEL + 1)
        }
        masks[CELL_LEVEL + 1] = functional.max_pool2d(active, 2)
        maps: dict[int, Tensor] = {}
        for layer in self._layers:
            level = layer.wiring.level
            source = layer(source)
            if layer.wiring.projected:
                source = layer.spread(source)
                if level == 1:
                    break
                level -= 1
                source = source + maps[level]
            source = maps[level] = source * masks[level].to(source.dtype).expand_as(source).contiguous(
                memory_format=torch.channels_last
            )
        return source

    def restore(self, weights: Mapping[str, Array], offset: float) -> None:
        """Undoes `export` on a new judge. Its normalisation then stays as it was folded in."""
        self.eval()
        given = {name: torch.tensor(values).float() for name, values in weights.items()}
        for number, layer in enumerate(self._layers):
            layer.weight.data = given[f"{number}.weight"].permute(0, 2, 3, 1).flatten(1)
            layer.norm.bias.data = given[f"{number}.bias"]
            if layer.wiring.projected:
                layer.projection.data = given[f"{number}.projection"]
                layer.projection_bias.data = given[f"{number}.projection_bias"] - offset * (layer.wiring.level == 1)

    def export(self, offset: float) -> dict[str, Array]:
        """As clbgs.stages.network takes them: normalisation is folded in, and `offset` added to the results."""
        weights = {}
        for number, layer in enumerate(self._layers):
            mean, variance = layer.norm.running_mean, layer.norm.running_var
            assert mean is not None and variance is not None
            gain = layer.norm.weight / (variance + layer.norm.eps).sqrt()
            weights[f"{number}.weight"] = layer.kernel() * gain[:, None, None, None]
            weights[f"{number}.bias"] = layer.norm.bias - mean * gain
            if layer.wiring.projected:
                weights[f"{number}.projection"] = layer.projection
                weights[f"{number}.projection_bias"] = layer.projection_bias + offset * (layer.wiring.level == 1)
        return {name: np.array(value.detach().numpy(), np.float32, order="C") for name, value in weights.items()}
