"""The cell and tumor U-Nets. Both take (N, 3, H, W) RGB in 0-255, with H and W multiples of 16.

No layer looks at a whole image, so the answer at a pixel does not depend on how a slide was cut into tiles.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu


def _convolve(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def _double(features: Tensor) -> Tensor:
    return interpolate(features, scale_factor=2.0, mode="nearest")


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _convolve(width, width), _convolve(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return relu(features + self.second(relu(self.first(features), inplace=True)), inplace=True)


class _Trunk(nn.Module):
    """Down to 1/16 and back up to 1/4. Returns the features at 1/2 (stem only) and at 1/4."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = _convolve(3, widths[0], kernel=4, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(_convolve(widths[i], widths[i + 1], stride=2), nn.ReLU(True), _Residual(widths[i + 1]))
            for i in range(3)
        )
        self.narrow = nn.ModuleList(_convolve(widths[i + 1], widths[i], kernel=1) for i in (2, 1))
        self.up = nn.ModuleList(_Residual(widths[i]) for i in (2, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = [relu(self.stem((images - 176.0) / 64.0), inplace=True)]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + _double(narrow(features)))
        return levels[0], features


class CellNet(nn.Module):
    """Gives the logit of a nucleus center at 1/2 size, and three class logits and a log area at 1/4 size."""

    def __init__(self, widths: Sequence[int] = (32, 32, 64, 96)) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.trunk = _Trunk(widths)
        self.from_stem, self.from_trunk = _convolve(widths[0], 16, kernel=1), _convolve(widths[1], 16, kernel=1)
        self.fine = _convolve(16, 16)
        self.center = nn.Conv2d(16, 1, 3, padding=1)
        self.traits = nn.Conv2d(widths[1], 4, 1)
        self.center.bias = nn.Parameter(torch.tensor([-3.0]))  # centers are rare

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        stem, features = self.trunk(images)
        fine = relu(self.from_stem(stem) + _double(self.from_trunk(features)), inplace=True)
        return self.center(relu(self.fine(fine), inplace=True)), self.traits(features)


class TumorNet(nn.Module):
    """Gives the logit of tumor at 1/4 size."""

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 96)) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.trunk = _Trunk(widths)
        self.tumor = nn.Conv2d(widths[1], 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.tumor(self.trunk(images)[1]),)


NETWORKS: dict[str, type[CellNet | TumorNet]] = {"cells": CellNet, "tumor": TumorNet}


def build_network(kind: str, widths: Sequence[int], arrays: Mapping[str, np.ndarray]) -> CellNet | TumorNet:
    network = NETWORKS[kind](widths)
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return network.eval()
