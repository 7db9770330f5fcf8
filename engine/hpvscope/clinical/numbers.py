"""Numbers as people write them: decimal commas, thousands separators, units, and bounds such as >50."""

import math
import re

import polars as pl

from hpvscope.clinical.cells import AmbiguousCell, Column
from hpvscope.clinical.tables import Table

_NUMBER = r"-?\d*\.?\d+"
_BOUNDS = (
    rf"(?:<=|=<|≤|up to) ?(?P<high>{_NUMBER})",
    rf"(?:<|under|less than) ?(?P<below>{_NUMBER})",
    rf"(?:>=|=>|≥|at least) ?(?P<low>{_NUMBER})",
    rf"(?:>|over|more than) ?(?P<above>{_NUMBER})",
    rf"(?P<low>{_NUMBER}) ?(?:\+|or (?:more|older))",
    r"(?P<low>\d*\.?\d+) ?(?:-|to) ?(?P<high>\d*\.?\d+)",
)
_GROUPED = r"^[^\d.,]*[1-9]\d{0,2}(?:MARK\d{3})+"


class AmbiguousNumber(AmbiguousCell):
    """1,234 may be a thousand or little more than one."""


def _grouped(keys: pl.Series, mark: str, ending: str = r"[^\d.,]*$") -> pl.Series:
    return keys.str.contains(_GROUPED.replace("MARK", f"[{mark}]") + ending)


def _evidence(cells: pl.Series) -> dict[str, int]:
    """How many cells can only be read with each decimal mark."""
    return {
        mark: int((cells.str.contains(rf"^[-<>]?[\d{other}]*[{mark}]\d+$") & ~_grouped(cells, mark)).sum())
        for mark, other in (".,", ",.")
    }


def _table_mark(table: Table) -> str | None:
    seen = _evidence(table.sample)
    marks = [mark for mark, count in seen.items() if count]
    return marks[0] if len(marks) == 1 else None


def _thousands_mark(column: Column, keys: pl.Series, decimal: str | None) -> str | None:
    """Which of . and , groups thousands in cells such as 1.234 and 1,234."""
    doubtful = {mark: _grouped(keys, mark) & (keys.str.count_matches(mark, literal=True) == 1) for mark in ".,"}
    seen = _evidence(keys)
    stored_as_numbers = column.table.separator is None  # and so written with a point, whatever the user saw
    # 850 beside 1.234 and 2.050, and no other decimals: more likely counts than measurements.
    like_counts = doubtful["."].sum() > 1 and not seen["."] and keys.str.contains(r"^\d{3}$").any()
    if stored_as_numbers and not like_counts:
        del doubtful["."]
    marks = [mark for mark, cells in doubtful.items() if cells.any()]
    if not marks:
        return None
    decimal = decimal or (max(seen, key=lambda mark: seen[mark]) if seen["."] != seen[","] else None)
    if decimal is None and (decimal := _table_mark(column.table)) == "." and like_counts:
        decimal = None
    if decimal:
        return next((mark for mark in marks if mark != decimal), None)
    if marks == ["."] and not like_counts and column.table.separator != ";":
        return None
    cell = column.distinct["cell"].filter(doubtful[marks[-1]])[0]
    raise AmbiguousNumber(
        f"{column.place(cell)}: '{cell}' may mean {cell.replace(marks[-1], '')} or {cell.replace(marks[-1], '.')}. "
        'Say which mark is the decimal one under [[cohort]] in study.toml: decimal = "." or decimal = ",".',
        cell,
    )


def _with_decimal_point(column: Column, keys: pl.Series, decimal: str | None) -> pl.Series:
    if not keys.str.contains(r"\d[,' ]\d|\d\.\d{3}(?:\D|$)|^,\d").any():
        return keys
    thousands = _thousands_mark(column, keys, decimal)
    for mark, other in (".,", ",.", (" '", ".,")):
        grouped = _grouped(keys, mark, rf"(?:[{other}]\d+|[{mark}]\d{{3}})[^\d.,]*$")
        if mark in (thousands, " '"):
            grouped |= _grouped(keys, mark)
        if grouped.any():
            keys = keys.str.replace_all(f"[{mark}]", "").zip_with(grouped, keys)
    return keys.str.replace_all(",", ".", literal=True)


def _bounds(text: str) -> tuple[float | None, float | None]:
    """A strict bound is the next float, so that >10 fails "at most 10" and <10 fails "at least 10"."""
    match = next(filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in _BOUNDS)), None)
    found = {side: float(number) for side, number in match.groupdict().items()} if match else {}
    low = math.nextafter(found["above"], math.inf) if "above" in found else found.get("low")
    high = math.nextafter(found["below"], -math.inf) if "below" in found else found.get("high")
    return (None, None) if low is not None and high is not None and low > high else (low, high)


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The quick way for measurements: every cell is a bare number, and none can be read in two ways."""
    if not cells.str.contains(r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?$").all():
        return None
    proves_point = cells.str.contains(r"^-?0\.|\d{4}\.|\.(?:\d{1,2}|\d{4,})$").any()
    return cells.cast(pl.Float64) if proves_point or not cells.str.contains(".", literal=True).any() else None


def parse_numbers(column: Column, *, decimal: str | None = None, unit: str = "%") -> pl.DataFrame:
    """value, low, high and unreadable for each row of `column.distinct`. `unit` matches text beside the number."""
    keys = column.distinct["key"].str.replace_all(rf"^'|^(?:{unit}) ?| ?(?:{unit})$", "")
    keys = _with_decimal_point(column, keys, decimal)
    absent = column.distinct["missing"] | (keys == "-")
    value = keys.cast(pl.Float64, strict=False)
    value = value.set(absent | ~value.is_finite().fill_null(True), None)
    low, high = value.clone(), value.clone()
    bounded = (value.is_null() & ~absent & keys.str.contains(r"^[\d<>=≤≥.ualom].*(?:[\d+]|more|older)$")).arg_true()
    if len(bounded):
        lows, highs = zip(*map(_bounds, keys.gather(bounded)), strict=True)
        low.scatter(bounded, pl.Series(lows, dtype=pl.Float64))
        high.scatter(bounded, pl.Series(highs, dtype=pl.Float64))
    return pl.DataFrame(
        {"value": value, "low": low, "high": high, "unreadable": low.is_null() & high.is_null() & ~absent}
    )
