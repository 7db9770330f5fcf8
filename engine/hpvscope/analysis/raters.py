"""Pathologists' calls: their accuracy, their agreement, and a marker by the number of positive votes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.discrimination import positive_level, require_truth
from hpvscope.analysis.groups import require_markers
from hpvscope.analysis.sample import Sample
from hpvscope.clinical.standard import PATHOLOGIST_PREFIX
from hpvscope.errors import NotEstimable
from hpvscope.stats.agreement import lights_kappa
from hpvscope.stats.comparisons import QUARTILES, compare_values, quartiles
from hpvscope.stats.results import Estimate, Flags, Schema, Test, table
from hpvscope.stats.roc import call_accuracy
from hpvscope.store.selection import Selection
from hpvscope.store.study import Study
from hpvscope.variables import Variable

_ACCURACY = [metric + end for metric in ("sensitivity", "specificity") for end in ("", "_low", "_high")]
_POINTS: Schema = {"rater": str, "label": str, "n": int, **dict.fromkeys(_ACCURACY, float)}
_PAIRS: Schema = {"rater": str, "versus": str, "kappa": float}
_VOTES: Schema = {"votes": int, "n": int, **dict.fromkeys(QUARTILES, float)}


@dataclass(frozen=True, eq=False)
class RaterAgreement(Result):
    points: pl.DataFrame = field(default_factory=empty(_POINTS))
    kappa: Estimate | None = None
    kappa_n: int = 0
    kappa_reason: str | None = None
    pairs: pl.DataFrame = field(default_factory=empty(_PAIRS))


@dataclass(frozen=True, eq=False)
class ScoreByVotes(Result):
    table: pl.DataFrame = field(default_factory=empty(_VOTES))
    test: Test = field(default=Test("Mann-Whitney", reason="there are no votes"))


def rater_columns(study: Study) -> tuple[str, ...]:
    return tuple(
        v.name for v in study.variables.values() if v.name.startswith(PATHOLOGIST_PREFIX) and v.source == "mapped"
    )


def rater_agreement(
    selection: Selection,
    truth: str = "hpv",
    *,
    marker: str | None = None,
    raters: Sequence[str] | None = None,
    basis: Basis = "auto",
) -> RaterAgreement:
    """Each rater's accuracy on their own cases with a known truth, and Light's kappa on the cases that all called.

    With a `marker`, accuracy covers only patients of its ROC curve, so that the points may be drawn on that curve.
    """
    sample, with_truth = Sample(selection, basis), Sample(selection, basis)
    actual, _ = require_truth(with_truth, truth)
    if marker:
        with_truth.require(sample.variables.find(marker))
        sample.note("Each pathologist's accuracy covers the patients of the marker's curve whom they called.")
    try:
        calls = _calls(sample, raters)
        called = np.array([sample.present(rater) for rater in calls])
        sample.keep(np.logical_or.reduce(called), "no pathologist's call")
        complete = sample.rows.compress(np.logical_and.reduce(called)[sample.rows])
    except NotEstimable as error:
        return RaterAgreement(sample.context(), str(error), kappa_reason=str(error))
    own = zip(calls.items(), called & with_truth.kept, strict=True)
    points = table((_point(rater, call[judged], actual[judged]) for (rater, call), judged in own), _POINTS)
    try:
        kappa, pairs = lights_kappa(np.column_stack([call[complete] for call in calls.values()]))
    except NotEstimable as error:
        return RaterAgreement(sample.context(), points=points, kappa_n=len(complete), kappa_reason=str(error))
    if len(complete) < sample.n:
        sample.note(f"Kappa covers the {len(complete):,} cases that every pathologist called.")
    paired = zip(combinations(calls, 2), pairs, strict=True)
    rows = ({"rater": a.name, "versus": b.name, "kappa": value} for (a, b), value in paired)
    return RaterAgreement(sample.context(), None, points, kappa, len(complete), None, table(rows, _PAIRS))


def score_by_votes(
    selection: Selection, marker: str, *, raters: Sequence[str] | None = None, basis: Basis = "auto"
) -> ScoreByVotes:
    """The test compares cases with at most one positive vote against those with two or more."""
    sample = Sample(selection, basis)
    variable = sample.variables.find(marker)
    try:
        calls = _calls(sample, raters)
        sample.keep(np.all([sample.present(rater) for rater in calls], axis=0), "not called by every pathologist")
        require_markers(sample, variable)
        values, votes = sample.numbers(variable), np.sum(list(calls.values()), axis=0)[sample.rows]
    except NotEstimable as error:
        return ScoreByVotes(sample.context(), str(error))
    counts = zip(*np.unique(votes, return_counts=True), strict=True)
    rows = ({"votes": count, "n": n} | quartiles(values[votes == count]) for count, n in counts)
    test = compare_values([values[votes <= 1], values[votes > 1]])
    return ScoreByVotes(sample.context(), None, table(rows, _VOTES), test)


def _calls(sample: Sample, raters: Sequence[str] | None) -> dict[Variable, Flags]:
    """Raters without a call in this selection, such as those of another cohort, do not count."""
    variables = map(sample.variables.find, raters or rater_columns(sample.selection.study))
    calls = {rater: positive_level(sample.selection, rater)[0] for rater in variables if sample.present(rater).any()}
    if not calls:
        raise NotEstimable("there are no pathologists' calls; map them as pathologist_1, pathologist_2 in study.toml")
    return calls


def _point(rater: Variable, call: Flags, truth: Flags) -> dict[str, Any]:
    values = call_accuracy(call, truth).head(2).select("value", "low", "high").to_numpy().ravel()
    return {"rater": rater.name, "label": rater.label, "n": len(call)} | dict(zip(_ACCURACY, values, strict=True))
