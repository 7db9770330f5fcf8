"""Printing the results of `hpvscope.analysis`, as JSON or as text."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import polars as pl

from hpvscope.analysis.context import Result, format_number
from hpvscope.analysis.describe import BaselineTable
from hpvscope.cli.console import console, printable
from hpvscope.exports.stamps import RESEARCH_ONLY
from hpvscope.stats.results import Estimate, Test, format_p
from hpvscope.store.selection import Selection

JSON_VERSION = 1
_TITLES = {
    "kaplan_meier": "Kaplan-Meier",
    "cox": "Hazard ratios",
    "by_cohort": "Hazard ratios by cohort",
    "time_roc": "Time-dependent ROC",
    "roc": "ROC",
}
_FIELDS = {
    "auc": "AUC",
    "positive_label": "Positive means",
    "kappa_n": "Cases that all called",
    "kappa_reason": "Kappa is not estimable",
    "threshold": "Called positive above",
    "follow_up_months": "Median follow-up, months",
    "horizon_months": "Restricted mean (rmst) up to month",
    "best": "Best cut",
    "kappa": "Light's kappa",
    "clinical": "Concordance, clinical model",
    "combined": "Concordance, with the marker",
    "change": "Change in concordance",
}
_ONLY_IN_JSON = {"context", "reason", "groups", "curve", "curves", "censored", "score_test", "stratified", "locked"}
_ONLY_IN_JSON |= {"sensitivity", "specificity", "higher_is_worse"}
_TERM_DETAILS = ("term", "variable", "level", "reference", "reference_n", "reference_events")
_ROWS_SHOWN = 20


def print_json(selection: Selection, headline: Mapping[str, Any], sections: Mapping[str, Result]) -> None:
    about = {"simulated": selection.study.simulated, "notice": RESEARCH_ONLY, "format_version": JSON_VERSION}
    print(
        json.dumps(_plain({**headline, **about, "selection": selection.steps, **sections}), indent=1, allow_nan=False)
    )


def _plain(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return _plain(value.to_dicts())
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_sections(selection: Selection, sections: Mapping[str, Result]) -> None:
    study = selection.study
    _say(f"{study.name}{' (SIMULATED data)' * study.simulated}. {RESEARCH_ONLY} Intervals are 95%.", "bold")
    _say("; ".join(f"{step.label}: {step.n:,}" for step in selection.steps))
    said: set[str] = set()
    for name, result in sections.items():
        context = result.context
        outcome = context.endpoint and f"{context.endpoint}, months from {context.origin}"
        console.print()
        _say(": ".join(filter(None, (_TITLES.get(name) or _words(name), context.marker, outcome))), "bold")
        _say(context.caption())
        if result.reason:
            _say(f"Not estimable: {result.reason}.")
        elif isinstance(result, BaselineTable):
            print_table(result.wide())
        else:
            for field in fields(result):
                _print_field(field.name, getattr(result, field.name))
        for note in context.notes:
            if note not in said:
                _say(f"Note: {note}")
        said.update(context.notes)


def _print_field(name: str, value: Any) -> None:
    if name in _ONLY_IN_JSON or value is None:
        return
    label = _FIELDS.get(name) or _words(name)
    if isinstance(value, pl.DataFrame):
        _print_frame(name, value)
    elif isinstance(value, Test):
        df = f" on {value.df} df" if value.df else ""
        found = f"{_text('', value.statistic)}{df}, p {format_p(value.p)}"
        _say(f"{value.name}: " + (f"not estimable: {value.reason}" if value.reason else found))
    elif isinstance(value, Estimate):
        _say(f"{label}: {_text('', value.value)} ({_text('', value.low)} to {_text('', value.high)})")
    elif is_dataclass(value):
        _say(f"{label}: " + ", ".join(f"{_words(key).lower()} {_text(key, v)}" for key, v in _plain(value).items()))
    else:
        _say(f"{label}: {_text(name, value)}")


def _print_frame(name: str, frame: pl.DataFrame) -> None:
    if frame.is_empty() or "log_hr" in frame.columns or (name == "pairwise" and frame.height == 1):
        return
    if name == "risk_table":
        wide = frame.with_columns(pl.col("months").cast(pl.Int64)).pivot("months", index="group", values="at_risk")
        frame = wide.rename({"group": "at risk at month"})
    elif "percentile" in frame.columns:
        frame = frame.gather_every(math.ceil(frame.height / 15))
    elif "label" in frame.columns:
        frame = frame.drop([c for c in (*_TERM_DETAILS, "metric", "marker", "rater") if c in frame.columns])
    if "reason" in frame.columns:
        frame = frame.with_columns(reason=("not estimable: " + pl.col("reason")).fill_null(""))
        frame = frame if (frame["reason"] != "").any() else frame.drop("reason")
    print_table(frame, _ROWS_SHOWN if name == "misclassified" else None)


def print_table(frame: pl.DataFrame, limit: int | None = None, decimals: int | None = None) -> None:
    """Never wrapped or cut to the terminal's width, since a shortened number would mislead."""
    shown = []
    console.print()
    for column in frame[:limit]:
        cells = [column.name.replace("_", " "), *(_text(column.name, value, decimals) for value in column)]
        width = max(map(len, cells))
        shown.append([cell.rjust(width) if column.dtype.is_numeric() else cell.ljust(width) for cell in cells])
    for index, row in enumerate(zip(*shown, strict=True)):
        _say(("  " + "  ".join(row)).rstrip(), None if index else "dim")
    if limit and frame.height > limit:
        _say(f"  ... --json lists all {frame.height:,}.")


def _text(name: str, value: Any, decimals: int | None = None) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        if decimals is not None:
            return f"{value:.{decimals}f}"
        if name == "p" or name.startswith("p_"):
            return format_p(value)
        # A ratio per unit of a large count differs from 1 only in late digits.
        return f"{value:.6f}" if name in ("hr", "low", "high") and 0 < abs(value - 1) < 0.002 else format_number(value)
    return f"{value:,}" if isinstance(value, int) else str(value)


def _words(name: str) -> str:
    return name[0].upper() + name[1:].replace("_", " ")


def _say(line: str, style: str | None = None) -> None:
    console.print(printable(line), style=style)
