"""Telling tumor from the rest of the tissue."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpvscope.nets.weights import MPP, STRIDE_PX, Network, Weights, pad_to_stride

if TYPE_CHECKING:
    from torch import nn


class TumorSegmenter:
    mpp = MPP["tumor"]
    stride_px = STRIDE_PX
    margin_px = 32
    downsample = 4  # input pixels along one side of an output pixel

    def __init__(self, network: Network, min_logit: float) -> None:
        self._network = network
        self._min_logit = min_logit

    @classmethod
    def load(cls, path: Path | None = None, device: str = "cpu", threads: int = 1) -> "TumorSegmenter":
        weights = Weights.read("tumor", path)
        if device != "cpu":
            return cls.with_torch(weights.in_torch(), device, weights.description["min_logit"])
        return cls(weights.in_onnx(threads), weights.description["min_logit"])

    @classmethod
    def with_torch(cls, network: "nn.Module", device: str, min_logit: float) -> "TumorSegmenter":
        from hpvscope.nets.torch_backend import TorchNetwork

        return cls(TorchNetwork(network, device), min_logit)

    def probability(self, images: np.ndarray) -> np.ndarray:
        """From (N, H, W, 3) uint8 RGB at `mpp` to (N, H / 4, W / 4), rounded up. Tumor is 0.5 and above."""
        height, width = (-(-extent // self.downsample) for extent in images.shape[1:3])
        if not len(images):
            return np.empty((0, height, width), np.float32)
        logits = self._network(pad_to_stride(images))[0][:, 0, :height, :width]
        return 0.5 + 0.5 * np.tanh((logits - self._min_logit) / 2)
