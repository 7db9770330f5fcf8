"""Batches and loss of the tumor network: cross-entropy plus Dice, over the labeled pixels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hpvscope.nets.training.artifacts import add_artifact, overlay
from hpvscope.nets.training.augment import match_color, mean_density, random_crop, random_look
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED, Sample, draw_shares
from hpvscope.nets.training.sheets import lymphoid_sheets, squamous_sheets

CROP_PX, BATCH = 144, 8


class TumorLoss:
    def __init__(self, samples: Sequence[Sample], mpp: float) -> None:
        self._samples, self._mpp = samples, mpp
        self._shares = draw_shares(samples)
        self._colors = [mean_density(sample.rgb) for sample in samples]
        self._sheets = squamous_sheets(samples, mpp, copies=4) + lymphoid_sheets(samples, mpp, copies=2)

    def _crop(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        own, other = rng.choice(len(self._samples), 2, p=self._shares)
        rgb, _, mask = random_crop(self._samples[own], CROP_PX, 0.3, rng)
        if self._sheets and rng.random() < 0.22:
            sheet = self._sheets[rng.integers(len(self._sheets))]
            turned = np.rot90(sheet.rgb, int(rng.integers(4))).copy()
            rgb, covered = overlay(rgb, match_color(turned, mean_density(turned), self._colors[own]), rng)
            mask[covered] = sheet.mask[0, 0]
        if rng.random() < 0.6:  # else the network learns which data set an image is from, by its color
            rgb = match_color(rgb, self._colors[own], self._colors[other])
        if rng.random() < 0.14:
            rgb, covered = add_artifact(rgb, self._mpp, rng)
            mask[covered] = NOT_TUMOR
        return random_look(rgb, 1.0, rng), mask

    def __call__(self, forward: Callable[[np.ndarray], list[Tensor]], rng: np.random.Generator) -> Tensor:
        images, masks = zip(*(self._crop(rng) for _ in range(BATCH)), strict=True)
        (logits,) = forward(np.stack(images))
        mask = torch.from_numpy(np.stack(masks)).to(logits.device)[:, None]
        labeled = functional.avg_pool2d((mask != UNLABELED).float(), 4)
        tumor = functional.avg_pool2d((mask == TUMOR).float(), 4)
        entropy = functional.binary_cross_entropy_with_logits(logits, tumor / labeled.clamp(min=1e-6), labeled)
        called = logits.sigmoid()
        dice = (2 * (called * tumor).sum() + 100) / ((called * labeled).sum() + tumor.sum() + 100)
        return entropy + 0.5 * (1 - dice)
