"""What a pass over a slide asks of its networks. All of them are called from several threads at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class Detector(Protocol):
    margin_px: int

    def detect(self, images: np.ndarray) -> Sequence[Any]: ...


class Segmenter(Protocol):
    mpp: float
    margin_px: int

    def probability(self, images: np.ndarray) -> np.ndarray: ...


class Encoder(Protocol):
    input_px: int
    dimension: int

    def embed(self, patches: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Networks:
    """A network that is None has no work: its product is stored already, or is not wanted."""

    cells: Detector | None = None
    tumor: Segmenter | None = None
    encoder: Encoder | None = None
    on_gpu: bool = False
