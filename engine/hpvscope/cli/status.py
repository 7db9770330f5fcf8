"""`hpvscope status`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpvscope.cli.console import console, printable
from hpvscope.exports.stamps import RESEARCH_ONLY

if TYPE_CHECKING:
    from hpvscope.store.study import Study

StudyArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")]
_SHOWN = 10


def status(
    directory: StudyArgument,
    everything: Annotated[bool, typer.Option("--all", help="List every slide, patient and row concerned.")] = False,
) -> None:
    """Show patients, slides, failures and what is stale."""
    from hpvscope.pipeline.status import study_status
    from hpvscope.study.folder import StudyFolder

    state = study_status(StudyFolder.at(directory))
    if state.results:
        print_results(state.results, everything)
    if state.progress and state.progress.state == "running":
        console.print(
            f"A run is under way. {state.progress.step}: {state.progress.done / max(state.progress.total, 1):.0%}"
        )
        return
    if state.progress and state.progress.state != "finished":
        console.print(f"The last run {state.progress.state} at: {state.progress.step}. {state.progress.message}")
    if state.stale:
        _print_list("Stale", state.stale, everything=True)
        console.print(f"Bring it up to date with: hpvscope run {directory}")
    else:
        console.print("The results are up to date.")


def print_results(study: "Study", everything: bool = False) -> None:
    from hpvscope.pipeline.status import cohort_counts, patients_without_slides

    console.print(f"{study.name}{' (SIMULATED data)' * study.simulated}. {RESEARCH_ONLY}", style="bold")
    for cohort, role, patients, slides, scored in cohort_counts(study).iter_rows():
        about_slides = f"{scored:,} of {slides:,} slides scored" if slides else "no slides"
        console.print(f"  {cohort} ({role}): {patients:,} patients, {about_slides}")
    models = [f"{m.name}: {m.status}{'. ' + m.reason if m.reason else ''}" for m in study.models.values()]
    _print_list("Models", models, everything=True)
    slides = study.table("slides").select("status", "path", "reason").rows()
    for kind in ("failed", "refused", "not scorable", "unmatched", "not used"):
        lines = [f"{path}: {reason}" for state, path, reason in slides if state == kind]
        _print_list(f"Slides {kind} ({len(lines):,})", lines, everything)
    without = [f"{cohort}: {patient_id}" for cohort, patient_id in patients_without_slides(study).iter_rows()]
    _print_list(f"Patients without a slide ({len(without):,})", without, everything)
    notices = study.table("notices")
    listed = notices if everything else notices.head(_SHOWN + 1)
    _print_list(f"Notices ({notices.height:,})", [_notice(row) for row in listed.iter_rows(named=True)], everything)


def _notice(row: dict[str, Any]) -> str:
    line, patient = row["row"] and f"row {row['row']}", row["patient_id"] and f"patient {row['patient_id']}"
    place = ", ".join(filter(None, (row["file"] or row["cohort"], line, patient)))
    return f"{place}: {row['message']}" if place else str(row["message"])


def _print_list(title: str, lines: Sequence[str], everything: bool) -> None:
    if not lines:
        return
    console.print(title, style="bold")
    for line in lines if everything else lines[:_SHOWN]:
        console.print(f"  {printable(line)}")
    if not everything and len(lines) > _SHOWN:
        console.print("  ... `hpvscope status --all` lists the rest.")
