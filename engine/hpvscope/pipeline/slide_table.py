"""The optional table with one row a slide: its patient, µm/px, specimen and timing."""

import re
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from hpvscope.clinical.cells import folded, means_missing
from hpvscope.clinical.tables import read_table
from hpvscope.errors import InputError
from hpvscope.study.config import SlideFacts

_HEADERS = {
    "slide": ("slide", "file", "filename", "slideid", "slidename", "slidefile"),
    "patient_id": ("patientid", "patient", "caseid", "case"),
    "mpp": ("mpp",),
    "specimen": ("specimen", "specimentype"),
    "timing": ("timing",),
}


def read_slide_table(path: Path) -> dict[str, SlideFacts]:
    """By the slide's name in lower case."""
    table = read_table(path)
    headers = {re.sub(r"[\W_]", "", header.casefold()): header for header in table.columns}
    found = {field: [headers[s] for s in spellings if s in headers] for field, spellings in _HEADERS.items()}
    columns = {field: names[0] for field, names in found.items() if names}
    if "slide" not in columns or len(columns) < 2:
        raise InputError(f"{path} needs a column `slide` and any of patient_id, mpp, specimen, timing. Rename them.")
    facts: dict[str, SlideFacts] = {}
    known = {field: table[name].set(means_missing(folded(table[name])), None) for field, name in columns.items()}
    for row in pl.DataFrame(known).drop_nulls("slide").iter_rows(named=True):
        cells = {field: cell for field, cell in row.items() if cell}
        name = cells.pop("slide").replace("\\", "/")
        if "mpp" in cells:
            cells["mpp"] = cells["mpp"].replace(",", ".")
        try:
            stated = SlideFacts.model_validate(cells)
        except ValidationError as error:
            raise InputError(f"{path}: mpp of {name} is '{cells['mpp']}'. Write a number such as 0.25.") from error
        if facts.setdefault(name.casefold(), stated) != stated:
            raise InputError(f"{path} has two rows for {name} that disagree. Keep one.")
    return facts
