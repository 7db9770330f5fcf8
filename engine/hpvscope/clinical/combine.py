"""Stacking the cohorts' variables into one frame, with one name, kind, label and list of levels for each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hpvscope.clinical.columns import MAX_LEVELS, Values
from hpvscope.clinical.standard import ALWAYS_PRESENT, RECORDED_STAGING, STANDARD
from hpvscope.clinical.vocabulary import level_in
from hpvscope.variables import Variable

_REFERENCE_FIRST = ("female", "none", "never", "low", "oropharynx")


def stack(cohorts: Sequence[list[Values]], sizes: Sequence[int]) -> tuple[list[pl.Series], list[Variable]]:
    by_name: dict[str, list[Values | None]] = {name: [None] * len(cohorts) for name in ALWAYS_PRESENT}
    for position, cohort in enumerate(cohorts):
        for values in cohort:
            by_name.setdefault(values.variable.name.lower(), [None] * len(cohorts))[position] = values
    standard_order = {name: position for position, name in enumerate(STANDARD)}
    columns: dict[str, tuple[pl.Series, Variable]] = {}
    for name in sorted(by_name, key=lambda name: standard_order.get(name, len(STANDARD))):
        for series, variable in _one_variable(name, by_name[name], sizes):
            if variable.name.lower() not in by_name or variable.name.lower() == name:
                columns[variable.name] = (series.alias(variable.name), variable)
    editions = (
        columns["edition"][0] if "edition" in columns else pl.repeat(None, sum(sizes), dtype=pl.String, eager=True)
    )
    variables = [_with_edition(variable, series, editions) for series, variable in columns.values()]
    return [series for series, _ in columns.values()], _distinct_labels(variables)


def _concat(parts: Sequence[pl.Series | None], sizes: Sequence[int], dtype: pl.DataType) -> pl.Series:
    pieces = [pl.Series(dtype=dtype)]
    for part, size in zip(parts, sizes, strict=True):
        if part is not None and part.dtype == pl.Float64 and dtype == pl.String:
            part = part.cast(pl.String).str.strip_suffix(".0")
        pieces.append(pl.repeat(None, size, dtype=dtype, eager=True) if part is None else part.cast(dtype))
    return pl.concat(pieces, rechunk=True)


def _one_variable(name: str, parts: list[Values | None], sizes: Sequence[int]) -> list[tuple[pl.Series, Variable]]:
    given = [part.variable for part in parts if part] or [STANDARD[name]]
    variable = replace(
        next((variable for variable in given if variable.source != "unmapped"), given[0]),
        aliases=tuple(dict.fromkeys(alias for variable in given for alias in variable.aliases)),
        note=" ".join(
            dict.fromkeys(part for variable in given for part in re.split(r"(?<=\.) ", variable.note) if part)
        ),
    )
    values = [part.values if part else None for part in parts]
    kinds = {variable.kind for variable in given}
    if any(part is not None and part.dtype == pl.Boolean for part in values):
        return [(_concat(values, sizes, pl.Boolean()), variable)]
    if kinds == {"number"}:
        return [(_concat(values, sizes, pl.Float64()), variable), *_bounds(variable, parts, sizes)]
    text = _concat(values, sizes, pl.String())
    if "text" in kinds or (len(kinds) > 1 and text.n_unique() > MAX_LEVELS):
        return [(text, replace(variable, kind="text", levels=()))]
    text, present = _one_spelling(text)
    listed = [level for variable in given for level in variable.levels]
    keep_all = variable.name in STANDARD and variable.source == "mapped"  # `hpv=positive` is a valid test of nobody
    levels = [level for level in dict.fromkeys(listed) if keep_all or variable.source == "derived" or level in present]
    others = sorted(set(present) - set(levels), key=_display_order)
    return [(text, replace(variable, kind="category", levels=(*levels, *others)))]


def _bounds(variable: Variable, parts: list[Values | None], sizes: Sequence[int]) -> list[tuple[pl.Series, Variable]]:
    if not any(part and part.low is not None for part in parts):
        return []
    bounds = []
    for suffix, words, side in (("min", "at least", "low"), ("max", "at most", "high")):
        values = [(part.values if part.low is None else getattr(part, side)) if part else None for part in parts]
        note = "Equals the value, or the limit of a recorded bound such as <10 or >50."
        bound = Variable(f"{variable.name}_{suffix}", f"{variable.label}, {words}", "number", "derived", note=note)
        bounds.append((_concat(values, sizes, pl.Float64()), replace(bound, unit=variable.unit)))
    return bounds


def _one_spelling(text: pl.Series) -> tuple[pl.Series, list[str]]:
    """Cohorts that differ only in case share the first one's spelling."""
    levels = text.drop_nulls().unique(maintain_order=True).to_list()
    spellings: dict[str, str] = {}
    respelled = {level: first for level in levels if (first := spellings.setdefault(level.lower(), level)) != level}
    return text.replace(respelled) if respelled else text, list(spellings.values())


def _display_order(level: str) -> tuple[bool, bool, list[str]]:
    """The first level is a hazard ratio's reference, and the second of two is what a ROC curve calls positive."""
    key = level.lower()
    is_reference = key in _REFERENCE_FIRST or key.endswith("-") or level_in("result", key) == "negative"
    numbers_in_order = [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", key)]
    return not is_reference, key == "high", numbers_in_order


def _with_edition(variable: Variable, values: pl.Series, editions: pl.Series) -> Variable:
    if variable.name not in RECORDED_STAGING or variable.label != STANDARD[variable.name].label:
        return variable
    used = editions.filter(values.is_not_null()).unique().sort()
    named = [f"AJCC {', '.join(used.drop_nulls())}"] if used.is_not_null().any() else []
    edition = " or ".join(named + (["edition not given"] if used.has_nulls() or not named else []))
    if variable.name.endswith("stage"):
        return replace(variable, label=f"{variable.label} ({edition}, recorded)")
    return replace(variable, note=f"As recorded ({edition}). {variable.note}".strip())


def _distinct_labels(variables: list[Variable]) -> list[Variable]:
    """A picker shows labels only, so the first variable keeps a shared label and the others add their header."""
    seen: Counter[str] = Counter()
    labeled = []
    for variable in variables:
        seen[variable.label.lower()] += 1
        if seen[variable.label.lower()] > 1:
            header = (*variable.aliases, variable.name)[0]
            variable = replace(variable, label=f"{variable.label} (column {header})")
        labeled.append(variable)
    return labeled
