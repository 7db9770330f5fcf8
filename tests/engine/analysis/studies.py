"""Results files made straight from a frame, so that these tests need no run."""

from dataclasses import asdict

import polars as pl

from hpvscope import open_study
from hpvscope.store.schema import FORMAT_VERSION
from hpvscope.store.write import write_results
from hpvscope.variables import Endpoint, Variable
from tests.engine.stats.reference import PATIENTS

SCORE = Variable("risk", "Risk", "number", "marker", modeled=True, cutoffs=(0.0,), tiers=("low", "high"))
SCORE_TIER = Variable("risk_tier", "Risk, tier", "category", "marker", levels=SCORE.tiers)


def make_study(folder, patients=PATIENTS, variables=(), origins=None, endpoint="os"):
    """Columns that `variables` does not describe are numbers, or categories in alphabetical order."""
    patients = patients.with_columns(patient_id=pl.int_range(pl.len()).cast(pl.String).str.zfill(7))
    patients = patients.rename(lambda name: name.replace("os_", f"{endpoint}_"))
    catalog = {column.name: _variable(column) for column in patients if column.name != "patient_id"}
    catalog |= {variable.name: variable for variable in variables}
    cohorts = catalog["cohort"].levels
    origin = dict.fromkeys(cohorts, "diagnosis") | (origins or {})
    meta = {"format_version": FORMAT_VERSION, "build_id": "1", "name": "Test", "description": "", "inputs": "{}"}
    rows = {
        "meta": [meta | {"simulated": True, "complete": True}],
        "cohorts": [{"cohort": cohort, "role": "training"} for cohort in cohorts],
        "variables": [
            {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(x).items()} for x in catalog.values()
        ],
        "endpoints": [asdict(Endpoint(cohort, endpoint, "Survival", origin[cohort], "death")) for cohort in cohorts],
    }
    tables = {name: [pl.DataFrame(own, infer_schema_length=None)] for name, own in rows.items()}
    write_results(folder / "results.duckdb", tables | {"patients": [patients]}, [])
    (folder / "study.toml").touch()
    return open_study(folder)


def _variable(column):
    label = column.name.capitalize()
    if column.dtype.is_numeric():
        return Variable(column.name, label, "number")
    return Variable(column.name, label, "category", levels=tuple(column.drop_nulls().cast(pl.String).unique().sort()))


def with_fitted_marker(patients=PATIENTS):
    """Fitted on the HPV-positive of cohort A, and locked for HPV-positive patients."""
    member = pl.col("hpv") == "positive"
    return patients.with_columns(
        risk=-pl.col("score"),
        risk_basis=pl.when(member & (pl.col("cohort") == "A"))
        .then(pl.lit("out_of_fold"))
        .otherwise(pl.lit("external")),
        risk_tier=pl.when(member).then(pl.when(pl.col("score") < 0).then(pl.lit("high")).otherwise(pl.lit("low"))),
        risk_reason=pl.when(~member).then(pl.lit("not HPV-positive")),
    )
