"""A stored table, for the selected patients, as a file."""

import io

import polars as pl

from hpvscope.errors import InputError
from hpvscope.exports.spreadsheets import csv_bytes, xlsx_bytes
from hpvscope.exports.stamps import stamps
from hpvscope.store.selection import Selection
from hpvscope.variables import KEYS

SUFFIXES = (".xlsx", ".csv", ".parquet")


def table_bytes(selection: Selection, name: str, suffix: str) -> bytes:
    study = selection.study
    if suffix not in SUFFIXES:
        raise InputError(f"Tables are written as {', '.join(SUFFIXES)}. Give the file one of these endings.")
    if name not in study.table_names:
        raise InputError(f"There is no table '{name}'. Use one of: {', '.join(sorted(study.table_names))}.")
    table = selection.frame if name == "patient_markers" else study.table(name)
    filters = [step.label for step in selection.steps[1:]]
    if filters:
        if not set(KEYS) <= set(table.columns):
            raise InputError(f"The rows of {name} are not patients. Export it without --where and --cohort.")
        table = table.join(selection.frame.select(KEYS), KEYS, "semi", maintain_order="left")
    notes = [*(f"Selection: {label}" for label in filters), *stamps(study)]
    if suffix == ".parquet":
        content = io.BytesIO()
        table.write_parquet(content, metadata={"notes": " ".join(notes)})
        return content.getvalue()
    lists = [column for column, kind in table.schema.items() if isinstance(kind, pl.List)]
    flat = table.with_columns(pl.col(column).cast(pl.List(pl.String)).list.join("; ") for column in lists)
    return csv_bytes(flat, notes) if suffix == ".csv" else xlsx_bytes({name: flat}, notes)
