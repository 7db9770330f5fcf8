"""Simulated patients and R's answers for them, both written by oracle/make.R."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hpvscope.stats.risk_sets import RiskSets

_FOLDER = Path(__file__).parent / "oracle"
R = json.loads((_FOLDER / "answers.json").read_text())
PATIENTS = pl.read_csv(_FOLDER / "patients.csv", schema_overrides={"os_months": pl.Float64, "age": pl.Float64})
MONTHS, EVENT, SCORE = (PATIENTS[name].to_numpy() for name in ("os_months", "os_event", "score"))
TIMES = [12, 24, 60]


def codes(name):
    return np.unique(PATIENTS[name].to_numpy(), return_inverse=True)[1]


def risk_sets(stratified=False):
    return RiskSets(MONTHS, EVENT, codes("cohort") if stratified else None)


def close(expected, rel=1e-5):
    return pytest.approx(np.array(expected, float).tolist(), rel=rel, abs=0, nan_ok=True)


def interval(estimate):
    return [estimate.value, estimate.low, estimate.high]
