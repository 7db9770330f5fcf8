"""How well a marker foretells the outcome at one time."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.groups import require_markers
from hpvscope.analysis.sample import Sample, check_months, find_endpoint
from hpvscope.errors import InputError, NotEstimable
from hpvscope.multitask.settings import HORIZON_MONTHS
from hpvscope.stats.calibration import CALIBRATION, calibration_table
from hpvscope.stats.results import Estimate
from hpvscope.stats.roc import CURVE
from hpvscope.stats.time_roc import cases_and_controls, time_dependent_roc
from hpvscope.store.selection import Selection
from hpvscope.variables import Variable

_FAVORABLE = ("survival_", "hpv_ps", "til_density")
_SMALLEST_BIN = 20


@dataclass(frozen=True, eq=False)
class TimeRoc(Result):
    curve: pl.DataFrame = field(default_factory=empty(CURVE))
    auc: Estimate | None = None
    cases: int = 0
    controls: int = 0
    higher_is_worse: bool = True


@dataclass(frozen=True, eq=False)
class Calibration(Result):
    table: pl.DataFrame = field(default_factory=empty(CALIBRATION))
    predicted: float | None = None
    observed: Estimate | None = None


def time_roc(
    selection: Selection,
    marker: str,
    endpoint: str = "os",
    *,
    months: float = 60,
    higher_is_worse: bool | None = None,
    max_points: int | None = 300,
    basis: Basis = "auto",
) -> TimeRoc:
    """Higher values mean higher risk, except by default for HPV-ps, TIL density and predicted survival."""
    check_months(months)
    sample = Sample(selection, basis, endpoint)
    variable = sample.variables.find(marker)
    require_markers(sample, variable)
    if higher_is_worse is None:
        higher_is_worse = not (variable.source == "marker" and variable.name.startswith(_FAVORABLE))
    sign = 1 if higher_is_worse else -1
    try:
        times, event = sample.outcome()
        roc, area = time_dependent_roc(times, event, sign * sample.numbers(variable), months)
    except NotEstimable as error:
        return TimeRoc(sample.context(), str(error), higher_is_worse=higher_is_worse)
    sample.note(f"{'Higher' if higher_is_worse else 'Lower'} values predict an event by {months:g} months.")
    cases, controls = (int(mask.sum()) for mask in cases_and_controls(times, event, months))
    curve = roc.curve(max_points).with_columns(pl.col("threshold") * sign)
    return TimeRoc(sample.context(), None, curve, area, cases, controls, higher_is_worse)


def calibration(
    selection: Selection,
    marker: str = "survival_5y",
    endpoint: str = "os",
    *,
    months: float = 60,
    bins: int = 10,
    basis: Basis = "auto",
) -> Calibration:
    """`marker` is a predicted probability of being free of the event at `months`. A bin aims at 20 patients or more."""
    check_months(months)
    sample = Sample(selection, basis, endpoint)
    variable = sample.variables.find(marker)
    require_markers(sample, variable)
    try:
        _require_own_outcome(sample, variable, months)
        (times, event), predicted = sample.outcome(), sample.numbers(variable)
        if predicted.min() < 0 or predicted.max() > 1:
            raise InputError(f"{variable.name} is not a probability. Calibration needs predicted survival from 0 to 1.")
        overall = calibration_table(times, event, predicted, months, 1).row(0, named=True)
        if overall["reason"]:
            raise NotEstimable(overall["reason"])
    except NotEstimable as error:
        return Calibration(sample.context(), str(error))
    binned = calibration_table(times, event, predicted, months, max(min(bins, sample.n // _SMALLEST_BIN), 1))
    observed = Estimate(*np.array([overall[key] for key in ("observed", "low", "high")], np.float64).tolist())
    return Calibration(sample.context(), None, binned, overall["predicted"], observed)


def _require_own_outcome(sample: Sample, variable: Variable, months: float) -> None:
    model = sample.selection.study.models.get("multitask")
    if variable.name != "survival_5y" or model is None:
        return
    fitted_to = model.details["endpoint"]
    if (months, sample.endpoint_name) != (HORIZON_MONTHS, find_endpoint(sample.selection.study, fitted_to)[0].name):
        raise NotEstimable(f"the model predicts {fitted_to.lower()} at {HORIZON_MONTHS:g} months, and nothing else")
