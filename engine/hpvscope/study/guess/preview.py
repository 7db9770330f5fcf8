"""Trying a draft on the tables, to show what it reads."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from hpvscope.clinical.cells import CohortCells
from hpvscope.clinical.columns import read_mapped
from hpvscope.clinical.dates import AmbiguousDate
from hpvscope.clinical.endpoints import read_endpoint
from hpvscope.clinical.load import ClinicalData, interpret
from hpvscope.clinical.mapping import CohortTables, DateOrder
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.numbers import AmbiguousNumber
from hpvscope.errors import InputError
from hpvscope.study.guess.draft import Draft, Question, is_open
from hpvscope.variables import Endpoint, Variable

_LEVELS_SHOWN = 5


@dataclass(frozen=True)
class Finding:
    name: str
    label: str
    source: str  # the headers that it is read from, or "derived"
    summary: str


def _with(cells: CohortCells, draft: Draft, columns: dict[str, object], endpoints: dict[str, object]) -> CohortCells:
    settings = {key: value for key, value in draft.settings.items() if not is_open(value)}
    mapping = {**settings, "name": "cohort", "columns": {**cells.mapping.columns, **columns}, "endpoints": endpoints}
    notices = Notices("cohort", list(cells.notices.entries))
    kept = {header: column for header, column in cells.columns.items() if header not in settings.get("ignore", ())}
    return replace(cells, columns=kept, mapping=CohortTables.model_validate(mapping), notices=notices)


def _readable(draft: Draft, cells: CohortCells, columns: dict[str, object], endpoints: dict[str, object]) -> bool:
    """Whether one variable or endpoint can be read. If not, its doubt becomes a question and its fault a note."""
    trial = _with(cells, draft, columns, endpoints)
    try:
        for name in endpoints:
            read_endpoint(trial, name)
        for name in columns:
            if header := trial.mapping.columns[name].column:
                read_mapped(trial, name, trial.mapping.columns[name], trial.column(header, name))
    except AmbiguousDate as doubt:
        question = Question(
            "date_order", f"Which part of a date such as '{doubt.cell}' comes first?", get_args(DateOrder)
        )
    except AmbiguousNumber as doubt:
        question = Question("decimal", f"Which is the decimal mark? The table holds '{doubt.cell}'.", (".", ","))
    except InputError as fault:
        draft.notes.append(f"To correct before the run: {fault}")
        return False
    else:
        return True
    if question.key in draft.settings:
        return False
    draft.settings[question.key] = draft.ask(question, question.key)
    return not is_open(draft.settings[question.key]) and _readable(draft, cells, columns, endpoints)


def preview(draft: Draft, cells: CohortCells) -> list[Finding]:
    """Counts for everything that can be read so far. Adds the questions and notes that reading raises."""
    columns: dict[str, object] = {
        name: entry
        for name, entry in draft.columns.items()
        if name != "patient_id" and not is_open(entry) and _readable(draft, cells, {name: entry}, {})
    }
    endpoints: dict[str, object] = {
        name: entry
        for name, entry in draft.endpoints.items()
        if not is_open(entry) and _readable(draft, cells, {}, {name: entry})
    }
    trial = _with(cells, draft, columns, endpoints)
    data = interpret([trial])
    draft.notes.extend(_notes(data))
    of_endpoints = tuple(f"{name}_" for name in endpoints)
    findings = [
        Finding(v.name, v.label, ", ".join(v.aliases) or "derived", _summary(v, data.patients[v.name]))
        for v in data.variables
        if v.source != "unmapped"
        and (v.name in columns or not (v.name.startswith(of_endpoints) or v.name.endswith(("_min", "_max"))))
        and data.patients[v.name].is_not_null().any()
    ]
    findings = [replace(f, source="every patient") if "value" in draft.columns.get(f.name, {}) else f for f in findings]
    return findings + [_endpoint(endpoint, trial.mapping, data.patients) for endpoint in data.endpoints]


def _summary(variable: Variable, values: pl.Series) -> str:
    known = values.drop_nulls()
    if variable.kind == "number":
        low, median, high = (f"{known.quantile(share, 'linear'):.4g}" for share in (0, 0.5, 1))
        parts = [f"{low} to {high}, median {median}"]
    elif variable.kind == "text":
        parts = [f"{len(known):,} filled"]
    else:
        counts = dict(known.alias("level").value_counts().iter_rows())
        commonest = sorted(counts, key=lambda level: (-counts[level], level))[:_LEVELS_SHOWN]
        parts = [f"{level[:40]} ({counts[level]:,})" for level in variable.levels if level in commonest]
        if others := len(known) - sum(counts[level] for level in commonest):
            parts.append(f"others ({others:,})")
    return ", ".join(parts + ([f"missing ({values.null_count():,})"] if values.null_count() else []))


def _endpoint(endpoint: Endpoint, mapping: CohortTables, patients: pl.DataFrame) -> Finding:
    months, event = (patients[f"{endpoint.name}_{part}"].drop_nulls() for part in ("months", "event"))
    settings = mapping.endpoints[endpoint.name]
    headers = dict.fromkeys([settings.time or settings.end or "", *(event.header for event in settings.events)])
    summary = f"{event.sum():,} events in {len(event):,} patients"
    if len(months):
        summary += f"; from {endpoint.origin} to {endpoint.definition}; longest {months.quantile(1):.0f} months"
    return Finding(endpoint.name, endpoint.label, ", ".join(headers), summary)


def _notes(data: ClinicalData) -> list[str]:
    """Each notice about a whole table, and a count for each problem of single rows."""
    notes = []
    by_row: Counter[tuple[str, str]] = Counter()
    first_rows: dict[tuple[str, str], int] = {}
    for file, row, message in data.notices.select("file", "row", "message").iter_rows():
        if row is None:
            notes.append(f"{file}: {message}" if file else message)
        else:
            problem = (file, message.partition(" The cell holds")[0])
            by_row[problem] += 1
            first_rows.setdefault(problem, row)
    for (file, message), count in by_row.items():
        more = f" and {count - 1:,} more" if count > 1 else ""
        notes.append(f"{file}, row {first_rows[file, message]}{more}: {message}")
    return notes
