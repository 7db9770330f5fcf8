"""A cell or tumor model as stored: its weights, and what is needed to run them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpvscope.model_files import load_model
from hpvscope.nets.identity import weights_digest, weights_path
from hpvscope.nets.onnx_backend import OnnxNetwork, cached_graph

if TYPE_CHECKING:
    from torch import nn

MPP = {"cells": 0.5, "tumor": 1.0}
STRIDE_PX = 16
GLASS = 244

# Either back end: from (N, H, W, 3) uint8 images to the network's outputs.
Network = Callable[[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Weights:
    kind: str
    digest: str
    description: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, kind: str, path: Path | None) -> "Weights":
        return cls(kind, weights_digest(kind, path), *load_model(weights_path(kind, path), kind))

    def in_torch(self) -> "nn.Module":
        from hpvscope.nets.architecture import build_network

        return build_network(self.kind, self.description["widths"], self.arrays)

    def in_onnx(self, threads: int) -> OnnxNetwork:
        return OnnxNetwork(cached_graph(f"{self.kind}-{self.digest}", self._for_export), threads)

    def _for_export(self) -> "nn.Module":
        from hpvscope.nets.quantization import quantized

        ranges = self.description.get("ranges")
        return quantized(self.in_torch(), ranges) if ranges else self.in_torch()


def pad_to_stride(images: np.ndarray) -> np.ndarray:
    """Add glass below and to the right, up to a size that the networks can halve four times."""
    below, right = (-extent % STRIDE_PX for extent in images.shape[1:3])
    if not below and not right:
        return images
    return np.pad(images, ((0, 0), (0, below), (0, right), (0, 0)), constant_values=GLASS)
