"""Who is in a selection: distributions, missing values and the baseline table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import Basis, Result, empty, format_number
from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.groups import EVERYONE, MAX_GROUPS, assign_groups
from hpvscope.analysis.sample import Sample
from hpvscope.errors import NotEstimable
from hpvscope.stats.comparisons import compare_counts, compare_values, quartiles
from hpvscope.stats.histogram import round_edges
from hpvscope.stats.results import Codes, Floats, Schema, Test, format_p, table
from hpvscope.store.selection import Selection
from hpvscope.variables import KEYS, Variable

_BINS: Schema = {"group": str, "label": str, "start": float, "end": float, "n": int, "share": float}
_MISSING: Schema = {"variable": str, "label": str, "present": int, "missing": int, "share": float}
_CELLS: Schema = dict.fromkeys(("variable", "label", "level", "group"), str) | {"n": int}
_CELLS = {**_CELLS, **dict.fromkeys(("share", "median", "q1", "q3"), float), "text": str}
_TESTS: Schema = {"variable": str, "label": str, "test": str, "statistic": float, "p": float, "reason": str}
_BASELINE = ("age", "sex", "site", "hpv", "p16", "smoking", "pack_years", "ecog", "t", "n", "m", "stage", "treatment")
_MAX_BARS = 200


@dataclass(frozen=True, eq=False)
class Distribution(Result):
    kind: str = "category"
    table: pl.DataFrame = field(default_factory=empty(_BINS))
    missing: int = 0
    quartiles: tuple[float, ...] | None = None  # minimum, three quartiles, maximum


@dataclass(frozen=True, eq=False)
class MissingValues(Result):
    table: pl.DataFrame = field(default_factory=empty(_MISSING))


@dataclass(frozen=True, eq=False)
class BaselineTable(Result):
    groups: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    table: pl.DataFrame = field(default_factory=empty(_CELLS))
    tests: pl.DataFrame = field(default_factory=empty(_TESTS))

    def wide(self) -> pl.DataFrame:
        """As a journal prints it: a row for each level, a column for each group, and the test on a variable's first."""
        headers = [f"All (n = {self.context.n:,})"]
        headers += [f"{group} (n = {size:,})" for group, size in zip(self.groups, self.sizes, strict=True)]
        tests = {row["variable"]: row for row in self.tests.iter_rows(named=True)}
        rows, previous = [], None
        for cells in self.table.iter_slices(len(headers)):
            row = dict(zip(headers, cells["text"], strict=True)) | {"Level": cells["level"][0], "Characteristic": ""}
            row |= {"p": "", "Test": ""}
            if (variable := cells["variable"][0]) != previous:
                row["Characteristic"], previous = cells["label"][0], variable
                if test := tests.get(variable):
                    row |= {"p": format_p(test["p"]), "Test": test["reason"] or test["test"]}
            rows.append(row)
        return table(rows, dict.fromkeys(["Characteristic", "Level", *headers, *["p", "Test"] * bool(tests)], str))


def distribution(
    selection: Selection, variable: str, *, bins: int = 30, by: Grouping | str | None = None, basis: Basis = "auto"
) -> Distribution:
    """Counts by level, or in at most `bins` bins with round edges, each from its start to just before its end."""
    sample = Sample(selection, basis)
    shown = sample.variables.find(variable)
    kind, missing = "number" if shown.kind == "number" else "category", int((~sample.present(shown)).sum())
    try:
        assigned = assign_groups(sample, by)
        sample.describe(marker=shown.label)
        sample.require(shown)
        groups = assigned.within(sample)
    except NotEstimable as error:
        return Distribution(sample.context(), str(error), kind, missing=missing)
    if kind == "number":
        values = sample.numbers(shown)
        spread, (codes, bars) = tuple(quartiles(values).values()), _bins(values, bins)
    else:
        levels = sample.categories(shown)
        spread, codes, bars = None, levels.codes, [{"label": level} for level in levels.levels]
    counts = _cross(codes, len(bars), groups)
    drawn = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[: _MAX_BARS if kind == "category" else None])
    if len(drawn) < len(bars):
        sample.note(f"Only the {len(drawn)} commonest of {len(bars):,} values are shown.")
    rows = (
        bars[bar] | {"group": group, "n": own[bar], "share": own[bar] / total}
        for group, own, total in zip(groups.levels, counts.T, counts.sum(axis=0), strict=True)
        for bar in drawn
    )
    return Distribution(sample.context(), None, kind, table(rows, _BINS), missing, spread)


