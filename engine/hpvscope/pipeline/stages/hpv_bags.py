"""Each patient's patch embeddings, from slides or from imported files, read only when asked for."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from hpvscope.errors import InputError
from hpvscope.hpv.model import encoder_source
from hpvscope.nets.identity import encoder_identity
from hpvscope.pipeline.inventory import SlideEntry, assign_patients, stated_facts
from hpvscope.pipeline.matching import slide_stem
from hpvscope.pipeline.reading import reasons_for_no_slide
from hpvscope.pipeline.slide_table import read_slide_table
from hpvscope.pipeline.stages.base import ReadSlide, StageInputs
from hpvscope.pipeline.stages.hpv_embedding_files import StoredEmbeddings, find_embeddings
from hpvscope.pipeline.stages.image_models import Patient, joined, scored_slides
from hpvscope.slides.formats import SLIDE_SUFFIXES
from hpvscope.study.config import Cohort, SlideFacts

PLACE = ("x_px", "y_px", "size_px")
_SLIDE_SUFFIX = r"(?i)(\.ome)?(" + "|".join(map(re.escape, sorted(SLIDE_SUFFIXES))) + r")\b"
_NOTICE = dict.fromkeys(("cohort", "patient_id", "file", "kind", "message"), pl.String)


@dataclass(frozen=True)
class Bag:
    """The patches of one slide."""

    content: str  # the same wherever the slide is copied to
    version: object  # changes whenever the embeddings may have
    measurement: dict[str, Any]
    simulated: bool
    slide: ReadSlide | None
    read: Callable[[], np.ndarray]
    places: Callable[[int], np.ndarray | None]  # given the number of patches; rows of PLACE
    is_imported: bool = False


@dataclass
class Bags:
    by_patient: dict[Patient, list[Bag]] = field(default_factory=dict)
    reasons: dict[Patient, str] = field(default_factory=dict)
    notices: list[pl.DataFrame] = field(default_factory=list)


def study_encoder(inputs: StageInputs) -> str:
    return encoder_source(inputs.folder.root, inputs.config.slides.encoder)


def slide_measurement(inputs: StageInputs) -> dict[str, Any]:
    settings = inputs.config.slides
    encoder = encoder_identity(study_encoder(inputs))
    return {"source": "slides", "encoder": encoder, "patch_um": settings.patch_um, "stain": settings.stain}


def collect_bags(inputs: StageInputs) -> Bags:
    """In a cohort that names embeddings, they stand in for its slides."""
    bags, slides = Bags(), scored_slides(inputs)
    importing = {cohort.name: cohort for cohort in inputs.config.cohort if cohort.embeddings}
    measurement = slide_measurement(inputs)
    for patient, own in slides.items():
        if patient[0] in importing:
            continue
        if with_patches := [_slide_bag(slide, measurement) for slide in own if slide.summary.n_patches]:
            bags.by_patient[patient] = with_patches
        else:
            bags.reasons[patient] = joined(s.summary.no_patches_reason for s in own) or "No tumor patch was found."
    for cohort in importing.values():
        _import_cohort(inputs, cohort, slides, bags)
    bags.by_patient = dict(sorted(bags.by_patient.items()))
    return bags


def _slide_bag(slide: ReadSlide, measurement: dict[str, Any]) -> Bag:
    def read() -> np.ndarray:
        with pq.ParquetFile(slide.files.patches) as file:
            column = file.read(["embedding"], use_threads=False)["embedding"].combine_chunks()
        return column.flatten().to_numpy().reshape(len(column), -1)

    def places(_: int) -> np.ndarray:
        with pq.ParquetFile(slide.files.patches) as file:
            return np.column_stack(file.read(list(PLACE), use_threads=False).columns)

    files = slide.files
    return Bag(files.fingerprint, files.patches.name, measurement, slide.summary.simulated, slide, read, places)


def _import_cohort(inputs: StageInputs, cohort: Cohort, slides: dict[Patient, list[ReadSlide]], bags: Bags) -> None:
    root = inputs.folder.resolve(cohort.embeddings or "")
    stored = find_embeddings(root, inputs.config.models.hpv.embedding_size)
    names = [one.key or one.path.relative_to(root if root.is_dir() else root.parent).as_posix() for one in stored]
    entries, measurements = [], []
    for one, name, facts in zip(stored, names, _stated_facts(inputs, cohort, names), strict=True):
        content, measurement = one.inspect()
        entries.append(
            SlideEntry(cohort.name, name, one.name, SlideFacts(patient_id=one.key, mpp=None) if one.key else facts)
        )
        entries[-1].content = content or ""
        measurements.append(measurement)
        inputs.progress(f"Opening the embeddings of {cohort.name}", len(entries), len(stored))
    _match(inputs, cohort, entries)

    by_patient = defaultdict(list)
    for one, entry, measurement in zip(stored, entries, measurements, strict=True):
        if entry.status == "scored" and entry.patient_id:
            own = slides.get((cohort.name, entry.patient_id), [])
            slide = next((s for s in own if slide_stem(s.path.name) == one.path.stem), None)
            by_patient[cohort.name, entry.patient_id].append(_imported_bag(inputs, one, entry, measurement, slide))
    bags.by_patient |= {patient: sorted(own, key=lambda bag: bag.content) for patient, own in by_patient.items()}
    ids = inputs.patients.filter(pl.col("cohort") == cohort.name)["patient_id"]
    absent = {(cohort.name, patient_id) for patient_id in ids} - set(by_patient)
    bags.reasons |= dict.fromkeys(absent, "The patient has no embeddings.") | reasons_for_no_slide(entries)
    unused = [(e.cohort, e.patient_id, e.name, "embeddings", e.reason) for e in entries if e.status != "scored"]
    bags.notices.append(pl.DataFrame(unused, _NOTICE, orient="row"))


def _stated_facts(inputs: StageInputs, cohort: Cohort, names: list[str]) -> list[SlideFacts]:
    """What the user states about a slide holds for the file of embeddings named after it."""
    table = read_slide_table(inputs.folder.resolve(cohort.slide_table)) if cohort.slide_table else {}
    listed = {re.sub(_SLIDE_SUFFIX, "", name): facts for name, facts in table.items()}
    patterns = {re.sub(_SLIDE_SUFFIX, "", name).casefold(): facts for name, facts in cohort.slide.items()}
    return [stated_facts(name, listed, patterns) for name in names]


def _match(inputs: StageInputs, cohort: Cohort, entries: list[SlideEntry]) -> None:
    """By the rules for slides: names, the table's slide column, specimen types, and copies."""
    as_slides = inputs.config.model_copy(update={"cohort": (cohort.model_copy(update={"slides": cohort.embeddings}),)})
    for position, entry in enumerate(entries):
        entry.content = entry.content or f"empty {position}"
    patients = inputs.patients.with_columns(pl.col("^slide$").str.replace_all(_SLIDE_SUFFIX, ""))
    assign_patients(entries, as_slides, patients)
    if entries and all(entry.status == "unmatched" for entry in entries):
        example = inputs.patients.filter(pl.col("cohort") == cohort.name)["patient_id"].first()
        raise InputError(
            f"None of the embeddings in {cohort.embeddings} belongs to a patient of {cohort.name}: they are named like "
            f"{entries[0].name!r}, and the patients like {example!r}. Name them after the patient ids."
        )
    for entry in entries:
        if entry.status is None and entry.content.startswith("empty"):
            entry.status, entry.reason = "not scorable", "The embeddings are empty, zero or not numbers."
        entry.status = entry.status or "scored"


def _imported_bag(
    inputs: StageInputs,
    stored: StoredEmbeddings,
    entry: SlideEntry,
    measurement: dict[str, Any],
    slide: ReadSlide | None,
) -> Bag:
    stat = stored.path.stat()
    places = partial(stored.places, mpp=slide.summary.mpp if slide else None)
    simulated = slide.summary.simulated if slide else inputs.config.simulated
    return Bag(
        entry.content, (stat.st_size, stat.st_mtime_ns), measurement, simulated, slide, stored.read, places, True
    )
