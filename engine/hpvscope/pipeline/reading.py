"""The slide step of a run: read what is not cached, and say what became of each slide."""

import os
from collections import defaultdict

from hpvscope.pipeline.inventory import SlideEntry
from hpvscope.pipeline.plan import Plan
from hpvscope.pipeline.stages.base import ReadSlide
from hpvscope.progress import Progress
from hpvscope.slides.summary import SlideSummary


def read_slides(plan: Plan, device: str, cores: int, scheduler: str | None, progress: Progress) -> list[ReadSlide]:
    waiting = [entry for entry in plan.slides if entry.status is None]
    if missing := [entry for entry in waiting if not plan.products[entry.slide_id].complete()]:
        _compute(plan, missing, device, cores, scheduler, progress)
    read = []
    for entry in waiting:
        if entry.status is None and entry.patient_id is not None:
            files = plan.products[entry.slide_id]
            summary = SlideSummary.load(files.summary)
            entry.status, entry.reason = summary.status, summary.reason
            path = plan.tasks[entry.slide_id].path
            read.append(ReadSlide(entry.cohort, entry.patient_id, entry.slide_id, path, files, summary))
    return read


def _compute(
    plan: Plan, entries: list[SlideEntry], device: str, cores: int, scheduler: str | None, progress: Progress
) -> None:
    from hpvscope.pipeline import workers

    # File size stands in for work: the largest go first, so no core idles at the end, and the time left is honest.
    sizes = {entry.slide_id: plan.tasks[entry.slide_id].path.stat().st_size + 1 for entry in entries}
    entries = sorted(entries, key=lambda entry: -sizes[entry.slide_id])
    tasks = [plan.tasks[entry.slide_id] for entry in entries]
    step, done, total = f"Reading {len(tasks)} slide{'s' * (len(tasks) > 1)}", 0, sum(sizes.values())
    progress(step, done, total)
    plan.folder.slide_cache.mkdir(parents=True, exist_ok=True)
    if scheduler:
        outcomes = workers.read_on_cluster(tasks, device, scheduler)
    else:
        outcomes = workers.read_locally(tasks, device, cores)
    for position, failure in outcomes:
        entry = entries[position]
        if failure:
            # Without the study's location, which would change the reason when the folder moves.
            entry.status, entry.reason = failure.status, failure.reason.replace(f"{plan.folder.root}{os.sep}", "")
        done += sizes[entry.slide_id]
        progress(step, done, total)


def reasons_for_no_slide(entries: list[SlideEntry]) -> dict[tuple[str, str], str]:
    """For each patient who has slides but none scored, why."""
    by_patient = defaultdict(list)
    for entry in entries:
        if entry.patient_id is not None:
            by_patient[entry.cohort, entry.patient_id].append(entry)
    return {
        patient: " ".join(dict.fromkeys(entry.reason or "" for entry in slides))
        for patient, slides in by_patient.items()
        if all(entry.status != "scored" for entry in slides)
    }
