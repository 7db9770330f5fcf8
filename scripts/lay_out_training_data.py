"""Lay out the public data sets as the two training folders that the shipped weights come from.

python scripts/lay_out_training_data.py IMAGING_FOLDER OUT

IMAGING_FOLDER holds brca-m2c, consep and ebhi-seg. OUT gets cells/ and tumor/.
"""

import csv
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

Row = dict[str, Any]

LABELS = {
    "lymphocyte": "lymphocyte",
    "inflammatory": "lymphocyte",
    "tumour_epithelial": "tumor",
    "epithelial": "tumor",
    "stromal": "other",
    "spindle": "other",
    "other": "other",
}
CONSEP_MPP = 0.25
CONSEP_VALIDATION = {f"train_{number}.jpg" for number in (3, 9, 15, 21, 27)}
EBHI_MPP = 1.2  # not recorded; judged from the size of nuclei


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def copy_with_nuclei(source: Path, out: Path) -> None:
    nuclei = defaultdict(list)
    for row in read_rows(source / "nuclei.csv"):
        area_um2 = float(row["area_px"]) * CONSEP_MPP**2 if "area_px" in row else ""
        nuclei[row["image"]].append({"x": row["x"], "y": row["y"], "label": LABELS[row["label"]], "area_um2": area_um2})
    for image, rows in nuclei.items():
        shutil.copyfile(source / "images" / image, out / image)
        write_rows(out / f"{Path(image).stem}.cells.csv", rows)


def entry(image: str, patient: str, source: str, split: str, mpp: float, weight: float = 1.0) -> Row:
    return {"image": image, "patient": patient, "source": source, "split": split, "mpp": mpp, "weight": weight}


def brca_m2c(source: Path, out: Path) -> Iterator[Row]:
    """The authors' split, except that a patient with images in two parts goes wholly to the held-out one."""
    copy_with_nuclei(source, out)
    rows = read_rows(source / "images.csv")
    for row in rows:
        parts = {other["split"] for other in rows if other["patient"] == row["patient"]}
        split = "test" if "test" in parts else "validation" if "val" in parts else "train"
        yield entry(row["image"], row["patient"], "BRCA-M2C", split, 0.5)


def consep(source: Path, out: Path) -> Iterator[Row]:
    """The official test split. Patients are not recorded, so each image counts as one."""
    copy_with_nuclei(source, out)
    for name in sorted(path.name for path in (source / "images").iterdir()):
        split = "test" if name.startswith("test") else "validation" if name in CONSEP_VALIDATION else "train"
        yield entry(name, Path(name).stem, "CoNSeP", split, CONSEP_MPP, weight=1.5)


def ebhi_seg(source: Path, out: Path) -> Iterator[Row]:
    """Every sixth case is held out; one id comes in two spellings. The masks outline epithelium, tumor or not."""
    rows = read_rows(source / "images.csv")
    held_out = set(sorted({row["case_id"].upper() for row in rows})[::6])
    for row in rows:
        shutil.copyfile(source / "images" / row["image"], out / row["image"])
        with Image.open(source / "masks" / row["mask"]) as epithelium:
            mask = epithelium if row["diagnosis"] == "adenocarcinoma" else Image.new("L", epithelium.size)
            mask.save(out / f"{Path(row['image']).stem}.tumor.png")
        split = "validation" if row["case_id"].upper() in held_out else "train"
        yield entry(row["image"], row["case_id"].upper(), "EBHI-Seg", split, EBHI_MPP, weight=0.07)


def lay_out(imaging: Path, out: Path) -> None:
    cell_sets = {"brca-m2c": brca_m2c, "consep": consep}
    for kind, data_sets in {"cells": cell_sets, "tumor": cell_sets | {"ebhi-seg": ebhi_seg}}.items():
        folder = out / kind
        folder.mkdir(parents=True, exist_ok=True)
        write_rows(
            folder / "images.csv", [row for name, rows in data_sets.items() for row in rows(imaging / name, folder)]
        )


if __name__ == "__main__":
    lay_out(*map(Path, sys.argv[1:3]))
