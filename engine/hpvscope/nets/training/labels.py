"""What is marked on one image, from QuPath or ASAP annotations, a table of nuclei, or a mask."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from hpvscope.errors import InputError
from hpvscope.nets.peaks import LABELS
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED
from hpvscope.nets.training.tables import label_index, read_nuclei
from hpvscope.slides.annotations import Annotation, read_annotations, tumor_region
from hpvscope.slides.formats import ANNOTATION_SUFFIXES

LABEL_SUFFIXES = {
    "cells": (*ANNOTATION_SUFFIXES, ".cells.geojson", ".cells.csv"),
    "tumor": (*ANNOTATION_SUFFIXES, ".tumor.geojson", ".tumor.png", ".cells.csv"),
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
    if outside.sum() > 0.02 * len(labels.nuclei) or not whole.intersects(labels.region):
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
    parts = [
        replace(each, geometry=part)
        for each in read_annotations(path)
        for part in shapely.get_parts(each.geometry)
        if not part.is_empty
    ]
    marks: list[Annotation] = []
    areas: list[tuple[str, shapely.Geometry]] = []
    for part in parts:
        if part.geometry.area * mpp**2 > _LARGEST_NUCLEUS_UM2 and not part.is_detection:
            areas.append((part.label or "", part.geometry))
        elif shapely.get_dimensions(part.geometry) != 1:  # a line is a measurement
            marks.append(part)
    frames = [area for name, area in areas if name.lower() in _FRAME_CLASSES]
    ignored = shapely.union_all([area for name, area in areas if name.lower() in _IGNORED_CLASSES])
    drawn = [(name, area) for name, area in areas if name.lower() not in _FRAME_CLASSES + _IGNORED_CLASSES]

    if kind == "tumor" and drawn:
        tumor_names = {name for name, _ in drawn if label_index(name, classes, path) == LABELS.index("tumor")}
        outlines = tumor_region(path, sorted(tumor_names)) if tumor_names else shapely.Polygon()
        # Someone who also outlines stroma is giving examples; someone who outlines only tumor means all of it.
        examples_only = any(name not in tumor_names for name, _ in drawn)
        region = shapely.union_all(frames or ([area for _, area in drawn] if examples_only else [whole]))
        return Labels(region.difference(ignored), outlines=outlines)

    if not marks:
        wanted = (
            "nuclei, as points or outlines" if kind == "cells" else "outlines with a class, such as Tumor or Stroma"
        )
        raise InputError(f"{path} holds no {wanted}. Mark some, or move the file out of the folder.")
    if not frames and whole.area * mpp**2 > _LARGEST_UNFRAMED_MM2 * 1e6:
        raise InputError(
            f"{path} does not say where every nucleus is marked, and unmarked nuclei would be learned as background. "
            "Draw a rectangle without a class around each fully marked field."
        )
    xy = shapely.get_coordinates(shapely.centroid([mark.geometry for mark in marks])) - 0.5
    labels = [label_index(mark.label, classes, path) for mark in marks]
    # The outline of a detected cell holds its cytoplasm too.
    areas_um2 = [np.nan if mark.is_detection else mark.geometry.area * mpp**2 or np.nan for mark in marks]
    return Labels(shapely.union_all(frames or [whole]).difference(ignored), np.column_stack([xy, labels, areas_um2]))
