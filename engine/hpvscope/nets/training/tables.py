"""The two tables of a training folder: images.csv, and each image's nuclei."""

import csv
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hpvscope.errors import InputError
from hpvscope.nets.peaks import LABELS
from hpvscope.nets.training.samples import UNCLASSIFIED, Split

# Lower-case class names, with those that QuPath offers.
CLASS_NAMES = {label: label for label in LABELS} | {
    "lymphocytes": "lymphocyte",
    "immune cells": "lymphocyte",
    "til": "lymphocyte",
    "tumour": "tumor",
    "stroma": "other",
    "necrosis": "other",
    "normal": "other",
}
_COLUMN_NAMES = {"patient_id": "patient", "class": "label", "classification": "label", "area_µm2": "area_um2"}

_Number = Annotated[float, BeforeValidator(lambda text: text.replace(",", "."))]
_Positive = Annotated[_Number, Field(gt=0)]


class _Row(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


class ImageRow(_Row):
    image: str
    patient: str | None = None
    source: str = "all"
    split: Annotated[Split, BeforeValidator(str.lower)] | None = None
    mpp: _Positive | None = None
    weight: _Positive = 1.0


class _NucleusRow(_Row):
    x: _Number
    y: _Number
    label: str | None = None
    area_um2: _Positive | None = None


RowType = TypeVar("RowType", bound=_Row)


def read_rows(path: Path, row_type: type[RowType]) -> Iterator[RowType]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Save it as CSV UTF-8.") from error
    reader = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count))
    header = ["_".join(re.findall(r"\w+", name.lower())) for name in next(reader, [])]
    header = [_COLUMN_NAMES.get(name, name) for name in header]
    required = [name for name, field in row_type.model_fields.items() if field.is_required()]
    if not set(required) <= set(header):
        raise InputError(f"{path} starts with {header}. Its first row must name the columns, with {required}.")
    for values in reader:
        cells: dict[str, Any] = {name: text.strip() for name, text in zip(header, values, strict=False) if text.strip()}
        try:
            if cells:
                yield row_type(**cells)
        except ValidationError as error:
            first = error.errors()[0]
            place = f"{path}, row {reader.line_num}, column {first['loc'][0]}"
            raise InputError(f"{place}: {first['msg']}. Correct that value.") from error


def label_index(name: str | None, classes: Mapping[str, str], source: Path) -> int:
    if not name:
        return UNCLASSIFIED
    label = classes.get(name.lower()) or CLASS_NAMES.get(name.lower())
    if label is None:
        raise InputError(
            f'{source} has objects of the class "{name}". Say what they are, as in --class "{name}=other" '
            f"(one of {', '.join(LABELS)})."
        )
    return LABELS.index(label)


def read_nuclei(path: Path, classes: Mapping[str, str]) -> np.ndarray:
    rows = read_rows(path, _NucleusRow)
    nuclei = [(row.x, row.y, label_index(row.label, classes, path), row.area_um2 or np.nan) for row in rows]
    return np.array(nuclei).reshape(-1, 4)
