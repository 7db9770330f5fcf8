"""Running a model over labeled samples: to set its thresholds, and to score it."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from scipy.special import expit

from hpvscope.nets.cells import CellDetector
from hpvscope.nets.peaks import LABELS, find_peaks, to_cells
from hpvscope.nets.training.samples import Sample
from hpvscope.nets.training.scores import Scores, cell_f1, cell_scores, tumor_scores
from hpvscope.nets.tumor import TumorSegmenter
from hpvscope.nets.weights import MPP, Network, pad_to_stride

if TYPE_CHECKING:
    from torch import nn


def by_source(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    return {source: [s for s in samples if s.source == source] for source in sorted({s.source for s in samples})}


def tumor_mask(segmenter: TumorSegmenter, rgb: np.ndarray) -> np.ndarray:
    return _tumor_map(segmenter, rgb) >= 0.5


def _tumor_map(segmenter: TumorSegmenter, rgb: np.ndarray) -> np.ndarray:
    zoom = segmenter.downsample
    probability = cv2.resize(segmenter.probability(rgb[None])[0], None, fx=zoom, fy=zoom)
    return probability[: rgb.shape[0], : rgb.shape[1]]


def score_model(
    kind: str, path: Path | None, samples: Sequence[Sample], device: str, threads: int
) -> dict[str, Scores]:
    """Scores per source of a stored model (None: the shipped one), on the back end that slides go through."""
    groups = by_source(samples)
    if kind == "cells":
        detector = CellDetector.load(path, device, threads)
        return {
            source: cell_scores([detector.detect(s.rgb[None])[0] for s in group], group, detector.mpp)
            for source, group in groups.items()
        }
    segmenter = TumorSegmenter.load(path, device, threads)
    return {
        source: tumor_scores([tumor_mask(segmenter, s.rgb) for s in group], group) for source, group in groups.items()
    }


def choose_thresholds(kind: str, network: "nn.Module", samples: Sequence[Sample], device: str) -> dict[str, Any]:
    """The thresholds with the best Dice or F1, each source counting alike. Ties go to the usual values, which lead."""
    from hpvscope.nets.torch_backend import TorchNetwork

    choose = _tumor_thresholds if kind == "tumor" else _cell_thresholds
    return choose(TorchNetwork(network, device), samples)


def _tumor_thresholds(run: Network, samples: Sequence[Sample]) -> dict[str, Any]:
    even_odds = TumorSegmenter(run, 0.0)
    groups = [([_tumor_map(even_odds, s.rgb) for s in group], group) for group in by_source(samples).values()]

    def dice(logit: float) -> float:
        return sum(tumor_scores([m >= expit(logit) for m in maps], group)["Dice"] or 0 for maps, group in groups)

    return {"min_logit": max((0.0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75), key=dice)}


def _cell_thresholds(run: Network, samples: Sequence[Sample]) -> dict[str, Any]:
    groups = [([run(pad_to_stride(s.rgb[None])) for s in group], group) for group in by_source(samples).values()]

    def f1(min_logit: float, biases: Sequence[Sequence[float]], labels: Sequence[int | None]) -> np.ndarray:
        totals = np.zeros(len(biases))
        for maps, group in groups:
            peaks = [find_peaks(centers, traits, min_logit) for centers, traits in maps]
            for index, bias in enumerate(biases):
                found = [to_cells(p, (1, *s.rgb.shape), np.array(bias))[0] for p, s in zip(peaks, group, strict=True)]
                totals[index] += sum(cell_f1(found, group, MPP["cells"], label) or 0 for label in labels)
        return totals

    logits = sorted((step / 10 for step in range(-16, 3)), key=lambda logit: abs(logit + 0.7))
    min_logit = max(logits, key=lambda logit: f1(logit, [(0, 0, 0)], [None])[0])
    biases = [(lymphocyte, 0.0, other) for lymphocyte, other in product((0.0, -0.4, 0.4, -0.8, 0.8), repeat=2)]
    return {"min_logit": min_logit, "class_bias": biases[np.argmax(f1(min_logit, biases, range(len(LABELS))))]}
