"""The cell and tumor networks in 8-bit integers, which a CPU runs about twice as fast.

Training measures the range of each layer's values and stores it, so that exporting needs no images.
"""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.fx.experimental.optimization import fuse
from torch.nn.functional import interpolate, relu
from torch.nn.utils.parametrize import register_parametrization

_WEIGHT_LIMIT = 63  # with all eight bits, sums overflow on processors that have AVX2 but not VNNI
_CLIPPED_SHARE = 1e-5
_LOWEST_CENTER_LOGIT = -3.0  # far below any threshold; the steps above it are finer for it
_KEPT_IN_FLOAT = ("traits", "tumor")  # they cost little, and their answers would come in steps


def measure_ranges(network: nn.Module, images: Iterable[np.ndarray]) -> list[tuple[float, float]]:
    """The lowest and highest value at each rounding point, over uint8 RGB images, without rare extremes."""
    traced: Any = fuse(network)
    ranges: dict[fx.Node, list[np.ndarray]] = {node: [] for node in _rounding_points(traced)}

    class Recorder(fx.Interpreter):
        def run_node(self, n: fx.Node) -> Any:
            value = super().run_node(n)
            if n in ranges:
                ranges[n].append(np.quantile(value.numpy(), [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]))
            return value

    with torch.no_grad():
        for rgb in images:
            Recorder(traced).run(torch.tensor(rgb)[None].permute(0, 3, 1, 2).float())
    # The headroom keeps the clearest centers of other images from being cut flat.
    return [(min(0.0, float(np.min(seen))), 0.5 + max(0.0, float(np.max(seen)))) for seen in ranges.values()]


def quantized(network: nn.Module, ranges: Sequence[Sequence[float]]) -> nn.Module:
    """A copy that rounds its weights and values to integers, in the form that ONNX Runtime turns into integer code."""
    traced: Any = fuse(network)
    convolutions = _convolutions(traced)
    if hasattr(traced, "center"):
        # The fast integer kernels want output channels in sixteens.
        traced.center.weight = nn.Parameter(traced.center.weight.repeat(16, 1, 1, 1))
        traced.center.bias = nn.Parameter(traced.center.bias.repeat(16))
        _append(convolutions[-1], _first_channel)
        ranges = [*ranges[:-1], (_LOWEST_CENTER_LOGIT, ranges[-1][1])]
    for node, (low, high) in zip(_rounding_points(traced), ranges, strict=True):
        for rounded in (node, *(user for user in node.users if user.target is interpolate)):
            _append(rounded, _round, (high - low) / 255, round(255 * low / (low - high)))

    for node in convolutions[1:]:  # the first has three input channels, and is faster in floats
        convolution = traced.get_submodule(node.target)
        register_parametrization(convolution, "weight", _RoundedKernel(convolution.weight))
    traced.recompile()
    return nn.Sequential(traced).eval()  # the exporter mistakes a bare traced module for TorchScript


def _round(values: Tensor, step: float, zero: int) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(values, step, zero, 0, 255)


def _first_channel(values: Tensor) -> Tensor:
    return values[:, :1]


class _RoundedKernel(nn.Module):
    def __init__(self, kernel: Tensor) -> None:
        super().__init__()
        self.steps = kernel.detach().abs().amax(dim=(1, 2, 3)).clamp(min=1e-5) / _WEIGHT_LIMIT

    def forward(self, kernel: Tensor) -> Tensor:
        zeros = torch.zeros(len(self.steps), dtype=torch.int32)
        return torch.fake_quantize_per_channel_affine(kernel, self.steps, zeros, 0, -128, 127)


def _append(node: fx.Node, function: Any, *arguments: float) -> fx.Node:
    """Pass the node's value through `function` before anything else uses it."""
    with node.graph.inserting_after(node):
        added = node.graph.call_function(function, (node, *arguments))
    node.replace_all_uses_with(added, lambda user: user is not added)
    return added


def _is_layer(traced: fx.GraphModule, node: fx.Node, layer: type[nn.Module]) -> bool:
    return node.op == "call_module" and isinstance(traced.get_submodule(str(node.target)), layer)


def _convolutions(traced: fx.GraphModule) -> list[fx.Node]:
    return [
        node for node in traced.graph.nodes if _is_layer(traced, node, nn.Conv2d) and node.target not in _KEPT_IN_FLOAT
    ]


def _rounding_points(traced: fx.GraphModule) -> list[fx.Node]:
    """After each convolution and sum, or after its ReLU if it has one."""

    def is_relu(node: fx.Node) -> bool:
        return node.target is relu or _is_layer(traced, node, nn.ReLU)

    convolutions = _convolutions(traced)
    results = [node for node in traced.graph.nodes if node in convolutions or node.target is operator.add]
    return [next(filter(is_relu, node.users), node) for node in results]
