"""How well markers tell positive from negative patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.groups import assign_groups, passes, require_applicable, require_markers, stack
from hpvscope.analysis.sample import Sample
from hpvscope.clinical.standard import NOT_APPLICABLE, RESULTS
from hpvscope.conditions import Condition
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats.results import INTERVAL, Estimate, Flags, Schema, table
from hpvscope.stats.roc import CURVE, METRICS, Roc, call_accuracy
from hpvscope.store.selection import Selection
from hpvscope.variables import KEYS, Variable

_AUCS: Schema = {"marker": str, "label": str, "auc": float, **INTERVAL}
_PAIRS: Schema = {"marker": str, "versus": str, "difference": float, **INTERVAL, "p": float, "reason": str}
_CONFUSION: Schema = {"truth": str, "call": str, "n": int}
_MISCLASSIFIED: Schema = {"cohort": str, "patient_id": str, "value": float, "truth": str, "call": str}


@dataclass(frozen=True, eq=False)
class RocCurve(Result):
    curve: pl.DataFrame = field(default_factory=empty(CURVE))
    auc: Estimate | None = None
    positives: int = 0
    negatives: int = 0
    positive_label: str = ""


@dataclass(frozen=True, eq=False)
class RocComparison(Result):
    aucs: pl.DataFrame = field(default_factory=empty(_AUCS))
    curves: pl.DataFrame = field(default_factory=empty({"marker": str, "label": str, **CURVE}))
    pairs: pl.DataFrame = field(default_factory=empty(_PAIRS))


@dataclass(frozen=True, eq=False)
class Classification(Result):
    threshold: float | None = None
    confusion: pl.DataFrame = field(default_factory=empty(_CONFUSION))
    metrics: pl.DataFrame = field(default_factory=empty(METRICS))
    sensitivity: float | None = None
    specificity: float | None = None
    misclassified: pl.DataFrame = field(default_factory=empty(_MISCLASSIFIED))


def roc_curve(
    selection: Selection, marker: str, truth: str = "hpv", *, max_points: int | None = 300, basis: Basis = "auto"
) -> RocCurve:
    """Higher values always stand for positive; the direction is never chosen from the data."""
    sample = Sample(selection, basis)
    variable, (everyone, label) = sample.variables.find(marker), require_truth(sample, truth)
    require_markers(sample, variable)
    positives = int(np.count_nonzero(everyone & sample.kept))
    counts = positives, sample.n - positives, label
    try:
        roc = Roc(sample.numbers(variable), everyone.take(sample.rows))
    except NotEstimable as error:
        return RocCurve(sample.context(), str(error), empty(CURVE)(), None, *counts)
    if roc.area < 0.5:
        sample.note(f"The area is below 0.5: lower values go with '{label}'.")
    return RocCurve(sample.context(), None, roc.curve(max_points), roc.auc(), *counts)


def compare_roc(
    selection: Selection,
    markers: Sequence[str],
    truth: str = "hpv",
    *,
    max_points: int | None = 300,
    basis: Basis = "auto",
) -> RocComparison:
    """Several markers on the patients who have them all, with DeLong's paired test of each pair."""
    sample = Sample(selection, basis)
    variables = list(dict.fromkeys(map(sample.variables.find, markers)))
    if not variables:
        raise InputError("Name at least one marker to compare.")
    everyone, _ = require_truth(sample, truth)
    require_markers(sample, *variables)
    try:
        rocs = {variable.name: Roc(sample.numbers(variable), everyone.take(sample.rows)) for variable in variables}
    except NotEstimable as error:
        return RocComparison(sample.context(), str(error))
    aucs = (rocs[v.name].auc().row("auc") | {"marker": v.name, "label": v.label} for v in variables)
    curves = {v.name: stack({v.label: rocs[v.name].curve(max_points)}, "label") for v in variables}
    pairs = ({"marker": a, "versus": b} | _difference(rocs[a], rocs[b]) for a, b in combinations(rocs, 2))
    return RocComparison(sample.context(), None, table(aucs, _AUCS), stack(curves, "marker"), table(pairs, _PAIRS))


def _difference(roc: Roc, versus: Roc) -> dict[str, Any]:
    try:
        difference, p = roc.minus(versus)
    except NotEstimable as error:
        return {"reason": str(error)}
    return difference.row("difference") | {"p": p}


def classify(
    selection: Selection, marker: str, cut: Cut | str, truth: str = "hpv", *, basis: Basis = "auto"
) -> Classification:
    """Calls the top tier positive, and counts how often that is right."""
    sample = Sample(selection, basis)
    variable, (everyone, _) = sample.variables.find(marker), require_truth(sample, truth)
    try:
        groups = assign_groups(sample, Grouping(variable.name, Cut.parse(cut)))
        values, actual = sample.numbers(variable), everyone.take(sample.rows)
    except NotEstimable as error:
        return Classification(sample.context(), str(error))
    threshold, call = groups.cutoffs[-1], groups.everyone.has(groups.everyone.levels[-1]).take(sample.rows)
    cells = np.bincount(2 * actual + call, minlength=4)
    confusion = ({"truth": RESULTS[cell // 2], "call": RESULTS[cell % 2], "n": cells[cell]} for cell in (3, 2, 1, 0))
    wrong = np.flatnonzero(call != actual)
    wrong = wrong[np.argsort(-np.abs(values[wrong] - threshold))]
    sides = {"truth": actual, "call": call}
    details = [Categories(side[wrong].astype(np.intp), RESULTS).series(name) for name, side in sides.items()]
    misclassified = selection.frame.select(KEYS)[sample.rows[wrong]].hstack(
        [pl.Series("value", values[wrong]), *details]
    )
    metrics = call_accuracy(call, actual)
    sensitivity, specificity = metrics["value"][:2]
    return Classification(
        sample.context(),
        None,
        threshold,
        table(confusion, _CONFUSION),
        metrics,
        sensitivity,
        specificity,
        misclassified,
    )


def require_truth(sample: Sample, truth: str) -> tuple[Flags, str]:
    """Who in the selection is positive, and what that means. Those for whom it is unknown leave the sample."""
    try:
        variable = sample.variables.find(truth)
    except InputError:
        if not set(truth) & set("=<>"):
            raise
        condition = Condition.parse(truth)
        return passes(sample, condition), condition.describe(sample.variables)
    positive, level = positive_level(sample.selection, variable)
    require_applicable(sample, variable)
    return positive, f"{variable.label} is {level}"


def positive_level(selection: Selection, variable: Variable) -> tuple[Flags, str]:
    """Who has the second of a variable's two values: positive, yes or 1."""
    if variable.kind == "number":
        values = columns.numbers(selection, variable.name)
        if np.isin(values[~np.isnan(values)], (0, 1)).all():
            return values == 1, "1"
        raise InputError(f"{variable.name} is not a yes-or-no variable. Write a test, such as {variable.name}>10.")
    found = columns.categories(selection, variable.name)
    levels = [level for level in found.levels if level != NOT_APPLICABLE] or ["positive"]
    if len(levels) > 2:
        raise InputError(f"{variable.name} has over two values. Say which is positive: {variable.name}={levels[-1]}.")
    return found.has(levels[-1]), levels[-1]
