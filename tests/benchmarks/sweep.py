"""The threshold sweep beside a loop of lifelines fits, and the analyses behind a moved control."""

import numpy as np
import polars as pl

from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.hazards import hazard_ratios
from hpvscope.analysis.survival import survival_curves
from hpvscope.analysis.thresholds import threshold_sweep
from tests.benchmarks.measure import Row, best_of
from tests.engine.analysis.studies import make_study

CUTS, LIFELINES_CUTS = 200, 20


def simulated_patients(n):
    """Untied times and 55% events: the most work for this many patients."""
    rng = np.random.default_rng(0)
    score, age, stage = rng.normal(size=n), rng.normal(60, 9, n).round(), rng.integers(0, 4, n)
    failure = rng.exponential(70 * np.exp(0.4 * score - 0.03 * (age - 60) - 0.3 * (stage - 1.5)))
    censoring = rng.uniform(6, 130, n)
    columns = {"cohort": "Registry", "score": score, "age": age, "stage": np.array(["I", "II", "III", "IV"])[stage]}
    return pl.DataFrame(columns | {"os_months": np.minimum(failure, censoring), "os_event": failure <= censoring})


def lifelines_ratio(patients, cut):
    import pandas as pd
    from lifelines import CoxPHFitter

    frame = pd.DataFrame({name: patients[name].to_numpy() for name in ("os_months", "os_event")})
    frame["high"] = patients["score"].to_numpy() > cut
    return CoxPHFitter().fit(frame, "os_months", "os_event").hazard_ratios_.iloc[0]


def run(scratch):
    patients = simulated_patients(30_000)
    study = make_study(scratch, patients)
    sampled = threshold_sweep(study.select(), "score", cuts=CUTS).table.gather_every(CUTS // LIFELINES_CUTS)
    lifelines_ratio(patients.head(100), 0)  # imports are not timed
    ratios = []
    loop = best_of(lambda: ratios.extend(lifelines_ratio(patients, cut) for cut in sampled["cut"]), 1)
    np.testing.assert_allclose(sampled["hr"], ratios, rtol=1e-3)
    one_fit = loop / len(ratios)
    yield Row(
        f"Threshold sweep, {CUTS} cuts, 30,000 patients",
        best_of(lambda: threshold_sweep(study.select(), "score", cuts=CUTS)),
        "A loop of lifelines fits",
        one_fit * CUTS,
        f"lifelines fitted {len(ratios)} of the cuts, scaled to {CUTS}; the ratios agree",
    )

    selection, halves = study.select(), Grouping("score", Cut.parse("40"))
    redraw = best_of(lambda: (survival_curves(selection, halves), hazard_ratios(selection, halves)))
    yield Row("Curves, log-rank and hazard ratio at a new cut, 30,000 patients", redraw, "One lifelines fit", one_fit)
