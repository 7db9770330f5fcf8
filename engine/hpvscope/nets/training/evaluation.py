"""Running a model over labeled samples: to set its thresholds, and to score it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from scipy.special import expit

from hpvscope.nets.cells import CellDetector
from hpvscope.nets.peaks import Cells, find_peaks, to_cells
from hpvscope.nets.training.samples import UNCLASSIFIED, Sample
from hpvscope.nets.training.scores import Scores, cell_f1, cell_scores, labeled_places, tumor_scores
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
    """Lymphocytes are counted by the markers, so their bias makes the count right. The best F1 would overcount."""
    maps = {id(sample): run(pad_to_stride(sample.rgb[None])) for sample in samples}

    def found(group: Sequence[Sample], min_logit: float, bias: float) -> list[Cells]:
        peaks = [find_peaks(maps[id(sample)][0], maps[id(sample)][1], min_logit) for sample in group]
        return [to_cells(p, (1, *s.rgb.shape), np.array([bias, 0, 0]))[0] for p, s in zip(peaks, group, strict=True)]

    def f1(logit: float) -> float:
        return sum(cell_f1(found(group, logit, 0), group, MPP["cells"]) or 0 for group in by_source(samples).values())

    min_logit = max(sorted((step / 10 for step in range(-16, 3)), key=lambda logit: abs(logit + 0.7)), key=f1)
    classified = [sample for sample in samples if (sample.nuclei[:, 2] != UNCLASSIFIED).all()]
    labeled = sum(int((sample.nuclei[:, 2] == 0).sum()) for sample in classified)

    def miscount(bias: float) -> int:
        calls = zip(found(classified, min_logit, bias), classified, strict=True)
        return abs(sum(len(labeled_places(cells.xy[cells.label == 0], sample)) for cells, sample in calls) - labeled)

    bias = min(sorted((step / 10 for step in range(-8, 9)), key=abs), key=miscount)
    return {"min_logit": min_logit, "class_bias": (bias, 0.0, 0.0)}
