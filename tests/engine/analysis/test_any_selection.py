"""However few or odd the patients, every analysis gives numbers or a reason, and accounts for everyone."""

import warnings
from dataclasses import fields

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpvscope.analysis import (
    describe,
    discrimination,
    hazards,
    patients,
    prognosis,
    raters,
    survival,
    thresholds,
    trial,
)
from hpvscope.analysis.grouping import Cut, Grouping
from tests.engine.analysis.studies import SCORE, SCORE_TIER, make_study, with_fitted_marker

GROUPINGS = [
    "stage",
    "cohort",
    Grouping("score", Cut.parse("30,70")),
    Grouping("risk", Cut.parse("locked")),
    Grouping("other", Cut.parse("median"), ("hpv=positive",)),
]


@pytest.fixture(scope="module")
def with_holes(tmp_path_factory):
    row, names = pl.int_range(pl.len()), ("age", "score", "stage", "hpv", "os_months", "pathologist_a")
    frame = with_fitted_marker().with_columns(pl.when(row % (7 + i) != i).then(name) for i, name in enumerate(names))
    frame = frame.with_columns(survival_5y=pl.col("age") / 100)
    return make_study(tmp_path_factory.mktemp("holes"), frame, [SCORE, SCORE_TIER])


def every_analysis(selection, by):
    yield survival.survival_curves(selection, by)
    yield survival.cumulative_incidence(selection, by, "os")
    yield trial.trial_outcomes(selection, by, "os")
    yield hazards.hazard_ratios(selection, by, adjust=["age", "sex"], concordance=True)
    yield hazards.hazard_ratios(selection, "score", scale="sd", firth="never")
    yield hazards.subgroup_hazard_ratios(selection, by, ["cohort", "age"])
    yield hazards.proportional_hazards(selection, by, adjust=["age"])
    yield hazards.added_value(selection, by, ["age", "sex"])
    yield thresholds.threshold_sweep(selection, "score")
    yield discrimination.roc_curve(selection, "risk")
    yield discrimination.compare_roc(selection, ["score", "other"])
    yield discrimination.classify(selection, "score", "median")
    yield prognosis.time_roc(selection, "score", months=24)
    yield prognosis.calibration(selection, months=24)
    yield raters.rater_agreement(selection)
    yield raters.score_by_votes(selection, "score")
    yield describe.distribution(selection, "age", by=by)
    yield describe.baseline_table(selection, by, ["age", "sex"])
    yield describe.missing_values(selection)
    yield patients.group_patients(selection, by, "os")


@settings(max_examples=60)
@given(st.integers(0, 399), st.integers(0, 30), st.sampled_from(GROUPINGS))
def test_numbers_or_a_reason(with_holes, first, n, by):
    selection = with_holes.select(ids=[f"{row:07}" for row in range(first, first + n)])
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        results = list(every_analysis(selection, by))
    for result in results:
        context, blank = result.context, type(result)(result.context)
        assert context.n + sum(left.n for left in context.excluded) == context.selected == len(selection)
        for field in fields(result):
            table = getattr(result, field.name)
            if not isinstance(table, pl.DataFrame):
                continue
            assert dict(getattr(blank, field.name).schema).items() <= dict(table.schema).items()
            assert not any(column.is_nan().any() for column in table if column.dtype.is_float())
            if "hr" in table.columns and "reason" in table.columns:
                assert (table["hr"].is_null() == table["reason"].is_not_null()).all()
