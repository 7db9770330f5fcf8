"""How often the image markers are significant when refitted on shuffled labels and the demo's stored features.

Too slow for the test suite: python -m tests.checks.demo_shuffles DEMO_FOLDER [SHUFFLES]
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from hpvscope.clinical.load import load_clinical
from hpvscope.pipeline.inventory import assign_patients
from hpvscope.pipeline.plan import make_plan
from hpvscope.pipeline.reading import read_slides
from hpvscope.pipeline.stages import hpv, til
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.progress import no_progress
from hpvscope.stats.cox import RiskSets, fit_cox
from hpvscope.stats.logrank import logrank
from hpvscope.stats.roc import auc
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import KEYS, Catalog

LABELS = {hpv: ("hpv", "p16", "hpv_dna"), til: ("dfs_months", "dfs_event")}


def stored_inputs(folder, scratch):
    plan = make_plan(folder)
    clinical = load_clinical(plan.config.cohort[:3], folder.root, separate_ids=False)
    assign_patients(plan.slides, plan.config, clinical.patients)
    slides = read_slides(plan, "cpu", 1, None, no_progress)
    config, models = plan.config, plan.config.models
    models = models.model_copy(update={"til": models.til.model_copy(update={"endpoints": ("dfs",)})})
    config = config.model_copy(update={"models": models})
    variables = Catalog(clinical.variables)
    return StageInputs(
        config, StudyFolder(scratch), clinical.patients.sort(KEYS), variables, clinical.endpoints, slides
    )


def significant(inputs, stage, seed):
    """For each basis: 0 if the refitted marker is not significant at 5%, else the sign of its effect."""
    order = pl.Series(np.random.default_rng(seed).random(inputs.patients.height))
    patients = inputs.patients.with_columns(order=order)
    patients = patients.with_columns(pl.col(LABELS[stage]).sort_by("order").over("cohort")).drop("order")
    marker = stage.run(replace(inputs, patients=patients)).markers[0]
    scored = marker.values.join(patients, KEYS).drop_nulls(["tier", LABELS[stage][0]])
    for (basis,), rows in scored.group_by("basis"):
        if stage is hpv:
            estimate = auc(rows["value"].to_numpy(), (rows["hpv"] == "positive").to_numpy())
            found = int(estimate.low > 0.5) - int(estimate.high < 0.5)
        else:
            outcomes = RiskSets(rows["dfs_months"].to_numpy(), rows["dfs_event"].to_numpy())
            high = (rows["tier"] == "high").cast(pl.Int64).to_numpy()
            is_significant = (logrank(outcomes, high).p or 1) < 0.05
            found = int(np.sign(fit_cox(outcomes, high[:, None].astype(float)).beta[0])) if is_significant else 0
        yield f"{marker.variable.name}, {basis}", found


if __name__ == "__main__":
    shuffles = int(sys.argv[2]) if sys.argv[2:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        inputs = stored_inputs(StudyFolder.at(sys.argv[1]), Path(scratch))
        counts = Counter(
            found for seed in range(shuffles) for stage in LABELS for found in significant(inputs, stage, seed)
        )
    for name in sorted({name for name, _ in counts}):
        expected, reverse, neither = (counts[name, sign] for sign in (1, -1, 0))
        scored = f"{name}: scores in {expected + reverse + neither} of {shuffles} shuffles"
        print(f"{scored}, significant in {expected + reverse} ({reverse} of them in the wrong direction)")
