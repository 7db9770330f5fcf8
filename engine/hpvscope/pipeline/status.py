"""Where a study stands: patients, slides, failures and what is stale."""

from dataclasses import dataclass

import polars as pl

from hpvscope.errors import InputError, ResultsReplaced
from hpvscope.pipeline.monitor import RunProgress, run_progress
from hpvscope.pipeline.plan import make_plan
from hpvscope.store.study import Study
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import KEYS

__all__ = ["RunProgress", "StudyStatus", "cohort_counts", "patients_without_slides", "run_progress", "study_status"]


@dataclass(frozen=True)
class StudyStatus:
    results: Study | None
    stale: list[str]
    progress: RunProgress | None


def study_status(folder: StudyFolder) -> StudyStatus:
    if not folder.results.exists():
        make_plan(folder)
        return StudyStatus(None, ["the study has not been run"], run_progress(folder))
    results = Study(folder)
    try:
        stale = make_plan(folder).outdated(results)
    except ResultsReplaced:
        return study_status(folder)
    except InputError as problem:  # the results still stand when a table or the slide disk is away
        stale = [str(problem)]
    return StudyStatus(results, stale, run_progress(folder))


def cohort_counts(study: Study) -> pl.DataFrame:
    """Per cohort: role, patients, slide files and scored slides."""
    patients = study.patient_counts()
    slides = study.table("slides").group_by("cohort").agg(slides=pl.len(), scored=(pl.col("status") == "scored").sum())
    counts = study.table("cohorts").join(patients, "cohort", "left", maintain_order="left")
    return counts.join(slides, "cohort", "left", maintain_order="left").fill_null(0)


def patients_without_slides(study: Study) -> pl.DataFrame:
    """In the cohorts that have slides."""
    slides = study.table("slides")
    if slides.is_empty():
        return slides.select(KEYS)
    patients = study.patients.select(KEYS).join(slides, "cohort", "semi")
    return patients.join(slides, KEYS, "anti").sort(KEYS)
