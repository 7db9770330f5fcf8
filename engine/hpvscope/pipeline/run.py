"""`hpvscope run`: from tables and slides to results.duckdb, doing only what has changed."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import loky
import polars as pl

from hpvscope.clinical.load import ClinicalData, load_clinical
from hpvscope.errors import InputError, NewerFormat
from hpvscope.files import PARTIAL_PREFIX
from hpvscope.pipeline.inventory import assign_patients
from hpvscope.pipeline.monitor import exclusive_run
from hpvscope.pipeline.plan import Plan, make_plan
from hpvscope.pipeline.publish import RunRecord, publish, publish_models
from hpvscope.pipeline.reading import read_slides, reasons_for_no_slide
from hpvscope.pipeline.stage_cache import CachedStage
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.pipeline.stages.registry import STAGES
from hpvscope.progress import Progress, no_progress
from hpvscope.store.study import Study
from hpvscope.study.config import load_config
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import KEYS, Catalog, Variable


def run_study(
    location: str | Path,
    *,
    device: str = "auto",
    scheduler: str | None = None,
    cores: int | None = None,
    refit: bool = False,
    progress: Progress = no_progress,
) -> bool:
    """Bring a study's results up to date. False if they already were."""
    folder = StudyFolder.at(location)
    load_config(folder.config)  # before the lock, which would leave a file in a folder that is no study
    with exclusive_run(folder, progress) as report:
        started, plan, earlier = datetime.now(UTC), make_plan(folder), _earlier_results(folder)
        if earlier and not refit and not plan.outdated(earlier):
            return False
        record = RunRecord(started, device, earlier.table("runs") if earlier else pl.DataFrame())
        _clear_leftovers(folder, refit)
        report("Reading the tables", 0, 1)
        clinical = load_clinical(plan.config.cohort, folder.root, separate_ids=plan.config.separate_patient_ids)
        assign_patients(plan.slides, plan.config, clinical.patients)
        inputs = _table_inputs(plan, clinical)
        report("Reading the tables", 1, 1)
        cores = cores or loky.cpu_count()
        slides = read_slides(plan, device, cores, scheduler, report)
        reasons = reasons_for_no_slide(plan.slides)
        inputs = replace(inputs, slides=slides, slide_reasons=reasons, device=device, workers=cores, progress=report)
        _fit_and_publish(plan, inputs, clinical.notices, record)
    return True


def _earlier_results(folder: StudyFolder) -> Study | None:
    try:
        return Study(folder)
    except NewerFormat:
        raise
    except InputError:  # absent or damaged: this run rebuilds them
        return None


def _clear_leftovers(folder: StudyFolder, refit: bool) -> None:
    pattern = f"{PARTIAL_PREFIX}*"
    for path in [*folder.root.glob(pattern), *folder.models.glob(pattern), *folder.cache.rglob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    if refit:
        for name in ("stages", "fits"):
            shutil.rmtree(folder.cache / name, ignore_errors=True)


def _table_inputs(plan: Plan, clinical: ClinicalData) -> StageInputs:
    """The clinical tables, plus the patients who are known only by their slides."""
    config = plan.config
    owners = {(entry.cohort, entry.patient_id) for entry in plan.slides if entry.patient_id is not None}
    with_slides = pl.DataFrame(sorted(owners), schema=dict.fromkeys(KEYS, pl.String), orient="row")
    only_slides = with_slides.join(clinical.patients, on=KEYS, how="anti")
    patients = pl.concat([clinical.patients, only_slides], how="diagonal").sort(KEYS)
    repeated = patients.select(KEYS).filter(pl.col("patient_id").is_duplicated())
    if not config.separate_patient_ids and not repeated.is_empty():
        raise InputError(
            f"Patient {repeated['patient_id'][0]} is in two cohorts. Remove them from one or, if the cohorts number "
            f"their patients separately, put `separate_patient_ids = true` at the top of {plan.folder.config}."
        )
    keys = [
        Variable("cohort", "Cohort", "category", levels=tuple(cohort.name for cohort in config.cohort)),
        Variable("patient_id", "Patient", "text"),
    ]
    variables = Catalog([*keys, *(variable for variable in clinical.variables if variable.name not in KEYS)])
    inputs = StageInputs(config, plan.folder, patients, variables, clinical.endpoints)
    for stage in STAGES:
        stage.check(inputs)
    return inputs


def _fit_and_publish(plan: Plan, inputs: StageInputs, notices: pl.DataFrame, record: RunRecord) -> None:
    finished: list[CachedStage] = []

    def write(step: str, *, complete: bool) -> None:
        inputs.progress(step, 0, 1)
        # Models first: after a kill between the two, the results are the old ones and the next run repeats both.
        publish_models(plan, finished)
        publish(plan, inputs, notices, finished, record, complete=complete)
        inputs.progress(step, 1, 1)

    for stage in STAGES:
        cached = stage.cache(plan, inputs)
        if not cached.exists:
            if stage.is_slow(inputs):
                write("Writing the first results (the dashboard can open them)", complete=False)
            cached.write(stage.run(inputs))
        finished.append(cached)
    write("Writing the results", complete=True)
    for cached in finished:
        cached.drop_older()
