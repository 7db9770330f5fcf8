"""Joining a cohort's tables on the patient id."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from hpvscope.clinical.cells import NOT_KNOWN, CohortCells, Column, fold_all, folded, no_such_column
from hpvscope.clinical.headers import find_header, id_rank
from hpvscope.clinical.identifiers import looks_identifying
from hpvscope.clinical.mapping import CohortTables
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.patient_rows import comparable, merge_repeats, only_patients, spread_treatments
from hpvscope.clinical.tables import Table, read_tables
from hpvscope.errors import InputError

KeyedTable = tuple[Table, str]  # with the header of its patient ids


def read_cohort(cohort: CohortTables, base: Path) -> CohortCells:
    typed = cohort.columns["patient_id"].column or ""
    keyed = [
        (table, _id_header(table, file.patient_id or typed, strict=not position or file.patient_id is not None))
        for position, file in enumerate(cohort.tables)
        for table in read_tables(file, base, typed)
    ]
    return join_tables(cohort, keyed)


def _id_header(table: Table, typed: str, *, strict: bool) -> str:
    if (header := find_header(table.cells.columns, typed)) is not None:
        return header
    ranked = sorted((rank, header) for header in table.cells.columns if (rank := id_rank(header)) is not None)
    if ranked and not strict:
        return ranked[0][1]  # the join fails if its ids are not those of the other tables
    error = no_such_column(table.name, table.cells.columns, typed, "the patient id")
    raise InputError(f'{error} A table can name its own: {{ file = "...", patient_id = "..." }}.')


def join_tables(cohort: CohortTables, keyed: Sequence[KeyedTable]) -> CohortCells:
    notices = Notices(cohort.name)
    keyed = [(only_patients(table, id_header, notices), id_header) for table, id_header in keyed]
    for typed in cohort.ignore:  # a misspelling would import what the user meant to leave out
        if not any(find_header(table.cells.columns, typed) for table, _ in keyed):
            raise no_such_column(keyed[0][0].name, keyed[0][0].cells.columns, typed, "one to `ignore`")
    keyed, deciding = _kept_rows(cohort, keyed, notices)
    keyed = [(_one_row_each(cohort, table, id_header, notices), id_header) for table, id_header in keyed]
    ids, positions = _match(keyed, deciding, notices)
    columns: dict[str, Column] = {}
    for number, ((table, id_header), position) in enumerate(zip(keyed, positions, strict=True), start=1):
        absent = position.is_null()
        in_order = len(keyed) == 1
        cells = table.cells if in_order else table.cells.select(pl.all().gather(position))
        rows = table.rows.gather(position)
        new = [
            Column(column.name, column.set(absent, NOT_KNOWN) if absent.any() else column, rows, table, cohort.missing)
            for column in cells
            if column.name != id_header
        ]
        _add_columns(columns, new, number, notices)
    return CohortCells(cohort, ids.alias("patient_id"), columns, notices)


def _named_headers(cohort: CohortTables) -> list[str]:
    named = [header for column in cohort.columns.values() for header in (column.column, column.born) if header]
    for endpoint in cohort.endpoints.values():
        named += [*endpoint.timing_headers, *(event.header for event in endpoint.events)]
    return named


def _one_row_each(cohort: CohortTables, table: Table, id_header: str, notices: Notices) -> Table:
    mapped = {id_header, *(find_header(table.cells.columns, typed) or "" for typed in _named_headers(cohort))}
    ignored = [header for typed in cohort.ignore if (header := find_header(table.cells.columns, typed))]
    table = replace(table, cells=table.cells.drop(header for header in ignored if header not in mapped))
    private = [cells.name for cells in table.cells if cells.name not in mapped and looks_identifying(cells.name, cells)]
    if private:
        message = f"Not imported, because they could identify a patient: {', '.join(private)}. Map one to import it."
        notices.add("identifiers left out", message, table.name)
        table = replace(table, cells=table.cells.drop(private))
    slide = cohort.columns.get("slide")
    slide_header = find_header(table.cells.columns, slide.column) if slide and slide.column else None
    if not {"treatment_type", "treatment_or_therapy"} & mapped:
        table = spread_treatments(table, id_header)
    return merge_repeats(table, id_header, mapped, slide_header, notices)


def _kept_rows(cohort: CohortTables, keyed: list[KeyedTable], notices: Notices) -> tuple[list[KeyedTable], list[int]]:
    """The tables after `keep`, and which of them decide who is in the cohort."""
    keyed, deciding = list(keyed), []
    for typed, wanted in cohort.keep.items():
        found = [(index, find_header(table.cells.columns, typed)) for index, (table, _) in enumerate(keyed)]
        index, header = next(((index, header) for index, header in found if header), (0, None))
        table, id_header = keyed[index]
        if header is None:
            raise no_such_column(table.name, table.cells.columns, typed, "a filter under `keep`")
        keep = folded(table.cells[header].fill_null("")).is_in(fold_all(wanted))
        if not keep.any():
            seen = ", ".join(table.cells[header].drop_nulls().unique(maintain_order=True).head(40))
            raise InputError(f"{table.name}: no row has {' or '.join(wanted)} in '{header}'. Set `keep` from: {seen}.")
        message = f"{keep.sum():,} of {len(keep):,} rows have {' or '.join(wanted)} in '{header}' and are kept."
        notices.add("rows filtered", message, table.name)
        keyed[index] = (table.filter(keep), id_header)
        deciding.append(index)
    return keyed, deciding


def join_keys(ids: Sequence[pl.Series]) -> list[pl.Series]:
    """Ids as tables are matched: in any case, and without the zeros that spreadsheets drop, unless those matter."""
    keys = [column.str.to_lowercase() for column in ids]
    unpadded = [column.str.replace(r"^0+(\d+)$", "$1") for column in keys]
    distinct = all(short.n_unique() == full.n_unique() for short, full in zip(unpadded, keys, strict=True))
    return unpadded if distinct else keys


def _match(keyed: list[KeyedTable], deciding: list[int], notices: Notices) -> tuple[pl.Series, list[pl.Series]]:
    """Every patient's id, and their position in each table."""
    spelled = [table.cells[id_header].alias("id") for table, id_header in keyed]
    if len(keyed) == 1:
        return spelled[0], [pl.int_range(len(spelled[0]), eager=True)]
    keys = join_keys(spelled)
    _refuse_strangers(keyed, keys)
    everyone = pl.DataFrame({"key": pl.concat(keys), "id": pl.concat(spelled)})
    patients = everyone.group_by("key", maintain_order=True).agg(
        pl.col("id").get(pl.col("id").str.len_bytes().arg_max())
    )
    for index in deciding:
        patients = patients.filter(pl.col("key").is_in(keys[index].implode()))
    positions = [
        patients["key"].replace_strict(key, pl.int_range(len(key), eager=True), default=None, return_dtype=pl.Int64)
        for key in keys
    ]
    for (table, _), position in zip(keyed, positions, strict=True):
        if absent := position.null_count():
            examples = ", ".join(patients["id"].filter(position.is_null()).head(3))
            message = f"{absent:,} of {len(position):,} patients are not in this table (such as {examples})."
            notices.add("not in every table", message, table.name)
    return patients["id"], positions


