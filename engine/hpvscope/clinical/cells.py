"""A column of text cells, one a patient. Parsers read its distinct values, and `spread` gives them back by row."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from hpvscope.clinical.codes import code_table
from hpvscope.clinical.headers import find_header
from hpvscope.clinical.mapping import CohortTables
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.tables import Table, normalized
from hpvscope.errors import InputError

# Stands for a cell that is not known, as opposed to blank, which a mapping may read as "no".
NOT_KNOWN = "[Not Available]"


class AmbiguousCell(InputError):
    """A cell that has two readings, and nothing in its table says which is meant."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


def folded(cells: pl.Series) -> pl.Series:
    """The form in which cells are compared: case, spacing, a full stop and a whole number's ".0" are ignored."""
    return (
        normalized(cells, "NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s\s+|[^\S ]", " ")
        .str.replace_many(["\u2212", "\u2013", "\u2011", "\u2019"], ["-", "-", "-", "'"])
        .str.replace(r"^(\d+)[.,]00?$|(\p{L})\.$", "$1$2")
    )


def fold_all(cells: Iterable[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    return folded(pl.Series(stripped)).to_list() if stripped else []


def means_missing(keys: pl.Series, extra: Iterable[str] = ()) -> pl.Series:
    return keys.str.contains(f"^(?:{code_table('words')['missing']})$") | keys.is_in(fold_all(extra))


@dataclass(frozen=True)
class Column:
    header: str
    cells: pl.Series
    rows: pl.Series  # null for a patient who is not in the table
    table: Table
    missing: tuple[str, ...] = ()  # the cohort's own codes for "not known"

    @cached_property
    def distinct(self) -> pl.DataFrame:
        """cell, count, key (folded) and missing, for each distinct filled cell in order of appearance."""
        counts = self.cells.drop_nulls().to_frame("cell").group_by("cell", maintain_order=True).len("count")
        keys = folded(counts["cell"])
        return counts.with_columns(key=keys, missing=means_missing(keys, self.missing))

    @cached_property
    def known(self) -> pl.DataFrame:
        return self.distinct.filter(~pl.col("missing"))

    @cached_property
    def _positions(self) -> pl.Series:
        cells = self.distinct["cell"]
        if len(cells) == len(self.cells) - self.cells.null_count():
            filled = self.cells.is_not_null()
            return pl.select(pl.when(filled).then(filled.cum_sum().cast(pl.Int64) - 1)).to_series()
        return self.cells.replace_strict(cells, pl.int_range(len(cells), eager=True), return_dtype=pl.Int64)

    def spread(self, values: pl.Series) -> pl.Series:
        """From one value for each row of `distinct` to one for each patient."""
        return values.gather(self._positions)

    def listed(self, cells: Iterable[str]) -> pl.Series:
        return self.distinct["key"].is_in(fold_all(cells))

    def place(self, cell: str) -> str:
        return f"{self.table.name}, row {self.rows[self.cells.index_of(cell) or 0]}, column '{self.header}'"


def too_many(odd: int, total: int) -> bool:
    """Whether unreadable cells are a wrong mapping rather than a few slips."""
    return odd > max(3, 0.02 * total) or odd > total / 2


@dataclass(frozen=True)
class CohortCells:
    """A cohort's tables, joined to one row a patient."""

    mapping: CohortTables
    ids: pl.Series
    columns: dict[str, Column]
    notices: Notices

    def column(self, typed: str, purpose: str) -> Column:
        if (header := find_header(self.columns, typed)) is not None:
            return self.columns[header]
        files = ", ".join(file.file for file in self.mapping.tables)
        raise no_such_column(files, self.columns, typed, f"{purpose} of cohort '{self.mapping.name}'")

    def report(self, kind: str, message: str, column: Column, where: pl.Series) -> None:
        if where.any():
            rows, ids, cells = (series.filter(where) for series in (column.rows, self.ids, column.cells))
            self.notices.add_rows(kind, message, column.table.name, rows, ids, cells)

    def check_readable(self, column: Column, unreadable: pl.Series, expected: str, remedy: str) -> None:
        """`unreadable` marks rows of `column.distinct`. A few are reported; many stop the run."""
        odd = column.distinct.filter(unreadable)
        if odd.is_empty():
            return
        count = int(odd["count"].sum())
        total = len(column.cells) - column.cells.null_count() - int(column.distinct.filter("missing")["count"].sum())
        if too_many(count, total):
            examples = ", ".join(f"'{cell[:60]}'" for cell in odd["cell"].head(5))
            raise InputError(
                f"{column.place(odd['cell'][0])}: '{odd['cell'][0][:60]}' is not {expected}. "
                f"Cells like it: {count:,} ({examples}). {remedy}"
            )
        message = f"'{column.header}' is not {expected}, so it counts as missing."
        self.report("unreadable value", message, column, column.spread(unreadable))


def no_such_column(files: str, headers: Iterable[str], typed: str, purpose: str) -> InputError:
    by_case = {header.casefold(): header for header in headers}
    close = difflib.get_close_matches(typed.casefold(), by_case, n=3)
    shown = [by_case[header] for header in close or list(by_case)[:40]]
    hint = f"{'Did you mean' if close else 'The columns are'} {', '.join(map(repr, shown))}{'?' if close else '.'}"
    return InputError(f"{files} has no column '{typed}', which study.toml names as {purpose}. {hint}")
