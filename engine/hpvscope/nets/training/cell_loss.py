"""Batches and loss of the cell network: a bump at each nucleus center, and class and area around it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hpvscope.nets.peaks import TYPICAL_AREA_UM2
from hpvscope.nets.training.artifacts import add_artifact
from hpvscope.nets.training.augment import random_crop, random_look
from hpvscope.nets.training.samples import UNCLASSIFIED, UNLABELED, Sample, draw_shares
from hpvscope.nets.training.sheets import squamous_sheets

CROP_PX, BATCH = 144, 8
_TWINS = 3  # crops that are in the batch twice, stained differently
_BUMP_UM = 2.0
_CLASS_WEIGHTS = (1.5, 0.8, 1.2)
_OFFSETS = np.stack(np.meshgrid(np.arange(-6, 7), np.arange(-6, 7)), axis=-1).reshape(-1, 2)


def center_map(xy_px: np.ndarray, size_px: int) -> np.ndarray:
    """Gaussian bumps on the network's half-size grid, whose cells are 1 µm wide."""
    xy = (xy_px - 0.5) / 2
    cells = np.round(xy).astype(int)[:, None] + _OFFSETS
    heights = np.exp(-((cells - xy[:, None]) ** 2).sum(axis=2) / (2 * _BUMP_UM**2)).astype(np.float32)
    side = size_px // 2
    inside = ((cells >= 0) & (cells < side)).all(axis=2)
    bumps = np.zeros(side * side, np.float32)
    np.maximum.at(bumps, (cells[..., 1] * side + cells[..., 0])[inside], heights[inside])
    return bumps.reshape(side, side)


class CellLoss:
    def __init__(self, samples: Sequence[Sample], mpp: float) -> None:
        self._samples, self._mpp = samples, mpp
        self._shares = draw_shares(samples)
        self._sheets = squamous_sheets(samples, mpp, copies=3)

    def _crop(self, sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self._sheets and rng.random() < 0.06:
            sample = self._sheets[rng.integers(len(self._sheets))]
        rgb, nuclei, mask = random_crop(sample, CROP_PX, 0.2, rng)
        if rng.random() < 0.11:
            rgb, covered = add_artifact(rgb, self._mpp, rng)
            x, y = np.clip(np.round(nuclei[:, :2]), 0, CROP_PX - 1).astype(int).T
            nuclei = nuclei[~covered[y, x]]
        return rgb, nuclei, mask[::2, ::2] != UNLABELED

    def __call__(self, forward: Callable[[np.ndarray], list[Tensor]], rng: np.random.Generator) -> Tensor:
        drawn = rng.choice(len(self._samples), BATCH - _TWINS, p=self._shares)
        crops = [self._crop(self._samples[index], rng) for index in drawn]
        images, nuclei, labeled = zip(*crops, *crops[:_TWINS], strict=True)
        centers, traits = forward(np.stack([random_look(rgb, 1.0, rng) for rgb in images]))

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(centers.device)

        bumps = tensor(np.stack([center_map(rows[:, :2], CROP_PX) for rows in nuclei]))
        weights = tensor(np.stack(labeled).astype(np.float32))
        center_loss = functional.binary_cross_entropy_with_logits(centers[:, 0], bumps, weights)

        # A detected center is a little off, so each nucleus teaches at four points around its own.
        rows = np.repeat(np.concatenate(nuclei), 4, axis=0)
        crop = np.repeat(np.arange(BATCH), [4 * len(each) for each in nuclei])
        cells = np.floor((rows[:, :2] + 0.5 + rng.normal(0, 2, (len(rows), 2))) / 4).astype(int)
        inside = ((cells >= 0) & (cells < CROP_PX // 4)).all(axis=1)
        found = traits[tensor(crop[inside]), :, tensor(cells[inside, 1]), tensor(cells[inside, 0])]
        labels, areas_um2 = tensor(rows[inside, 2]).long(), tensor(rows[inside, 3])
        class_loss = functional.cross_entropy(
            found[:, :3],
            labels,
            found.new_tensor(_CLASS_WEIGHTS),
            ignore_index=UNCLASSIFIED,
            reduction="sum",
            label_smoothing=0.05,
        )
        outlined = areas_um2 > 0
        area_loss = functional.smooth_l1_loss(
            found[outlined, 3], torch.log(areas_um2[outlined] / TYPICAL_AREA_UM2), reduction="sum", beta=0.2
        )
        nucleus_loss = (0.5 * class_loss + 0.4 * area_loss) / max(len(found), 400)
        return 10 * center_loss + nucleus_loss + _disagreement(centers, traits, bumps)


def _disagreement(centers: Tensor, traits: Tensor, bumps: Tensor) -> Tensor:
    """How much the answers for twin crops differ. Counts must not follow the stain."""
    first, second = slice(_TWINS), slice(-_TWINS, None)
    near_nuclei = functional.avg_pool2d(bumps[first], 2)
    classes = (traits[first, :3].softmax(1) - traits[second, :3].softmax(1)).square().sum(1)
    heights = functional.mse_loss(centers[first].sigmoid(), centers[second].sigmoid())
    return 1.5 * (classes * near_nuclei).sum() / near_nuclei.sum().clamp(min=50) + 6 * heights
