"""One labeled image, at the resolution of the network that learns from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Split = Literal["train", "validation", "test"]

NOT_TUMOR, UNLABELED, TUMOR = 0, 128, 255
UNCLASSIFIED = -1


@dataclass(frozen=True)
class Sample:
    name: str
    patient: str
    source: str
    split: Split
    rgb: np.ndarray
    # One row per nucleus: x, y (px; the first pixel's center is 0, 0), index into LABELS, area_um2 or NaN.
    nuclei: np.ndarray
    # Per pixel. Tumor: NOT_TUMOR, TUMOR or UNLABELED. Cells: UNLABELED where nuclei were not marked, else 0.
    mask: np.ndarray
    weight: float = 1.0


def draw_shares(samples: Sequence[Sample]) -> np.ndarray:
    """How often to draw a crop from each sample: by labeled area, times its weight."""
    areas = [np.count_nonzero(s.mask != UNLABELED) for s in samples]
    shares = np.array(areas) * [sample.weight for sample in samples]
    return shares / shares.sum()
