"""From the cell network's maps to a list of nuclei."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

LABELS = ("lymphocyte", "tumor", "other")
TYPICAL_AREA_UM2 = 30.0
PEAK_WINDOW = 3  # a center is higher than its neighbors, 1 µm away; a wider window merges crowded nuclei


@dataclass(frozen=True)
class Cells:
    """`xy` is in input pixels, with the center of the first pixel at (0, 0); `label` indexes LABELS."""

    xy: np.ndarray
    label: np.ndarray
    area_um2: np.ndarray

    def __len__(self) -> int:
        return len(self.label)


@dataclass(frozen=True)
class Peaks:
    """One row per local maximum of a batch's center maps, in reading order."""

    places: np.ndarray  # image, row, column
    heights: np.ndarray  # logit at the peak, and left, right, above and below it
    traits: np.ndarray  # three class logits, log area


def gather_peaks(centers: Any, traits: Any, image: Any, row: Any, column: Any) -> tuple[list[Any], Any]:
    """The heights and traits of `Peaks`, from NumPy arrays or from tensors on their device."""
    last_row, last_column = centers.shape[2] - 1, centers.shape[3] - 1
    steps = ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0))
    heights = [centers[image, 0, (row + dy).clip(0, last_row), (column + dx).clip(0, last_column)] for dy, dx in steps]
    return heights, traits[image, :, row // 2, column // 2]


def find_peaks(centers: np.ndarray, traits: np.ndarray, min_logit: float) -> Peaks:
    window = np.ones((PEAK_WINDOW, PEAK_WINDOW), np.uint8)
    is_peak = np.stack([(plane >= cv2.dilate(plane, window)) & (plane > min_logit) for plane in centers[:, 0]])
    places = np.unravel_index(np.flatnonzero(is_peak), is_peak.shape)
    heights, found = gather_peaks(centers, traits, *places)
    return Peaks(np.column_stack(places), np.column_stack(heights), found)


def to_cells(peaks: Peaks, shape: tuple[int, ...], class_bias: np.ndarray) -> list[Cells]:
    """The nuclei of each image in a batch of `shape` (N, H, W, ...)."""
    top, before, after = peaks.heights[:, :1], peaks.heights[:, 1::2], peaks.heights[:, 2::2]
    # The vertex of a parabola through three heights places the center between grid points.
    shift = 0.5 * (after - before) / np.maximum(2 * top - before - after, 1e-6)
    xy = ((peaks.places[:, :0:-1] + shift) * 2 + 0.5).astype(np.float32)
    label = np.argmax(peaks.traits[:, :3] + class_bias, axis=1).astype(np.uint8)
    area_um2 = (TYPICAL_AREA_UM2 * np.exp(peaks.traits[:, 3].clip(-2.5, 3))).astype(np.float32)
    keep = (xy < np.array([shape[2], shape[1]]) - 0.5).all(axis=1) & ~_tied_with_earlier(peaks.places)
    rows = [keep & (peaks.places[:, 0] == image) for image in range(shape[0])]
    return [Cells(xy[each], label[each], area_um2[each]) for each in rows]


def _tied_with_earlier(places: np.ndarray) -> np.ndarray:
    """Two maxima share a window only if they are exactly equal, as happens in half precision. They are one nucleus."""
    keys = places @ np.array([1 << 40, 1 << 20, 1])
    reach = PEAK_WINDOW // 2
    steps = [(dy << 20) + dx for dy in range(reach + 1) for dx in range(-reach, reach + 1)]
    earlier = keys[:, None] - np.array([step for step in steps if step > 0])
    return (keys[np.searchsorted(keys, earlier)] == earlier).any(axis=1)
