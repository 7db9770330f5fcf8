"""Guessing overall and disease-free survival."""

import re
from dataclasses import dataclass
from typing import get_args

import polars as pl

from hpvscope.clinical.cells import CohortCells
from hpvscope.clinical.headers import find_header
from hpvscope.clinical.mapping import TimeUnit
from hpvscope.study.guess.draft import Draft, Entry, Question
from hpvscope.study.guess.events import flag_subject, guess_death, guess_recurrences
from hpvscope.study.guess.timings import Timing, find_timings, origin_named, timing_of
from hpvscope.study.guess.variables import words_of

_NAMED_ENDPOINT = r"\b(?:[dpre]f[si]|(?:disease|progress(?:ion)?|recurrence|relapse|event) free)\b"


@dataclass(frozen=True)
class _Found:
    """The surest column for each part of the follow-up."""

    time: Timing | None
    time_is_whole: bool  # it is the survival time itself, and not the time of the last contact
    end: Timing | None
    start: Timing | None
    deaths: list[Timing]


def _find(draft: Draft, cells: CohortCells) -> _Found:
    follow_up = find_timings(cells, "follow_up")
    if (corrected := draft.correction("os_time")) is not None:
        timing = [timing_of(cells.column(corrected, "os"))] if corrected else []
        follow_up = [next((pair for pair in follow_up if pair[1].header == t.header), (0, t)) for t in timing]
    rank, time = next((pair for pair in follow_up if not pair[1].is_date), (0, None))
    end = next((timing for _, timing in follow_up if timing.is_date), None)
    start = next((timing for _, timing in find_timings(cells, "origin") if timing.is_date), None)
    if corrected := draft.correction("os_start"):
        start = timing_of(cells.column(corrected, "os"))
    return _Found(time, rank == 0, end, start, [timing for _, timing in find_timings(cells, "death")])


def guess_endpoints(draft: Draft, cells: CohortCells, units: dict[str, str]) -> None:
    """`units` are those of a recognized published table, by header."""
    found = _find(draft, cells)
    death = guess_death(draft, cells, has_follow_up=bool(found.time or found.end))
    unit = (found.time.unit or units.get(find_header(units, found.time.header) or "")) if found.time else None
    clock = _clock(draft, found, unit) if death or found.deaths else None
    overall = clock and _with_death(clock, death, found)
    if overall:
        draft.endpoints["os"] = overall
        _disease_free(draft, cells, found, overall, death)
    else:
        lacking = "follow-up time (or dates of diagnosis and last contact)" if death else "vital status and follow-up"
        draft.notes.append(f"No survival endpoint is mapped: no {lacking} was recognized.")
    draft.chosen["os_time"] = overall.get("time", overall.get("end")) if overall else None
    draft.chosen["os_start"] = overall.get("start") if overall else None
    draft.chosen["os_event"] = death["column"] if death else None
    if named := [column.header for column in cells.columns.values() if re.search(_NAMED_ENDPOINT, words_of(column))]:
        draft.notes.append(
            f"Not taken for disease-free survival: {', '.join(named)}. Such columns often leave out deaths or start "
            "at treatment. If you know their definition, map them as an endpoint."
        )


def _clock(draft: Draft, found: _Found, unit: str | None) -> Entry | None:
    """A time whose unit is known; else dates; else a time, and the question of its unit."""
    if found.start and found.end and not unit:
        return _from_start(found.start) | {"end": found.end.header}
    if found.time is None:
        return None
    question = Question("os_unit", f"In which unit is '{found.time.header}'?", get_args(TimeUnit))
    clock = {"time": found.time.header, "unit": unit or draft.ask(question, "os.unit")}
    return clock | ({"origin": found.time.origin} if found.time.origin not in (None, "diagnosis") else {})


def _from_start(start: Timing) -> Entry:
    origin = origin_named(start.subject)
    return {"start": start.header, **({"origin": origin} if origin != "diagnosis" else {})}


def _same_origin(clock: Entry, start: Timing) -> bool:
    return bool(origin_named(start.subject) == clock.get("origin", "diagnosis"))


