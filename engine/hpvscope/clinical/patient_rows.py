"""Reducing one table to one row a patient."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from hpvscope.clinical.cells import NOT_KNOWN, folded, means_missing
from hpvscope.clinical.headers import find_header, names_id
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.tables import Table
from hpvscope.errors import InputError

_SUMMARY_ROW = (
    r"^(grand )?(totals?|sum|summe|gesamt|mean|average|median|count)\b[^\d]*$|^n ?= ?\d+$|^\(?\d+ rows|^[\W_]+$"
)
_EXTRA_HEADER_ROWS = 3


def only_patients(table: Table, id_header: str, notices: Notices) -> Table:
    """Drop repeated headers, rows of units, totals and footnotes."""
    ids = table.cells[id_header]
    keys = ids.str.to_lowercase()
    if (rounded := keys.str.contains(r"^\d[.,]\d+e\+\d+$")).any():
        raise InputError(
            f"{table.name}, row {table.rows.filter(rounded)[0]}, column '{id_header}': a spreadsheet has rounded the "
            f"id to '{ids.filter(rounded)[0]}'. Export the table again with this column formatted as text."
        )
    top = [cell for cell in ids.head(_EXTRA_HEADER_ROWS) if cell and (names_id(cell, id_header) or "CDE_ID" in cell)]
    header = ids.is_in([id_header, *top]).fill_null(False)
    alone = table.cells.select(pl.sum_horizontal(pl.all().is_not_null()) == 1).to_series() & (table.cells.width > 1)
    breaks = keys.str.count_matches(r"[\s:*]")
    prose = breaks > (breaks.median() or 0)
    skipped = (means_missing(keys) | keys.str.contains(_SUMMARY_ROW) | (alone & prose)).fill_null(True) & ~header
    if skipped.any():
        message = f"The row has no patient id in '{id_header}' and is left out."
        notices.add_rows("row without id", message, table.name, table.rows.filter(skipped))
    table = table.filter(~(skipped | header))
    if table.cells.is_empty():
        raise InputError(f"{table.name}: the column '{id_header}' holds no ids. Name the right one as patient_id.")
    ids = table.cells[id_header]
    short = table.rows.is_in(table.short_rows)
    if 0 < short.sum() <= max(1, len(ids) / 10):  # if many are short, the program that wrote them drops blank ends
        message = "The row has fewer cells than the header; the last ones count as blank. Check that none is skipped."
        notices.add_rows("short row", message, table.name, table.rows.filter(short), ids.filter(short))
    if ids.str.contains(r"^\d+\.0$").all():  # written by a program that took the ids for measurements
        return replace(table, cells=table.cells.with_columns(ids.str.strip_suffix(".0")))
    return table


def spread_treatments(table: Table, id_header: str) -> Table:
    """The GDC gives a row to each kind of treatment. Each kind becomes a column, and the rows then agree."""
    kind, given = (
        next((header for header in table.cells.columns if header.rpartition(".")[2] == name), None)
        for name in ("treatment_type", "treatment_or_therapy")
    )
    if not (kind and given) or not table.cells[id_header].is_duplicated().any():
        return table
    kinds = table.cells[kind].drop_nulls().unique(maintain_order=True)
    names = {name: name.removesuffix(", NOS") for name in kinds.filter(~means_missing(folded(kinds))).head(20)}
    columns = [
        pl.when(pl.col(kind) == name).then(pl.col(given)).alias(header)
        for name, header in names.items()
        if find_header(table.cells.columns, header) is None
    ]
    return replace(table, cells=table.cells.with_columns(columns).drop(kind, given))


def comparable(cells: pl.Series) -> pl.Series:
    """Cells as two records are compared: null if not known, and equal if they are the same word or number."""
    distinct = cells.drop_nulls().unique()
    keys = folded(distinct)
    numbers = keys.cast(pl.Float64, strict=False).cast(pl.String)
    forms = pl.select(pl.when(~means_missing(keys)).then(pl.coalesce(numbers, keys))).to_series()
    return cells.replace_strict(distinct, forms, return_dtype=pl.String) if len(distinct) else cells


def merge_repeats(table: Table, id_header: str, mapped: Collection[str], slides: str | None, notices: Notices) -> Table:
    """Rows of one patient become one. Where they disagree, the value is reported and counts as not known."""
    patient = table.cells[id_header].str.to_lowercase()
    repeated = patient.is_duplicated()
    if not repeated.any():
        return table
    repeats, patient = table.filter(repeated), patient.filter(repeated)
    group = patient.rank("dense")
    first = group.is_first_distinct()
    merged = []
    for cells in repeats.cells:
        frame = pl.DataFrame({"group": group, "cell": cells, "form": comparable(cells)})
        cell, form = pl.col("cell"), pl.col("form")
        summary = frame.group_by("group", maintain_order=True).agg(
            cell=pl.coalesce(cell.filter(form.is_not_null()).first(), cell.drop_nulls().first()),
            differs=form.drop_nulls().n_unique() > 1,
            **({"all": cell.filter(form.is_not_null()).unique(maintain_order=True)} if cells.name == slides else {}),
        )
        values = summary["all"].list.join(";").replace("", None) if cells.name == slides else summary["cell"]
        if cells.name == id_header:
            values = cells.filter(first)
        elif cells.name != slides and summary["differs"].any():
            disputed = group.is_in(summary.filter("differs")["group"].implode())
            _report_disagreement(repeats.filter(disputed), id_header, cells.name, cells.name in mapped, notices)
            values = values.set(summary["differs"], NOT_KNOWN)
        merged.append(values.alias(cells.name))
    notices.add("rows merged", f"{first.sum():,} patients have several rows, which are merged.", table.name)
    single = table.filter(~repeated)
    rows = pl.concat([single.rows, repeats.rows.filter(first)])
    order = rows.arg_sort()
    return replace(table, cells=pl.concat([single.cells, pl.DataFrame(merged)])[order], rows=rows.gather(order))


def _report_disagreement(disputed: Table, id_header: str, header: str, mapped: bool, notices: Notices) -> None:
    ids = disputed.cells[id_header]
    message = f"The rows of one patient disagree on '{header}', so it counts as missing."
    if mapped or ids.n_unique() <= 10:
        notices.add_rows("rows disagree", message, disputed.name, disputed.rows, ids, disputed.cells[header])
    else:
        extent = f" This concerns {ids.n_unique():,} patients, first in row {disputed.rows[0]}."
        notices.add("rows disagree", message + extent, disputed.name)
