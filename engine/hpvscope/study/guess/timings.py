"""Columns that say when something happened, as a date or as a time from the origin."""

import re
from dataclasses import dataclass

import polars as pl

from hpvscope.clinical.cells import CohortCells, Column
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.dates import parse_date, without_time
from hpvscope.study.guess.variables import rank_in, words_of

_FILLER = r"\b(?:date|dt|datum|time|to|of|in|at|until|the)\b"
_FROM = (
    r"\b(?:from|since|after) (?:\w+ )?(diagnosis|dx|surgery|treatment|rt|radiotherapy|randomi[sz]ation|enroll?ment)\b"
)
_ORIGINS = {"diagnosis": "diagnos|dx", "radiotherapy": r"\brt\b|radiother", "surgery": "surgery|operation"}
_SAMPLE = 200


@dataclass(frozen=True)
class Timing:
    column: Column
    subject: str  # the header without its unit and filler: "last follow up" of days_to_last_follow_up
    is_date: bool
    unit: str | None  # where the header names it
    origin: str | None  # likewise

    @property
    def header(self) -> str:
        return self.column.header

    @property
    def key(self) -> str:
        return "date" if self.is_date else "time"


def origin_named(words: str) -> str:
    known = (origin for origin, pattern in _ORIGINS.items() if re.search(pattern, words))
    return next(known, None) or re.sub(r"\b(?:start|first)\b", "", words).strip() or "start"


def subject_of(column: Column) -> str:
    units = "|".join(code_table("headers")["units"].values())
    return " ".join(re.sub(rf"{_FROM}|{_FILLER}|\b(?:{units})\b", " ", words_of(column)).split())


def timing_of(column: Column) -> Timing:
    words = words_of(column)
    units = code_table("headers")["units"]
    unit = next((unit for unit, pattern in units.items() if re.search(rf"\b(?:{pattern})\b", words)), None)
    origin = re.search(_FROM, words)
    sample = without_time(column.known["key"].head(_SAMPLE))
    if not re.search(r"\b(?:date|dt)\b|datum", words):
        sample = sample.filter(~sample.str.contains(r"^\d{1,7}(?:[.,]\d+)?$"))
    dates = sum(any(parse_date(text, order) for order in ("day first", "month first")) for text in sample)
    is_date = dates > min(_SAMPLE, column.known.height) / 2
    return Timing(column, subject_of(column), is_date, unit, origin and origin_named(origin[1]))


def _is_duration(timing: Timing) -> bool:
    """Not a flag, a calendar year or words."""
    keys = timing.column.known["key"].head(_SAMPLE)
    numbers = keys.str.extract(r"^'?(-?[\d., ']*\d)(?: ?[a-z]+)?$").str.replace(",", ".", literal=True).drop_nulls()
    values = numbers.cast(pl.Float64, strict=False).drop_nulls()
    flag = timing.unit is None and values.is_in([0.0, 1.0, 2.0, 9.0, 99.0, -1.0, -9.0, -99.0]).all()
    calendar = timing.unit == "years" and values.is_between(1900, 2100).any()
    return len(numbers) > len(keys) / 2 and not flag and not calendar


def find_timings(cells: CohortCells, subject: str) -> list[tuple[int, Timing]]:
    """The dates and times of one subject of headers.toml, each with how surely its header matches; surest first."""
    patterns = code_table("headers")["outcomes"][subject]
    found = []
    for column in cells.columns.values():
        bare = subject_of(column)
        if (rank := rank_in(patterns, bare)) is not None and column.known.height and words_of(column):
            timing = timing_of(column)
            if (timing.is_date and bare) or (not timing.is_date and _is_duration(timing)):
                found.append((rank, timing))
    return sorted(found, key=lambda pair: (pair[0], -pair[1].column.known["count"].sum()))
