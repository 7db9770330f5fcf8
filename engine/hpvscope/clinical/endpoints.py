"""Months to an event, from times or dates."""

from dataclasses import dataclass, replace

import polars as pl

from hpvscope.clinical.cells import CohortCells, Column, fold_all
from hpvscope.clinical.dates import read_days
from hpvscope.clinical.definitions import DEATH, event_name
from hpvscope.clinical.labels import plain_label
from hpvscope.clinical.mapping import DAYS_PER_MONTH, EndpointMapping, EventMapping, TimeUnit
from hpvscope.clinical.numbers import parse_numbers

_DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": DAYS_PER_MONTH, "years": 12 * DAYS_PER_MONTH}
_UNIT_WORDS = {
    "days": "days?|d|tage",
    "weeks": "weeks?|wks?",
    "months": "months?|mos?|monate",
    "years": "years?|yrs?|y",
}
_BLANK_SPELLINGS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", ".", "-", "'--")
_LONGEST_YEARS = 80
_SAME_DAY_MONTHS = 0.5 / DAYS_PER_MONTH


@dataclass(frozen=True)
class _Timed:
    column: Column
    months: pl.Series  # from the origin


class _Clock:
    """Turns an endpoint's time and date columns into months from its origin."""

    def __init__(self, cells: CohortCells, name: str, mapping: EndpointMapping) -> None:
        self.cells, self.name, self.mapping = cells, name, mapping
        self.start: pl.Series | None = None
        if start := mapping.start:
            self.start = read_days(cells, self.column(start.date))
            if start.minus and start.unit:
                days_per_unit = start.days_per_year if start.unit == "years" else _DAYS_PER_UNIT[start.unit]
                self.start = (self.start - self._duration(self.column(start.minus), start.unit) * days_per_unit).round()

    def column(self, typed: str) -> Column:
        return self.cells.column(typed, f"part of the endpoint '{self.name}'")

    def read(self, time: str | None, date: str | None, never: tuple[str, ...] = ()) -> _Timed:
        column = self.column(time or date or "")
        if never:
            column = replace(column, missing=(*column.missing, *never))
        if time and self.mapping.unit:
            months = self._duration(column, self.mapping.unit) * (_DAYS_PER_UNIT[self.mapping.unit] / DAYS_PER_MONTH)
        else:
            months = (read_days(self.cells, column) - self.start) / DAYS_PER_MONTH
        return _Timed(column, months)

    def _duration(self, column: Column, unit: TimeUnit) -> pl.Series:
        parsed = parse_numbers(column, decimal=self.cells.mapping.decimal, unit=_UNIT_WORDS[unit])
        too_long = (parsed["value"] * _DAYS_PER_UNIT[unit] > _LONGEST_YEARS * 365.25).fill_null(False)
        bound = parsed["value"].is_null() & (parsed["low"].is_not_null() | parsed["high"].is_not_null())
        remedy = f"Check the unit of the endpoint '{self.name}', or list the cells under `missing` in [[cohort]]."
        self.cells.check_readable(column, parsed["unreadable"] | too_long | bound, f"a follow-up in {unit}", remedy)
        return column.spread(parsed["value"].set(too_long, None))


def _with_blanks(column: Column, listed: tuple[str, ...], event: EventMapping) -> list[str]:
    """R, SAS and the GDC write no blank cells: in a column without any, their NA is the blank."""
    if "" not in fold_all(listed) or column.cells.has_nulls():
        return list(listed)
    return [*listed, *set(_BLANK_SPELLINGS) - set(fold_all([*event.yes, *event.no, *column.missing]))]


def _happened(clock: _Clock, event: EventMapping, own: _Timed | None) -> pl.Series:
    column = clock.column(event.header)
    if event.missing:
        column = replace(column, missing=(*column.missing, *event.missing))
    yes, no = (column.listed(_with_blanks(column, listed, event)) for listed in (event.yes, event.no))
    absent = column.distinct["missing"] | (column.distinct["key"] == "-")
    happened = column.spread(pl.select(pl.when(yes).then(True).when(no).then(False)).to_series())
    if event.column:
        remedy = f"List each under `yes`, `no` or `missing` in the endpoint '{clock.name}' of study.toml."
        clock.cells.check_readable(column, ~(yes | no | absent), "listed under `yes` or `no`", remedy)
    elif own:
        happened = happened.set(happened.is_null() & own.months.is_not_null(), True)
    for meaning, listed in ((True, event.yes), (False, event.no)):
        if "" in fold_all(listed):
            happened = happened.set(column.cells.is_null(), meaning)
    return happened