def _refuse_strangers(keyed: list[KeyedTable], keys: list[pl.Series]) -> None:
    """A table shares patients with another, or continues one with the same columns."""
    for index in reversed(range(len(keyed))):
        table, id_header = keyed[index]
        others = [other for other in range(len(keyed)) if other != index]
        if keys[index].is_in(pl.concat([keys[other] for other in others]).implode()).any():
            continue
        headers = [header for other in others for header in keyed[other][0].cells.columns]
        shared = sum(find_header(dict.fromkeys(headers), header) is not None for header in table.cells.columns)
        if shared <= max(1, table.cells.width / 2):
            other, other_header = keyed[others[0]]
            raise InputError(
                f"{table.name} shares no patient with {other.name}: '{id_header}' holds ids such as "
                f"'{table.cells[id_header][0]}', and '{other_header}' such as '{other.cells[other_header][0]}'. "
                'Spell the ids alike, or name the right column: { file = "...", patient_id = "..." }.'
            )


def _add_columns(columns: dict[str, Column], new: list[Column], number: int, notices: Notices) -> None:
    """Shared headers fill each other's gaps if the tables agree. If not, no patient gets a mix of two records."""
    earlier = {column.header: columns.get(find_header(columns, column.header) or "") for column in new}
    disputed = {
        column.header: count
        for column in new
        if (old := earlier[column.header]) and (count := (comparable(old.cells) != comparable(column.cells)).sum())
    }
    for column in new:
        if (old := earlier[column.header]) is None:
            columns[column.header] = column
            continue
        gap = old.rows.is_null() if disputed else comparable(old.cells).is_null()
        gap &= column.rows.is_not_null() & (old.rows.is_null() | comparable(column.cells).is_not_null())
        columns[old.header] = replace(
            old, cells=column.cells.zip_with(gap, old.cells), rows=column.rows.zip_with(old.rows.is_null(), old.rows)
        )
        if disputed:
            apart = f"{column.header} (table {number})"
            columns[apart] = replace(column, header=apart)
            if column.header in disputed:
                message = (
                    f"'{column.header}' differs from {old.table.name} for {disputed[column.header]:,} patients. "
                    f"The earlier table is used; this one's column is kept as '{apart}'."
                )
                notices.add("tables disagree", message, column.table.name)
