"""What is marked on one image, from QuPath or ASAP annotations, a table of nuclei, or a mask."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from hpvscope.errors import InputError
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED
from hpvscope.nets.training.tables import label_index, read_nuclei
from hpvscope.slides.annotations import read_annotations, tumor_region
from hpvscope.slides.formats import ANNOTATION_SUFFIXES

LABEL_SUFFIXES = {
    "cells": (*ANNOTATION_SUFFIXES, ".cells.csv"),
    "tumor": (*ANNOTATION_SUFFIXES, ".tumor.png", ".cells.csv"),
}
_LARGEST_NUCLEUS_UM2 = 600.0
_LARGEST_UNFRAMED_MM2 = 1.5
_FRAME_CLASSES = ("", "region", "region*", "roi")
_IGNORED_CLASSES = ("ignore", "ignore*")


@dataclass(frozen=True)
class Labels:
    """Coordinates are the image's own pixels."""

    region: shapely.Geometry  # where the labels are complete
    nuclei: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    outlines: shapely.Geometry | None = None
    mask: Image.Image | None = None  # covers the whole image, at any scale


def read_labels(path: Path, kind: str, size_px: tuple[int, int], mpp: float, classes: Mapping[str, str]) -> Labels:
    whole = shapely.box(0, 0, *size_px)
    if path.suffix.lower() == ".png":
        return Labels(whole, mask=_read_mask(path, size_px))
    if path.suffix.lower() == ".csv":
        labels = Labels(whole, read_nuclei(path, classes))
    else:
        labels = _from_annotations(path, kind, whole, mpp, classes)
    outside = ((labels.nuclei[:, :2] < -2) | (labels.nuclei[:, :2] > np.add(size_px, 2))).any(axis=1)
    if outside.sum() > 0.02 * len(outside) or not whole.intersects(labels.region):
        raise InputError(
            f"{path} marks places outside its image of {size_px[0]} x {size_px[1]} pixels. "
            "Export the labels in pixels of that very image."
        )
    return labels


def _read_mask(path: Path, size_px: tuple[int, int]) -> Image.Image:
    try:
        with Image.open(path) as stored:
            mask = stored.convert("L")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it again as a PNG, smaller if it is huge.") from error
    values = set(np.flatnonzero(mask.histogram()).tolist())
    if not values <= {NOT_TUMOR, UNLABELED, TUMOR} and not values <= {0, 1}:
        raise InputError(
            f"{path} holds gray values {sorted(values)[:8]}. Use 255 for tumor, 0 for the rest, 128 for unlabeled."
        )
    if abs(mask.height - mask.width * size_px[1] / size_px[0]) > 2 + 0.02 * mask.height:
        raise InputError(f"{path} has another shape than its image. A mask covers the whole image, at any scale.")
    return mask.point(lambda value: value * TUMOR) if 1 in values else mask


def _from_annotations(path: Path, kind: str, whole: shapely.Geometry, mpp: float, classes: Mapping[str, str]) -> Labels:
    marks, areas = [], []
    for annotation in read_annotations(path):
        for part in shapely.get_parts(annotation.geometry):
            is_nucleus = part.area * mpp**2 <= _LARGEST_NUCLEUS_UM2
            (marks if is_nucleus else areas).append((annotation.label or "", part))
    frames = [part for name, part in areas if name.lower() in _FRAME_CLASSES]
    ignored = shapely.union_all([part for name, part in areas if name.lower() in _IGNORED_CLASSES])
    drawn = [part for name, part in areas if name.lower() not in _FRAME_CLASSES + _IGNORED_CLASSES]

    if kind == "tumor" and drawn:
        named = tuple(name for name, label in classes.items() if label == "tumor")
        outlines = tumor_region(path, named or None)
        # Someone who also outlines stroma is giving examples; someone who outlines only tumor means all of it.
        examples_only = any(part.intersection(outlines).area < part.area / 2 for part in drawn)
        region = shapely.union_all(frames or (drawn if examples_only else [whole]))
        return Labels(region.difference(ignored), outlines=outlines)

    if not marks:
        wanted = "nuclei, as points or outlines" if kind == "cells" else "outlines of the class Tumor"
        raise InputError(f"{path} holds no {wanted}. Mark some, or move the file out of the folder.")
    if not frames and whole.area * mpp**2 > _LARGEST_UNFRAMED_MM2 * 1e6:
        raise InputError(
            f"{path} does not say where every nucleus is marked, and unmarked nuclei would be learned as background. "
            "Draw a rectangle without a class around each fully marked field."
        )
    nuclei = [
        (part.centroid.x - 0.5, part.centroid.y - 0.5, label_index(name, classes, path), part.area * mpp**2 or np.nan)
        for name, part in marks
    ]
    return Labels(shapely.union_all(frames or [whole]).difference(ignored), np.array(nuclei))
