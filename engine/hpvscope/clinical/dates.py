"""Dates in their usual spellings. Whether day or month comes first is read from the data or asked, never assumed."""

import re
from datetime import date

import polars as pl

from hpvscope.clinical.cells import AmbiguousCell, CohortCells, Column
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.mapping import DateOrder

_TIME_OF_DAY = r"[t ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?$"
_SHORT_FIRST = r"^(\d{1,2})[./ -] ?(\d{1,2})[./ -] ?(\d{4}|\d\d)$"
_EXCEL_EPOCH = date(1899, 12, 30).toordinal()
_YEARS = range(1900, 2100)
_CENTURY_PIVOT = 50  # '49 is 2049 and '50 is 1950


class AmbiguousDate(AmbiguousCell):
    """01/02/2024 may be in January or in February."""


def _day_number(year: str, month: str | int, day: str) -> int | None:
    full_year = int(year) if len(year) > 2 else int(year) + (2000 if int(year) < _CENTURY_PIVOT else 1900)
    try:
        return date(full_year, int(month), int(day)).toordinal() if full_year in _YEARS else None
    except ValueError:
        return None


def _with_month_name(text: str) -> int | None:
    months = code_table("words")["months"]
    names = re.findall(r"[^\W\d]{3,}", text)
    month = next((n for name in names[::-1] for n, start in enumerate(months, 1) if re.match(start, name)), None)
    numbers = re.findall(r"[0-9]+", text)
    if month is None or len(numbers) != 2 or max(map(len, numbers)) > 4:
        return None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return _day_number(year, month, day) if len(year) in (2, 4) else None


def parse_date(text: str, order: DateOrder | None) -> int | None:
    """Days since the year 1, or None for anything but a whole date."""
    if match := re.fullmatch(r"(\d{4})(?:[./ -] ?|年)(\d\d?)(?:[./ -] ?|月)(\d\d?)[.日]?", text, re.ASCII):
        return _day_number(*match.groups())
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text, re.ASCII):
        return _day_number(*match.groups())
    if match := re.fullmatch(_SHORT_FIRST, text, re.ASCII):
        first, second, third = match.groups()
        if order == "year first":
            return _day_number(first, second, third) if len(third) == 2 else None
        return _day_number(third, first, second) if order == "month first" else _day_number(third, second, first)
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text, re.ASCII):  # a spreadsheet's day count, 1927 to 2091
        return _EXCEL_EPOCH + int(float(text))
    return _with_month_name(text)


def without_time(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().str.replace(_TIME_OF_DAY, "")


def _proofs(texts: pl.Series) -> dict[DateOrder, str]:
    """For each order, a date that can be read in no other."""
    first, second = (texts.str.extract(_SHORT_FIRST, group).cast(pl.Int32, strict=False) for group in (1, 2))
    proven: dict[DateOrder, pl.Series] = {
        "day first": texts.filter(first.is_between(13, 31) & (second <= 12)),
        "month first": texts.filter(second.is_between(13, 31) & (first <= 12)),
    }
    return {order: dates[0] for order, dates in proven.items() if len(dates)}


def _find_order(column: Column, texts: pl.Series) -> DateOrder | None:
    short = texts.filter(texts.str.contains(_SHORT_FIRST))
    if short.is_empty():
        return None
    proofs = _proofs(short) or _proofs(without_time(column.table.sample))
    year_may_lead = short.str.contains(r"^\d\d[/-]\d\d[/-]([0-2]\d|3[01])$").all() and "month first" not in proofs
    if year_may_lead:  # 14-03-09: a day of the month takes many values, and a cohort's years take few
        days, years = short.str.head(2).n_unique(), short.str.tail(2).n_unique()
        year_may_lead = days < max(28, years + 1)
    if len(proofs) == 1 and not year_may_lead:
        return next(iter(proofs))
    doubtful = [text for text in short if parse_date(text, "day first") != parse_date(text, "month first")]
    if not doubtful and not year_may_lead:
        return None
    cell = column.distinct["cell"].filter(texts == (doubtful or short)[0])[0]
    if len(proofs) > 1:
        problem = f"the table has dates in both orders ('{proofs['day first']}', '{proofs['month first']}')"
    else:
        problem = f"'{cell}' does not show which part is the day"
    raise AmbiguousDate(
        f"{column.place(cell)}: {problem}. Write the dates as 2024-01-31, or add to [[cohort]] in study.toml: "
        'date_order = "day first" (or "month first", or "year first").',
        cell,
    )


def read_days(cells: CohortCells, column: Column) -> pl.Series:
    """Each patient's date as a day number."""
    parsed = parse_dates(column, cells.mapping.date_order)
    remedy = "Write whole dates, such as 2024-01-31, or list the cells under `missing` in [[cohort]]."
    cells.check_readable(column, parsed["unreadable"], "a date", remedy)
    return column.spread(parsed["value"])


def parse_dates(column: Column, order: DateOrder | None) -> pl.DataFrame:
    """value (a day number) and unreadable for each row of `column.distinct`."""
    texts = without_time(column.distinct["key"])
    order = order or _find_order(column, texts)
    days = {text: parse_date(text, order) for text in texts.unique()}
    absent = column.distinct["missing"] | (texts == "-")
    value = pl.Series([days[text] for text in texts], dtype=pl.Float64).set(absent, None)
    return pl.DataFrame({"value": value, "unreadable": value.is_null() & ~absent})