def _bins(values: Floats, bins: int) -> tuple[Codes, list[dict[str, Any]]]:
    edges = round_edges(values, bins)
    bars = [{"label": f"{a:.12g} to <{b:.12g}", "start": a, "end": b} for a, b in pairwise(edges)]
    return np.searchsorted(edges[1:-1], values, side="right"), bars


def _cross(codes: Codes, n_levels: int, groups: Categories) -> Codes:
    """Counts by level and group."""
    k = len(groups.levels)
    return np.bincount(codes * k + groups.codes, minlength=n_levels * k).reshape(n_levels, k)


def missing_values(
    selection: Selection, variables: Sequence[str] | None = None, *, basis: Basis = "auto"
) -> MissingValues:
    """By default for every variable but unmapped columns."""
    sample = Sample(selection, basis)
    usual = [v for v in sample.variables.values() if v.source != "unmapped" and v.name not in KEYS]
    chosen = usual if variables is None else map(sample.variables.find, variables)
    counts = {variable: selection.frame[variable.name].null_count() for variable in chosen}
    rows = (
        {"variable": v.name, "label": v.label, "present": sample.n - n, "missing": n, "share": n / max(sample.n, 1)}
        for v, n in counts.items()
    )
    return MissingValues(sample.context(), table=table(rows, _MISSING))


def baseline_table(
    selection: Selection, by: Grouping | str | None, variables: Sequence[str] | None = None, *, basis: Basis = "auto"
) -> BaselineTable:
    """Shares are of the patients with a value, and missing values take no part in the tests."""
    sample = Sample(selection, basis)
    try:
        assigned = assign_groups(sample, by)
        usual = [
            v for name in _BASELINE if (v := sample.variables.get(name)) and (sample.present(v) & sample.kept).any()
        ]
        chosen = usual if variables is None else dict.fromkeys(map(sample.variables.find, variables))
        shown = [variable for variable in chosen if variable != assigned.variable]
        for variable in shown:
            sample.keep_one_basis(variable)
        groups = assigned.within(sample)
    except NotEstimable as error:
        return BaselineTable(sample.context(), str(error))
    names = () if by is None else groups.levels
    cells, tests = [], []
    for variable in shown:
        rows, test = (_numbers if variable.kind == "number" else _levels)(sample, variable, groups)
        named = {"variable": variable.name, "label": variable.label}
        cells += [
            cell | named | {"group": group}
            for row in rows
            for group, cell in zip((EVERYONE, *names), row, strict=False)
        ]
        if names:
            tests.append(named | {"test": test.name, "statistic": test.statistic, "p": test.p, "reason": test.reason})
    sizes = tuple(groups.counts().tolist()) if names else ()
    return BaselineTable(sample.context(), None, names, sizes, table(cells, _CELLS), table(tests, _TESTS))


_Rows = list[list[dict[str, Any]]]  # in each row, a cell for everyone and then one for each group


def _numbers(sample: Sample, variable: Variable, groups: Categories) -> tuple[_Rows, Test]:
    values = sample.numbers(variable)
    known = ~np.isnan(values)
    samples = [np.sort(values.compress(known & (groups.codes == code))) for code in range(len(groups.levels))]
    cells = []
    for own in (np.concatenate(samples), *samples):
        spread = quartiles(own) if len(own) else {}
        text = "{} ({}–{})".format(*(format_number(spread[key]) for key in ("median", "q1", "q3"))) if spread else "–"
        cells.append(spread | {"level": "Median (IQR)", "n": len(own), "text": text})
    return [cells, *_missing_row(groups.counts(~known))], compare_values(samples)


def _levels(sample: Sample, variable: Variable, groups: Categories) -> tuple[_Rows, Test]:
    levels = sample.categories(variable)
    if len(levels.levels) > MAX_GROUPS:
        sample.note(f"{variable.label} is not listed: it has more than {MAX_GROUPS} values.")
        return [], Test("Chi-squared", reason=f"there are more than {MAX_GROUPS} values")
    missing, *_ = counts = _cross(levels.codes + 1, len(levels.levels) + 1, groups)
    with_total = np.column_stack([counts[1:].sum(axis=1), counts[1:]])
    shares = with_total / np.maximum(with_total.sum(axis=0), 1)
    rows = [
        [
            {"level": level, "n": n, "share": share, "text": f"{n:,} ({_percent(share)})"}
            for n, share in zip(*row, strict=True)
        ]
        for level, *row in zip(levels.levels, with_total, shares, strict=True)
    ]
    return [*rows, *_missing_row(missing)], compare_counts(counts[1:])


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _missing_row(by_group: Codes) -> Iterator[list[dict[str, Any]]]:
    if by_group.any():
        yield [{"level": "Missing", "n": n, "text": f"{n:,}"} for n in (by_group.sum(), *by_group)]
