"""Finding and classifying nuclei."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpvscope.nets.peaks import LABELS, Cells, Peaks, find_peaks, to_cells
from hpvscope.nets.weights import MPP, STRIDE_PX, Weights, pad_to_stride

if TYPE_CHECKING:
    from torch import nn

__all__ = ["LABELS", "CellDetector", "Cells"]


class CellDetector:
    """Tiles agree at their seams if they start at multiples of `stride_px` and overlap by `margin_px` a side."""

    mpp = MPP["cells"]
    stride_px = STRIDE_PX
    margin_px = 112  # all that a nucleus depends on

    def __init__(self, peaks_of: Callable[[np.ndarray], Peaks], class_bias: Sequence[float]) -> None:
        self._peaks_of = peaks_of
        self._class_bias = np.array(class_bias)

    @classmethod
    def load(cls, path: Path | None = None, device: str = "cpu", threads: int = 1) -> "CellDetector":
        weights = Weights.read("cells", path)
        min_logit, class_bias = weights.description["min_logit"], weights.description["class_bias"]
        if device != "cpu":
            return cls.with_torch(weights.in_torch(), device, min_logit, class_bias)
        network = weights.in_onnx(threads)

        def peaks_of(images: np.ndarray) -> Peaks:
            centers, traits = network(images)
            return find_peaks(centers, traits, min_logit)

        return cls(peaks_of, class_bias)

    @classmethod
    def with_torch(
        cls, network: "nn.Module", device: str, min_logit: float, class_bias: Sequence[float]
    ) -> "CellDetector":
        from hpvscope.nets.torch_backend import TorchNetwork, peaks_on_device

        run = TorchNetwork(network, device, peaks_on_device(min_logit))
        return cls(lambda images: Peaks(*run(images)), class_bias)

    def detect(self, images: np.ndarray) -> list[Cells]:
        """The nuclei of each image of (N, H, W, 3) uint8 RGB at `mpp`."""
        if not len(images):
            return []
        return to_cells(self._peaks_of(pad_to_stride(images)), images.shape, self._class_bias)
