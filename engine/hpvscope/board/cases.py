"""Putting one patient's card together."""

import re
from pathlib import PurePosixPath

import polars as pl

from hpvscope.board.card import Card
from hpvscope.board.facts import Row, clinical_facts, disagreements, known_outcome, laboratory_results
from hpvscope.board.markers import marker_places, prognosis
from hpvscope.board.peers import similar_patients
from hpvscope.errors import InputError
from hpvscope.store.study import Study

_INK_WORTH_SAYING = 0.01
_FOCUS_WORTH_SAYING = 0.95
# The other file may be another patient's, or hold embeddings, and its name may have spaces.
_OTHER_FILE = re.compile(r"(?<=copy of ).+?\.[a-z]\w+(?=\.(?: |$))|(?<=same slide as ).+?(?=, which is)", re.IGNORECASE)
_UNREAD = "Its file or outlines could not be read; `hpvscope status` says why."


def find_patient(study: Study, typed: str) -> tuple[str, str]:
    """From an id, or `cohort/id` where cohorts share ids."""
    patient_id = pl.col("patient_id").str.to_lowercase()
    qualified = pl.concat_str(pl.col("cohort").str.to_lowercase(), patient_id, separator="/")
    wanted = typed.strip().lower()
    found = study.patients.select("cohort", "patient_id").filter((patient_id == wanted) | (qualified == wanted)).rows()
    if not found:
        raise InputError(f"The study has no patient '{typed}'. Check the id; a newly added patient needs a run first.")
    if len(found) > 1:
        raise InputError(f"Several patients have the id '{typed}'. Write {' or '.join(map('/'.join, found))}.")
    return found[0][0], found[0][1]


def patient_card(study: Study, cohort: str, patient_id: str) -> Card | None:
    """None if the patient is no longer in the study."""
    is_patient = (pl.col("cohort") == cohort) & (pl.col("patient_id") == patient_id)
    rows = study.patients.filter(is_patient)
    if rows.is_empty():
        return None
    patient, others = rows.row(0, named=True), study.select().keep(~is_patient, "Other patients")
    slides = study.table("slides").filter(is_patient).sort(pl.col("status") != "scored", "name").to_dicts()
    markers = marker_places(study, patient, others.frame)
    for marker in markers:
        marker.detail = _without_file_names(marker.detail, study, slides)
    return Card(
        facts=clinical_facts(patient, [slide for slide in slides if slide["status"] != "not used"]),
        laboratory=laboratory_results(patient),
        disagreements=disagreements(patient),
        markers=markers,
        prognosis=prognosis(study, patient),
        peers=similar_patients(others, patient),
        quality=[
            _without_file_names(f"Slide {number}: {flag}" if slides[1:] else flag, study, slides)
            for number, slide in enumerate(slides, start=1)
            for flag in _quality_flags(slide)
        ],
        slide_ids=[slide["slide_id"] for slide in slides if slide["products"]],
        outcome=known_outcome(study, patient),
    )


def _quality_flags(slide: Row) -> list[str]:
    if slide["status"] != "scored":
        return [f"Slide {slide['status']}. {slide['reason']}"]
    flags = [slide["no_patches_reason"], slide["no_tiles_reason"]]
    if slide["ink_share"] >= _INK_WORTH_SAYING:
        flags.append(f"Pen ink covers {slide['ink_share']:.0%} of the tissue and is left out.")
    if slide["focus_share"] < _FOCUS_WORTH_SAYING:
        flags.append(f"{1 - slide['focus_share']:.0%} of the tissue is blurred and is left out.")
    return [flag for flag in flags if flag]


def _without_file_names(text: str, study: Study, slides: list[Row]) -> str:
    """Slides are named after patients, and a board sees case numbers."""
    for slide in slides:
        # These reasons quote paths and decoders' messages, in which a name can stand in any form.
        if slide["status"] in ("failed", "refused"):
            text = text.replace(slide["reason"], _UNREAD)
    text = _OTHER_FILE.sub("another slide", text)
    for slide in slides:
        for name in (study.folder.resolve(slide["path"]), slide["name"], PurePosixPath(slide["name"]).name):
            text = text.replace(str(name), "the slide")
    return text
