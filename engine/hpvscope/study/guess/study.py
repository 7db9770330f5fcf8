"""From tables and a folder of slides to a first study.toml."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpvscope.clinical.mapping import TO_FILL
from hpvscope.clinical.standard import STANDARD
from hpvscope.errors import InputError
from hpvscope.slides.formats import SLIDE_SUFFIXES, one_file_per_slide
from hpvscope.study.folder import StudyFolder
from hpvscope.study.guess.draft import Answers, Draft, Question
from hpvscope.study.guess.endpoints import guess_endpoints
from hpvscope.study.guess.preview import Finding, preview
from hpvscope.study.guess.render import render
from hpvscope.study.guess.survey import Survey, as_written, survey_tables
from hpvscope.study.guess.variables import guess_variables

_CHOICE_LABELS = {
    "patient_id": "Patient id",
    **{name: variable.label for name, variable in STANDARD.items()},
    "os_event": "Vital status",
    "os_time": "Follow-up time, or date of last contact",
    "os_start": "Date of diagnosis (if follow-up is a date)",
}


@dataclass(frozen=True)
class Guess:
    text: str
    n_patients: int
    n_slides: int
    findings: list[Finding]
    notes: list[str]
    asked: list[Question]  # answered or not
    questions: list[Question]  # still open; `run` stops at each
    headers: tuple[str, ...]
    correctable: dict[str, tuple[str, str | None]]  # by the key of its answer: a label, and the header in use


def guess_study(
    folder: Path, tables: Sequence[Path] = (), slides: Path | None = None, answers: Answers | None = None
) -> Guess:
    """Writes nothing. Call it again with `answers` to its questions, or with corrections of its choices."""
    study = StudyFolder.at(folder)
    draft = Draft(answers or {}, settings={"name": study.root.name or "Cohort", "role": "training"})
    draft.remarks["role"] = 'models are fitted on this cohort; or "validation"'
    findings: list[Finding] = []
    survey = survey_tables(draft, study.root, tables) if tables else None
    if survey:
        _guess_mapping(draft, survey)
        findings = preview(draft, survey.cells)
    elif slides is None:
        draft.settings["tables"], draft.columns["patient_id"] = [TO_FILL], {"column": TO_FILL}
        draft.remarks |= {"tables": "the path of a table of patients", "patient_id": "the header of its ids"}
    n_slides = _add_slides(draft, study.root, slides) if slides else 0
    n_patients = len(survey.cells.ids) if survey else 0
    summaries = {"patient_id": f"{n_patients:,} patients"} | {finding.name: finding.summary for finding in findings}
    return Guess(
        text=render(draft, study.root.name, summaries),
        n_patients=n_patients,
        n_slides=n_slides,
        findings=findings,
        notes=draft.notes,
        asked=draft.asked,
        questions=[question for question in draft.asked if question.key not in draft.answers],
        headers=survey.headers if survey else (),
        correctable={
            f"column:{key}": (label, draft.chosen[key]) for key, label in _CHOICE_LABELS.items() if key in draft.chosen
        },
    )


def _guess_mapping(draft: Draft, survey: Survey) -> None:
    guess_variables(draft, survey.cells)
    units = {header: unit for facts in survey.published.values() for header, unit in facts.get("units", {}).items()}
    guess_endpoints(draft, survey.cells, units)
    for name, facts in survey.published.items():
        draft.notes.insert(0, f"Recognized as {name}; what its documentation says is filled in.")
        for variable, entry in facts.get("columns", {}).items():
            if draft.correction(variable) is None:
                draft.columns.setdefault(variable, entry)
        if "endpoints" in facts and all(draft.correction(f"os_{part}") is None for part in ("time", "event")):
            draft.endpoints |= facts["endpoints"]
            draft.asked[:] = [question for question in draft.asked if not question.key.startswith("os_")]
            draft.remarks = {key: remark for key, remark in draft.remarks.items() if not key.startswith("os.")}
            overall = facts["endpoints"]["os"]
            draft.chosen |= {"os_time": overall["time"], "os_event": overall["event"]["column"]}


def _add_slides(draft: Draft, root: Path, slides: Path) -> int:
    slides = slides.expanduser()
    if not slides.is_dir():
        raise InputError(f"{slides} is not a folder. Name the folder that holds the slides.")
    count = len(one_file_per_slide(path for path in slides.rglob("*") if path.suffix.lower() in SLIDE_SUFFIXES))
    draft.settings["slides"] = as_written(slides, root)
    matched_by = "the slide column" if "slide" in draft.columns else "file name"
    draft.remarks["slides"] = f"{count:,} slides, matched to patients by {matched_by}"
    if not count:
        draft.notes.append(f"{slides} holds no slides yet ({', '.join(SLIDE_SUFFIXES)}).")
    return count
