"""From a file to tables of text: headers found, cells trimmed, blank cells null."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal

import polars as pl

from hpvscope.clinical import seer
from hpvscope.clinical.formats.archive import ARCHIVE_SUFFIXES, read_members
from hpvscope.clinical.formats.delimited import TOO_WIDE, read_delimited
from hpvscope.clinical.formats.grid import Grid
from hpvscope.clinical.formats.records import JSON_SUFFIXES, read_records
from hpvscope.clinical.formats.workbook import WORKBOOK_SUFFIXES, read_sheets
from hpvscope.clinical.headers import HEAD_ROWS, find_header_row, is_unnamed, names_id, unique_headers
from hpvscope.clinical.limits import check_bytes, check_shape
from hpvscope.clinical.mapping import TableFile
from hpvscope.errors import InputError

_BLANKS = " \0\t\r\n\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
_SAMPLE_CELLS = 50_000
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    name: str  # the file, as messages call it
    cells: pl.DataFrame
    rows: pl.Series  # the number of each row in the file
    separator: str | None = None
    short_rows: tuple[int, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)  # the file's own plain names for its headers
    sheet: str | None = None  # set where the workbook has several

    @cached_property
    def sample(self) -> pl.Series:
        """Cells from every column, to learn how the file writes numbers and dates."""
        rows = max(2, _SAMPLE_CELLS // self.cells.width)
        return pl.concat(self.cells.head(rows).get_columns(), rechunk=True).drop_nulls().unique(maintain_order=True)

    def filter(self, keep: pl.Series) -> "Table":
        return self if keep.all() else replace(self, cells=self.cells.filter(keep), rows=self.rows.filter(keep))


def normalized(cells: pl.Series, form: Literal["NFC", "NFKC"]) -> pl.Series:
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return cells if is_ascii else cells.str.normalize(form)


def read_table(
    path: Path,
    *,
    sheet: str | None = None,
    id_header: str | None = None,
    header_row: int | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """The file's table as text. Of an archive, the first one."""
    file = TableFile(file=str(path), sheet=sheet, header_row=header_row, encoding=encoding)
    return read_tables(file, Path(), id_header)[0].cells


def read_tables(file: TableFile, base: Path, id_header: str | None = None) -> list[Table]:
    """One table, or one for each file of an archive."""
    path = file.path(base)
    if not path.is_file():
        problem = "is a folder, not a table" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Correct the path; in study.toml it is relative to the study folder.")
    check_bytes(path.name, path.stat().st_size)
    try:
        tables = _read(path, file, file.patient_id or id_header)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Close it in other programs.") from error
    if not (filled := [table for table in tables if table.cells.height]):
        raise InputError(f"{path.name} has no rows below its header. Export the table again, with its patients.")
    return filled


def _read(path: Path, file: TableFile, id_header: str | None) -> list[Table]:
    suffix = path.suffix.lower()
    if seer.is_seer(path):
        cells = seer.read_seer(path)
        check_shape(path.name, cells.height, cells.width)
        return [_tidy(Grid(path.name, cells, has_names=True), None, id_header)]
    if suffix in ARCHIVE_SUFFIXES:
        grids = [_read_text(data, f"{path.name}/{name}", file.encoding) for name, data in read_members(path)]
        return [_tidy(grid, file.header_row, id_header) for grid in grids]
    with path.open("rb") as content:
        signature = content.read(4)
    # Hospital systems often give delimited text the suffix .xls.
    if signature in _WORKBOOK_SIGNATURES or (suffix in WORKBOOK_SUFFIXES and suffix != ".xls"):
        return _patient_sheet(path, file, id_header)
    return [_tidy(_read_text(path.read_bytes(), path.name, file.encoding), file.header_row, id_header)]


def _read_text(data: bytes, name: str, encoding: str | None) -> Grid:
    return (read_records if name.lower().endswith(JSON_SUFFIXES) else read_delimited)(data, name, encoding)


def _patient_sheet(path: Path, file: TableFile, id_header: str | None) -> list[Table]:
    """The first sheet with a column of ids, else the largest."""
    others = []
    for name, grid in read_sheets(path, file.sheet):
        table = replace(_tidy(grid, file.header_row, id_header), sheet=name if grid.name != path.name else None)
        has_ids = table.cells.height and any(names_id(header, id_header) for header in table.cells.columns)
        if has_ids and not _is_dictionary(table):
            return [table]
        others.append(table)
    return sorted(others, key=lambda table: -table.cells.height * table.cells.width)[:1]