def _is_rare(filled: pl.Series, among: pl.Series) -> bool:
    """A column of "death or last contact" is filled for survivors as a rule, and then that is no oddity."""
    return (filled & among).sum() <= max(1, among.sum() / 2)


def _event_months(clock: _Clock, event: EventMapping, is_death: bool, end: _Timed) -> tuple[pl.Series, pl.Series]:
    """Whether the event happened, and when. A death with no time of its own is taken to end the follow-up."""
    own = clock.read(event.time, event.date, () if event.column else event.no) if event.time or event.date else None
    happened = _happened(clock, event, own)
    if own is None:
        return happened, end.months
    yes, gap = happened.fill_null(False), own.months - end.months

    def report(kind: str, message: str, where: pl.Series) -> None:
        clock.cells.report(kind, message, own.column, where.fill_null(False))

    header, last = own.column.header, end.column.header
    undated = yes & own.months.is_null()
    report(
        "negative time",
        f"'{header}' is before {clock.mapping.origin}; the endpoint is missing.",
        yes & (own.months < 0),
    )
    if not is_death:
        report("event without a date", f"'{event.header}' has no time in '{header}'; the endpoint is missing.", undated)
        late = yes & (gap > _SAME_DAY_MONTHS)
        report("event after last contact", f"'{header}' is later than '{last}'; the event is kept.", late)
        return happened, own.months
    report("event without a date", f"A death has no time in '{header}'; '{last}' is used.", undated)
    early = yes & (gap < -_SAME_DAY_MONTHS) & (own.months >= 0)
    report("contact after death", f"'{last}' is later than '{header}'; the time of death is used.", early)
    contradicted = ~happened & own.months.is_not_null() & _is_rare(own.months.is_not_null(), among=~happened)
    report(
        "death date of a survivor", f"'{header}' is filled, but '{event.header}' says no; that is used.", contradicted
    )
    return happened, own.months.fill_null(end.months)


def read_endpoint(cells: CohortCells, name: str) -> pl.DataFrame:
    """`<name>_months`, `<name>_event` and, for several events, `<name>_first_event`: all known, or all missing."""
    mapping = cells.mapping.endpoints[name]
    clock = _Clock(cells, name, mapping)
    end = clock.read(mapping.time, mapping.end)
    names = [event_name(cells.mapping, name, event) or plain_label(event.header).lower() for event in mapping.events]
    events = [
        (kind, *_event_months(clock, event, kind == DEATH, end))
        for kind, event in zip(names, mapping.events, strict=True)
    ]
    events.sort(key=lambda event: event[0] == DEATH)  # a recurrence found on the day of death came first
    times = [pl.when(happened).then(months) for _, happened, months in events]
    undated = pl.any_horizontal(pl.lit(happened.fill_null(False) & months.is_null()) for _, happened, months in events)
    first, any_event = pl.min_horizontal(times), pl.any_horizontal(pl.lit(happened) for _, happened, _ in events)
    result = pl.select(
        months=pl.when(any_event & ~undated).then(first).when(~any_event).then(end.months),
        event=any_event,
        first_event=pl.coalesce(
            pl.when(time == first).then(pl.lit(event[0])) for time, event in zip(times, events, strict=True)
        ),
    )
    unknown = int((result["event"].is_null() & end.months.is_not_null()).sum())
    if unknown > max(5, len(result) / 10):
        message = (
            f"The endpoint '{name}' leaves out {unknown:,} patients who have follow-up but an event that is not known. "
            'If a blank means "no", list "" under `no`.'
        )
        cells.notices.add("endpoint missing", message, end.column.table.name)
    negative = ((result["months"] < 0) & (result["months"] == end.months)).fill_null(False)
    message = f"'{end.column.header}' is before {mapping.origin}; the endpoint is missing."
    cells.report("negative time", message, end.column, negative)
    result = result.select(pl.when(pl.col("months") >= 0).then(column) for column in result.columns)
    return (result if len(events) > 1 else result.drop("first_event")).select(pl.all().name.prefix(f"{name}_"))
