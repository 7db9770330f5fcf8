"""Stage inputs straight from frames in the standard columns, with no files to read."""

import polars as pl

from hpvscope.demo.registry import simulate_registry
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.study.config import StudyConfig
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import KEYS, Catalog, Endpoint, Variable


def registry(n, seed=0):
    return simulate_registry(n, seed).with_columns(os_event=pl.col("vital_status") == "dead").drop("vital_status")


def stage_inputs(folder, training, validation=None, origins=None, **settings):
    """`training` and `validation` hold frames by cohort name."""
    roles = dict.fromkeys(training, "training") | dict.fromkeys(validation or {}, "validation")
    frames = training | (validation or {})
    named = [frame.with_columns(cohort=pl.lit(name)) for name, frame in frames.items()]
    patients = pl.concat(named, how="diagonal").sort(KEYS)
    cohorts = [{"name": name, "role": role, "slides": "none"} for name, role in roles.items()]
    config = StudyConfig.model_validate({"cohort": cohorts, "models": {"multitask": settings}})
    variables = Catalog(
        Variable(name, name, "number" if kind.is_float() else "category") for name, kind in patients.schema.items()
    )
    endpoints = [
        Endpoint(name, "os", "Overall survival", (origins or {}).get(name, "diagnosis"), "death")
        for name, frame in frames.items()
        if "os_months" in frame.columns
    ]
    return StageInputs(config, StudyFolder(folder), patients, variables, endpoints)
