"""Reading a training folder: which images it holds, whose they are, and their labeled tiles."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from hpvscope.errors import InputError
from hpvscope.nets.training.labels import LABEL_SUFFIXES, Labels, read_labels
from hpvscope.nets.training.regions import regions_from_nuclei
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED, Sample, Split
from hpvscope.nets.training.tables import ImageRow, read_rows
from hpvscope.nets.weights import MPP
from hpvscope.progress import Progress, no_progress
from hpvscope.slides.formats import IMAGE_SUFFIXES, SLIDE_SUFFIXES
from hpvscope.slides.reader import Slide, open_slide

_TILE_PX = 640
_TILE_BUDGET = 2000  # about 3 GB; whole slides are sampled down to their share of it

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Entry:
    image: Path
    labels: Path
    patient: str
    split: Split
    row: ImageRow


def list_entries(folder: Path, kind: str, seed: int = 0) -> tuple[list[Entry], list[str]]:
    """The labeled images, split by patient, and what the user should know about how the folder was read."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a folder of images with their labels beside them.")
    files = {str(path).lower(): path for path in sorted(folder.rglob("[!.]*"))}
    rows = _image_rows(folder, list(files.values()))
    found = [(row, _labels_of(folder, Path(row.image), kind, files)) for row in rows]
    labeled = [(row, labels) for row, labels in found if labels]
    if not labeled:
        names = ", ".join(f"NAME{suffix}" for suffix in LABEL_SUFFIXES[kind])
        raise InputError(f"{folder} holds no labeled image. Beside each image NAME, put one of {names}.")
    notes = []
    if unlabeled := [row.image for row, labels in found if not labels]:
        notes.append(f"{len(unlabeled)} images have no labels and are left out, such as {unlabeled[0]}.")
    patients = [row.patient or next(part for part in Path(row.image).parts if part != "images") for row, _ in labeled]
    if any(not row.patient for row, _ in labeled):
        notes.append(
            "Each subfolder, and each image outside one, counts as one patient. If a patient has several, say so in "
            "images.csv, or the held-out figures are too high."
        )
    splits = _split_patients(folder, patients, [row.split for row, _ in labeled], seed)
    entries = [
        Entry(folder / row.image, labels, patient, splits[patient.casefold()], row)
        for (row, labels), patient in zip(labeled, patients, strict=True)
    ]
    return entries, notes


def _image_rows(folder: Path, files: Sequence[Path]) -> list[ImageRow]:
    table = folder / "images.csv"
    if not table.exists():
        images = (path.relative_to(folder) for path in files if path.suffix.lower() in IMAGE_SUFFIXES + SLIDE_SUFFIXES)
        return [ImageRow(image=str(image)) for image in images if not _is_mask(image)]
    rows = list(read_rows(table, ImageRow))
    seen = set()
    for row in rows:
        if not (folder / row.image).is_file():
            raise InputError(f"{table} lists {row.image}, which is not in {folder}. Correct the name or drop the row.")
        if row.image in seen:
            raise InputError(f"{table} lists {row.image} twice. Keep one row.")
        seen.add(row.image)
    return rows


def _is_mask(image: Path) -> bool:
    return image.name.lower().endswith(".tumor.png") or image.parts[0] == "masks"


def _labels_of(folder: Path, image: Path, kind: str, files: Mapping[str, Path]) -> Path | None:
    stem = image.with_suffix("")
    stems = [stem, image, stem.with_suffix("")] if stem.suffix.lower() == ".ome" else [stem, image]
    names = [f"{each}{suffix}" for suffix in LABEL_SUFFIXES[kind] for each in stems]
    if kind == "tumor" and image.parts[0] == "images":
        names.append(f"{Path('masks', *stem.parts[1:])}.png")
    return next((files[key] for name in names if (key := str(folder / name).lower()) in files), None)