def _is_dictionary(table: Table) -> bool:
    """A sheet that lists the columns has `patient_id | what it means` in a row that passes for a header."""
    headers = table.cells.columns
    return len(headers) <= 4 and table.cells.to_series().str.contains(r"(?i)^(age|sex|gender|hpv|p16|status)$").any()


def _tidy(grid: Grid, header_row: int | None, id_header: str | None) -> Table:
    cells = pl.DataFrame(
        [normalized(column.str.strip_chars(_BLANKS), "NFC").replace("", None) for column in grid.cells]
    )
    table = Table(grid.name, cells, pl.int_range(cells.height, eager=True) + 1, grid.separator, grid.short_rows)
    if cells.width:
        table = table.filter(cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    if table.cells.is_empty():
        return table
    if grid.has_names:
        return replace(table, cells=_named(table.cells, unique_headers([name.strip() for name in cells.columns])))
    table = _split_header(table, header_row, id_header)
    _refuse_wide_rows(table)
    empty = [column.name for column in table.cells if is_unnamed(column.name) and column.is_null().all()]
    return _without_comments(replace(table, cells=table.cells.drop(empty)))


def _named(cells: pl.DataFrame, headers: list[str]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(header) for column, header in zip(cells, headers, strict=True)])


def _split_header(table: Table, header_row: int | None, id_header: str | None) -> Table:
    head = table.cells.head(HEAD_ROWS + (header_row or 0)).rows()
    index = find_header_row(head, id_header) if header_row is None else table.rows.index_of(header_row)
    if index is None:
        raise InputError(f"{table.name}, row {header_row} is empty. Set `header_row` to the row of the headers.")
    names = list(head[index])
    names[0] = names[0] and (names[0].removeprefix("#").strip() or "#")
    below = head[index + 1] if index + 1 < len(head) else ()
    if _continues_header(names, below, id_header):
        names = _two_row_header(names, below)
        index += 1
    headers = unique_headers(names)
    labels = {}
    if index and all(head[0]) and head[0][0].startswith("#"):  # cBioPortal's first line holds display names
        labels = {header: label.removeprefix("#") for header, label in zip(headers, head[0], strict=True)}
    return replace(table, cells=_named(table.cells[index + 1 :], headers), rows=table.rows[index + 1 :], labels=labels)


def _continues_header(names: list[str | None], below: tuple[str | None, ...], id_header: str | None) -> bool:
    """Merged cells: the id spans both rows, and a group's name stands above the first of its columns."""
    pairs = list(zip(names, below, strict=False))
    id_spans = any(name and not cell and names_id(name, id_header) for name, cell in pairs)
    return id_spans and any(cell and not name and not cell[0].isdigit() for name, cell in pairs)


def _two_row_header(names: list[str | None], below: tuple[str | None, ...]) -> list[str | None]:
    joined, group = [], None
    for name, cell in zip(names, below, strict=True):
        group = name or group
        joined.append(f"{group} {cell}" if cell and group and below.count(cell) > 1 else cell or name)
    return joined


def _refuse_wide_rows(table: Table) -> None:
    """A separator inside an unquoted cell shifts every later cell of its row into the wrong column."""
    if table.separator is None or table.cells.is_empty():
        return
    wide = table.cells.to_series().str.starts_with(TOO_WIDE).fill_null(False)
    if table.short_rows:  # the header may be one of them, as in R's tables with row names
        for header in takewhile(is_unnamed, reversed(table.cells.columns)):
            wide |= table.cells[header].is_not_null()
    footer = wide.arg_true().to_list() == [len(wide) - 1] and len(wide) > 1 and table.rows.diff()[-1] > 1
    if wide.any() and not footer:
        raise InputError(
            f"{table.name}, row {table.rows.filter(wide)[0]} has more cells than there are headers. Put quotes around "
            f"any cell that holds {table.separator!r}, delete stray separators, or give every column a header."
        )


def _without_comments(table: Table) -> Table:
    if table.cells.is_empty():
        return table
    first = table.cells.to_series()
    comment = first.str.starts_with("#").fill_null(False) & ~first.str.contains(r"^#(N/A|\S*\d+)$").fill_null(False)
    return table.filter(~(comment | first.str.starts_with(TOO_WIDE).fill_null(False)))