def _readable(clock: Entry, timing: Timing) -> bool:
    """Whether the endpoint's start or unit covers this column too."""
    if timing.is_date:
        return "start" in clock
    same_origin = timing.origin in (None, clock.get("origin", "diagnosis"))
    return same_origin and timing.unit is not None and clock.get("unit", timing.unit) == timing.unit


def _timed(clock: Entry, event: Entry, timing: Timing) -> Entry:
    if not timing.is_date:
        clock["unit"] = clock.get("unit", timing.unit)
    return event | {timing.key: timing.header}


def _with_death(clock: Entry, death: Entry | None, found: _Found) -> Entry | None:
    clock = dict(clock)
    split = "end" in clock or not found.time_is_whole or death is None
    # A time of death without a unit of its own goes with a last contact that has none either.
    alike = [t for t in found.deaths if found.time and "time" in clock and not t.is_date and t.unit == found.time.unit]
    own = next((timing for timing in found.deaths if _readable(clock, timing) or timing in alike), None)
    dated = next((timing for timing in found.deaths if timing.is_date), None)
    if split and dated and not own and found.start and _same_origin(clock, found.start):
        clock["start"], own = found.start.header, dated
    event = _timed(clock, death or {"no": [""]}, own) if split and own else death
    return event and clock | {"event": event}


def _start_before(time: Timing, end: Timing, unit: str) -> Entry:
    """The last contact minus the follow-up. Years are of 365 days where that gives whole days throughout."""
    start = {"date": end.header, "minus": time.header, "unit": unit}
    days = time.column.known["key"].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) * 365
    whole = unit == "years" and ((days - days.round()).abs() < 0.01).all()
    return start | ({"days_per_year": 365} if whole else {})


def _dated_clock(clock: Entry, found: _Found) -> Entry:
    """The clock of overall survival, able to read dates if the table allows."""
    if "start" in clock or found.time is None:
        return clock
    if found.start and _same_origin(clock, found.start):
        return clock | {"start": found.start.header}
    if found.end is None:
        return clock
    start = _start_before(found.time, found.end, clock["unit"])
    return {"start": start, "end": found.end.header, "origin": clock.get("origin", "diagnosis")}


def _disease_free(draft: Draft, cells: CohortCells, found: _Found, overall: Entry, death: Entry | None) -> None:
    """Built from recurrences with their own dates or times, and death."""
    by_header = {timing.header: timing for _, timing in find_timings(cells, "recurrence")}
    timings = [by_header[header] for header in cells.columns if header in by_header]
    flags = {flag_subject(cells.columns[flag["column"]]): flag for flag in guess_recurrences(cells)}
    if not timings and not flags:
        return
    clock = {key: value for key, value in overall.items() if key != "event"}
    if any(timing.is_date for timing in timings):
        clock = _dated_clock(clock, found)
    events = {}
    for timing in timings:
        subject = _flag_of(timing.subject, list(flags))
        if subject not in events and (subject in flags or not flags) and _readable(clock, timing):
            events[subject] = _timed(clock, flags.get(subject, {"no": [""]}), timing)
    anywhere = any(not re.search(r"local|regional|distant|nodal", subject) for subject in events)
    by_place = set(flags) <= set(events) and all(place in " ".join(events) for place in ("loc", "distant"))
    if not anywhere and not by_place:
        draft.notes.append("Disease-free survival is not mapped: it needs every recurrence, with its date or time.")
        return
    dated = next((timing for timing in found.deaths if timing.is_date and "end" in clock), None)
    final = _timed(clock, death or {"no": [""]}, dated) if dated else overall["event"]
    draft.endpoints["dfs"] = clock | {"first_of": [*events.values(), final]}


def _flag_of(subject: str, flags: list[str]) -> str:
    """`Date Local` goes with `Local recurrence`, and `relapse_date` with `Recurrence`."""

    def place(words: str) -> str:
        return re.sub(r"\b(?:any|first|disease|recurrence|recurred|relapse|rezidiv|failure|metastasis)\b| ", "", words)

    return next((flag for flag in flags if place(flag) == place(subject)), subject)