def _split_patients(
    folder: Path, patients: Sequence[str], given: Sequence[Split | None], seed: int
) -> dict[str, Split]:
    stated: dict[str, set[Split]] = defaultdict(set)
    for patient, split in zip(patients, given, strict=True):
        stated[patient.casefold()].update([split] if split else [])
    for patient, parts in stated.items():
        if len(parts) > 1:
            raise InputError(
                f"{folder / 'images.csv'} puts patient {patient} in {' and '.join(sorted(parts))}. "
                "Give all images of a patient the same split."
            )
    splits: dict[str, Split] = {patient: next(iter(parts), "train") for patient, parts in stated.items()}
    if not any(given):
        order = sorted(splits, key=lambda patient: hashlib.sha256(f"{seed}/{patient}".encode()).digest())
        tested = max(1, round(len(order) / 5))
        splits.update(dict.fromkeys(order[:tested], "test"))
        splits.update(dict.fromkeys(order[tested : tested + len(order) // 10], "validation"))
    if "train" not in splits.values() or set(splits.values()) == {"train"}:
        raise InputError(
            f"{folder} needs at least one patient to train on and another to hold out, and has {len(splits)} in all. "
            "Add images of another patient, or change the split in images.csv."
        )
    return splits


def read_samples(
    entries: Sequence[Entry],
    kind: str,
    mpp: float | None = None,
    classes: Mapping[str, str] | None = None,
    progress: Progress = no_progress,
) -> list[Sample]:
    samples: list[Sample] = []
    for done, entry in enumerate(entries, 1):
        with open_slide(entry.image, entry.row.mpp or mpp) as slide:
            if slide.mpp is None:
                raise InputError(f"{entry.image} does not state its µm per pixel. Give --mpp, or mpp in images.csv.")
            if slide.mpp > 2.5 * MPP[kind]:
                raise InputError(f"{entry.image} has {slide.mpp:g} µm per pixel. Use {2.5 * MPP[kind]:g} or finer.")
            labels = read_labels(entry.labels, kind, (slide.width_px, slide.height_px), slide.mpp, classes or {})
            samples += _tiles(entry, slide, labels, kind, MPP[kind] / slide.mpp, max(8, _TILE_BUDGET // len(entries)))
        progress("Reading images", done, len(entries))
    return samples


def _tiles(entry: Entry, slide: Slide, labels: Labels, kind: str, downsample: float, limit: int) -> Iterator[Sample]:
    shapely.prepare(labels.region)
    boxes = _boxes(labels.region, slide, downsample)
    sampled = len(boxes) > limit
    if sampled:
        boxes = [boxes[index] for index in np.random.default_rng(0).permutation(len(boxes))]
    for left, top, right, bottom in boxes:
        rgb = slide.read(left, top, right - left, bottom - top, downsample)
        if sampled and (rgb[::8, ::8, 1] < 215).mean() < 0.05:  # glass
            continue
        nuclei = labels.nuclei.astype(np.float32)
        nuclei[:, :2] = (labels.nuclei[:, :2] + 0.5 - [left, top]) / downsample - 0.5
        nuclei = nuclei[((nuclei[:, :2] >= -0.5) & (nuclei[:, :2] < np.array(rgb.shape[1::-1]) - 0.5)).all(axis=1)]
        mask = _mask(labels, kind, slide, (left, top, right, bottom), rgb.shape, nuclei)
        x, y = np.floor(nuclei[:, :2] + 0.5).astype(int).T
        nuclei = nuclei[mask[y, x] != UNLABELED] if kind == "cells" else nuclei
        if (mask != UNLABELED).any():
            row = entry.row
            yield Sample(row.image, entry.patient.casefold(), row.source, entry.split, rgb, nuclei, mask, row.weight)
            limit -= 1
        if not limit:
            return


def _boxes(region: shapely.Geometry, slide: Slide, downsample: float) -> list[Box]:
    """Equal tiles over each separate labeled field, with some context, on the grid of the network's pixels."""
    context = 32 * downsample
    fields = shapely.union_all(shapely.envelope(shapely.buffer(shapely.get_parts(region), context)))
    while not (framed := shapely.union_all(shapely.envelope(shapely.get_parts(fields)))).equals(fields):
        fields = framed
    boxes = []
    for bounds in shapely.bounds(shapely.get_parts(fields)):
        corners = np.clip(bounds.reshape(2, 2), 0, [slide.width_px, slide.height_px]) / downsample
        xs, ys = (
            np.round(np.linspace(low, high, math.ceil((high - low) / _TILE_PX) + 1)) * downsample
            for low, high in np.floor(corners).T
        )
        boxes += [(xs[i], ys[j], xs[i + 1], ys[j + 1]) for j in range(len(ys) - 1) for i in range(len(xs) - 1)]
    return [box for box in boxes if region.intersects(shapely.box(*box))]


def _mask(labels: Labels, kind: str, slide: Slide, box: Box, shape: tuple[int, ...], nuclei: np.ndarray) -> np.ndarray:
    if labels.mask is not None:
        scale = np.tile(np.divide(labels.mask.size, (slide.width_px, slide.height_px)), 2)
        left, top, right, bottom = np.minimum(box * scale, labels.mask.size * 2).tolist()
        return np.array(labels.mask.resize((shape[1], shape[0]), Image.Resampling.NEAREST, (left, top, right, bottom)))
    if labels.outlines is not None:
        mask = np.where(_covered(labels.outlines, box, shape), TUMOR, NOT_TUMOR).astype(np.uint8)
    elif kind == "tumor":
        mask = regions_from_nuclei(nuclei, shape, MPP[kind])
    else:
        mask = np.zeros(shape[:2], np.uint8)
    mask[~_covered(labels.region, box, shape)] = UNLABELED
    return mask


def _covered(geometry: shapely.Geometry, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    shapely.prepare(geometry)
    tile = shapely.box(*box)
    if geometry.contains(tile) or not geometry.intersects(tile):
        return np.full(shape[:2], geometry.contains(tile))
    x, y = (np.linspace(box[axis], box[axis + 2], 2 * shape[1 - axis] + 1)[1::2] for axis in (0, 1))
    return shapely.contains_xy(geometry, x[None], y[:, None])
