"""Sheets of cells composed from real, labeled nuclei, for two patterns that the public data sets have little of.

Squamous tumor has few nuclei in much cytoplasm, and would pass for stroma. Lymphoid tissue is as crowded as tumor.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from hpvscope.nets.peaks import LABELS
from hpvscope.nets.training.artifacts import clouds
from hpvscope.nets.training.augment import STAINS
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, Sample

_SIZE_PX = 208
_FEWEST_NUCLEI = 15
_MOST_DONORS = 100


def squamous_sheets(samples: Sequence[Sample], mpp: float, copies: int) -> list[Sample]:
    rng = np.random.default_rng(0)
    return [_Sheet(donor, mpp, rng).squamous() for donor in _donors(samples, "tumor") * copies]


def lymphoid_sheets(samples: Sequence[Sample], mpp: float, copies: int) -> list[Sample]:
    rng = np.random.default_rng(1)
    return [_Sheet(donor, mpp, rng).lymphoid() for donor in _donors(samples, "lymphocyte") * copies]


def _donors(samples: Sequence[Sample], label: str) -> list[Sample]:
    return [sample for sample in samples if len(_centers(sample, label)) >= _FEWEST_NUCLEI][:_MOST_DONORS]


def _centers(sample: Sample, label: str) -> np.ndarray:
    return sample.nuclei[sample.nuclei[:, 2] == LABELS.index(label), :2]


class _Sheet:
    def __init__(self, donor: Sample, mpp: float, rng: np.random.Generator) -> None:
        self._donor, self._mpp, self._rng = donor, mpp, rng
        self._rgb = self._cytoplasm()
        self._nuclei: list[tuple[float, ...]] = []

    def squamous(self) -> Sample:
        """Paving cells, round to flattened, with pale or dark borders. Not every cell shows its nucleus."""
        rng = self._rng
        stretch = 1 + rng.exponential(0.25)
        cells = self._lattice(rng.uniform(12, 26), stretch, 0.2)
        metric = np.array([1 / stretch, stretch])
        pixels = np.mgrid[:_SIZE_PX, :_SIZE_PX][::-1].reshape(2, -1).T
        wobble = np.column_stack([self._clouds(10).ravel() for _ in range(2)]) * 1.2 / self._mpp
        distances, owners = KDTree(cells * metric).query((pixels + wobble) * metric, k=2)
        border = np.exp(-((np.diff(distances) * self._mpp / rng.uniform(0.8, 2)) ** 2)).reshape(_SIZE_PX, _SIZE_PX)
        border *= np.clip(0.7 + 0.4 * self._clouds(12), 0, 1) * rng.uniform(-0.8, 0.3)
        shade = rng.normal(1, rng.uniform(0.02, 0.12), len(cells))[owners[:, 0]].reshape(border.shape)
        self._rgb = 255 * (self._rgb / 255) ** (shade + border)[..., None]

        shown = cells[rng.random(len(cells)) < rng.uniform(0.55, 0.95)]
        self._paste("tumor", shown, (4.0, 6.0), rng.uniform(0.9, 1.35) / np.sqrt(metric))
        if len(_centers(self._donor, "lymphocyte")) and rng.random() < 0.6:  # infiltrated tumor is still tumor
            places = rng.uniform(0, _SIZE_PX, (rng.integers(len(cells) // 2 + 1), 2))
            clear = KDTree(shown).query(places)[0] * self._mpp > 7
            self._paste("lymphocyte", places[clear], (3.0, 3.6), np.ones(2))
        return self._finish(TUMOR)

    def lymphoid(self) -> Sample:
        zoom = self._rng.uniform(0.9, 1.15)
        places = self._rng.permutation(self._lattice(zoom * self._rng.uniform(5.5, 9), 1, 0.18))
        self._paste("lymphocyte", places, (3.3, 4.5), np.full(2, zoom))
        return self._finish(NOT_TUMOR)

    def _clouds(self, grain_um: float) -> np.ndarray:
        return clouds(_SIZE_PX, grain_um / self._mpp, self._rng)

    def _lattice(self, spacing_um: float, stretch: float, jitter: float) -> np.ndarray:
        steps_px = spacing_um / self._mpp * np.array([stretch, 1 / stretch])
        columns, rows = np.mgrid[-1 : _SIZE_PX / steps_px[0] + 1, -1 : _SIZE_PX / steps_px[1] + 1]
        points = np.column_stack([(columns + rows % 2 / 2).ravel(), rows.ravel()])
        return (points + self._rng.normal(0, jitter, points.shape)) * steps_px

    def _cytoplasm(self) -> np.ndarray:
        """Between the donor's own paler tissue and plain eosin, and mottled."""
        density = -np.log((self._donor.rgb[::3, ::3].reshape(-1, 3) + 1.0) / 256)
        low, high = np.percentile(density[:, 0], [20, 55], method="nearest")
        own = density[(density[:, 0] >= low) & (density[:, 0] <= high)].mean(axis=0)
        pink = own[1] * (np.array([0.25, 0.8, 0.1]) @ STAINS)
        color = (own + self._rng.uniform(0, 0.8) * (pink - own)) * self._rng.uniform(0.8, 1.3)
        mottle = np.sum([self._rng.uniform(0.03, 0.16) * self._clouds(um) for um in (1.2, 3, 8, 40)], axis=0)
        return 255 * np.exp(-(1 + mottle)[..., None] * color)

    def _paste(self, label: str, places: np.ndarray, radius_um: tuple[float, float], zoom: np.ndarray) -> None:
        """Blend a random nucleus of the donor, zoomed along x and y, into each place."""
        centers = _centers(self._donor, label)
        for x, y in np.round(places).astype(int).tolist():
            radius_px = self._rng.uniform(*radius_um) / self._mpp
            reach = int(radius_px * zoom.max()) + 2
            if min(x, y) < reach or max(x, y) + reach >= _SIZE_PX:
                continue
            dy, dx = (np.mgrid[-reach : reach + 1, -reach : reach + 1] / zoom[::-1, None, None]).astype(np.float32)
            from_x, from_y = centers[self._rng.integers(len(centers))]
            cut = cv2.remap(self._donor.rgb, from_x + dx, from_y + dy, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            cover = np.clip((radius_px - np.hypot(dx, dy)) / (0.3 * radius_px) + 0.5, 0, 1)[..., None]
            under = self._rgb[y - reach : y + reach + 1, x - reach : x + reach + 1]
            under += cover * (cut - under)
            self._nuclei.append((x, y, LABELS.index(label), np.nan))

    def _finish(self, mask_value: int) -> Sample:
        bare_px = round(8 / self._mpp)  # no nucleus fits this close to the edge
        rgb = np.clip(self._rgb[bare_px:-bare_px, bare_px:-bare_px], 0, 255).astype(np.uint8)
        nuclei = (np.array(self._nuclei).reshape(-1, 4) - [bare_px, bare_px, 0, 0]).astype(np.float32)
        inside = ((nuclei[:, :2] >= 0) & (nuclei[:, :2] < len(rgb))).all(axis=1)
        return replace(self._donor, rgb=rgb, nuclei=nuclei[inside], mask=np.full(rgb.shape[:2], mask_value, np.uint8))
