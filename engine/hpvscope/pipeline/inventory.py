"""The slide files of a study: whose they are, and whether they are to be read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import polars as pl

from hpvscope.errors import InputError
from hpvscope.pipeline.digests import digest
from hpvscope.pipeline.matching import PatientFinder, Unmatched, spellings, without_suffix
from hpvscope.pipeline.slide_table import read_slide_table
from hpvscope.slides.formats import SLIDE_SUFFIXES, fingerprint, one_file_per_slide
from hpvscope.study.config import Cohort, SlideFacts, StudyConfig
from hpvscope.study.folder import StudyFolder

_NOT_PRIMARY = re.compile(r"lymph|node|nodal|metasta|recurr|relaps|normal|\bln\b", re.IGNORECASE)
_AFTER_TREATMENT = re.compile(r"post|after|during|on.treatment|recurr|relaps|salvage", re.IGNORECASE)


@dataclass
class SlideEntry:
    """A row of the slides table in the making. It has no status while it waits to be read."""

    cohort: str
    name: str  # within the cohort's slide folder
    path: str  # relative to the study where study.toml is, so that a moved study finds it
    facts: SlideFacts
    content: str = ""
    outline: str | None = None
    patient_id: str | None = None
    status: str | None = None
    reason: str | None = None

    @property
    def slide_id(self) -> str:
        """Opaque, since it appears in links."""
        return digest(self.cohort, self.name, versioned=False)[:12]


def find_slides(config: StudyConfig, folder: StudyFolder) -> list[SlideEntry]:
    entries = [entry for cohort in config.cohort if cohort.slides for entry in _cohort_slides(cohort, folder)]
    _attach_outlines(entries, folder)
    return entries


def _cohort_slides(cohort: Cohort, folder: StudyFolder) -> Iterator[SlideEntry]:
    root = folder.resolve(cohort.slides or "")
    if not root.is_dir():
        raise InputError(f"{folder.config}: the slide folder {root} of {cohort.name} does not exist. Correct `slides`.")
    listed = read_slide_table(folder.resolve(cohort.slide_table)) if cohort.slide_table else {}
    names = _slide_names(root, folder)
    for pattern in cohort.slide:
        if not any(_fits(name, pattern) for name in names):
            raise InputError(f"{folder.config}: [cohort.slide.'{pattern}'] names no file in {root}. Correct the name.")
    for name in names:
        facts = stated_facts(name, listed, cohort.slide)
        entry = SlideEntry(cohort.name, name, str(PurePosixPath(cohort.slides or "") / name), facts)
        try:
            entry.content = fingerprint(root / name)
        except (OSError, InputError) as error:
            entry.status, entry.reason = "failed", f"It cannot be read: {error}"
        yield entry


def stated_facts(name: str, listed: Mapping[str, SlideFacts], overrides: Mapping[str, SlideFacts]) -> SlideFacts:
    """From the slide table, then from the patterns in study.toml, then from a line there for this very slide."""
    facts = next((listed[spelling] for spelling in spellings(name) if spelling in listed), SlideFacts())
    for pattern in sorted(overrides, key=lambda pattern: pattern.casefold() in spellings(name)):
        if _fits(name, pattern):
            facts = facts.model_copy(update=overrides[pattern].model_dump(exclude_unset=True))
    return facts


def _fits(name: str, pattern: str) -> bool:
    return any(s == pattern.casefold() or fnmatchcase(s, pattern.casefold()) for s in spellings(name))


def _slide_names(root: Path, folder: StudyFolder) -> list[str]:
    paths = one_file_per_slide(path for path in root.resolve().rglob("*") if path.suffix.lower() in SLIDE_SUFFIXES)
    names = [path.relative_to(root.resolve()) for path in paths if not path.is_relative_to(folder.cache)]
    return sorted(name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts))


def outline_files(folder: StudyFolder) -> list[Path]:
    files = folder.outlines.rglob("[!.]*")
    return sorted(path for path in files if path.suffix.lower() in (".geojson", ".json", ".xml"))


def _attach_outlines(entries: list[SlideEntry], folder: StudyFolder) -> None:
    by_spelling = defaultdict(list)
    for entry in entries:
        for name in {entry.name, f"{entry.cohort}/{entry.name}"}:
            for spelling in {*spellings(name), without_suffix(name).casefold()}:
                by_spelling[spelling].append(entry)
    for path in outline_files(folder):
        spelling = path.relative_to(folder.outlines).with_suffix("").as_posix().casefold()
        found = by_spelling.get(spelling) or by_spelling.get(re.sub(r"\.(tumor|outlines)$", "", spelling), [])
        slides = list({entry.slide_id: entry for entry in found}.values())
        if not slides:
            raise InputError(f"{path} is named after no slide. Give it its slide's file name, with {path.suffix}.")
        if len(slides) > 1:
            raise InputError(f"{path} fits several slides. Put it in {folder.outlines}/COHORT/, as the slide lies.")
        if slides[0].outline:
            raise InputError(f"{path} and {slides[0].outline} both outline {slides[0].name}. Keep one of them.")
        slides[0].outline = path.relative_to(folder.root).as_posix()


def assign_patients(entries: list[SlideEntry], config: StudyConfig, patients: pl.DataFrame) -> None:
    """Give each slide its patient, or the status and reason for which it is not read."""
    for cohort in config.cohort:
        if not cohort.slides:
            continue
        rows = patients.filter(pl.col("cohort") == cohort.name)
        roster = _Roster(cohort, rows)
        for entry in entries:
            if entry.cohort == cohort.name:
                roster.assign(entry)
    _set_copies_aside(entries)


class _Roster:
    def __init__(self, cohort: Cohort, patients: pl.DataFrame) -> None:
        self.cohort = cohort
        columns = [name for name in ("patient_id", "slide", "specimen", "timing") if name in patients.columns]
        self.rows = {row["patient_id"]: row for row in patients.select(columns).iter_rows(named=True)}
        self.finder = PatientFinder(self.rows)
        self.listed_by: dict[str, set[str]] = defaultdict(set)
        for patient_id, row in self.rows.items():
            cell = (row.get("slide") or "").replace("\\", "/").casefold()
            for name in filter(None, map(str.strip, [cell, *re.split(r"[;,|\n]", cell)])):
                self.listed_by[name].add(patient_id)

    def assign(self, entry: SlideEntry) -> None:
        try:
            entry.patient_id = self._patient(entry)
        except Unmatched as why:
            entry.status, entry.reason = "unmatched", str(why)
            return
        row = self.rows.get(entry.patient_id, {})
        specimen, timing = entry.facts.specimen or row.get("specimen"), entry.facts.timing or row.get("timing")
        entry.facts = entry.facts.model_copy(update={"specimen": specimen, "timing": timing})
        if entry.facts.skip:
            entry.status, entry.reason = "not used", "Skipped in study.toml."
        elif not self.cohort.all_specimens and (
            _NOT_PRIMARY.search(specimen or "") or _AFTER_TREATMENT.search(timing or "")
        ):
            given = ", ".join(filter(None, (specimen, timing)))
            entry.status, entry.reason = "not used", f"Not a primary tumor before treatment ({given})."

    def _patient(self, entry: SlideEntry) -> str:
        stated = entry.facts.patient_id
        if stated is None and self.listed_by:
            owners = next((self.listed_by[s] for s in spellings(entry.name) if s in self.listed_by), set())
            if len(owners) != 1:
                raise Unmatched(f"The table's slide column gives it to {len(owners)} patients. List it for one.")
            return next(iter(owners))
        if stated is None and self.cohort.patient_pattern:
            match = self.cohort.patient_pattern.search(entry.name)
            if not match or not match[1]:
                raise Unmatched("Its name does not fit patient_pattern.")
            stated = match[1]
        if not self.cohort.tables:
            return stated or without_suffix(entry.name)
        return self.finder.by_id(stated) if stated else self.finder.by_file_name(entry.name)


def _set_copies_aside(entries: list[SlideEntry]) -> None:
    """One slide under two names would count twice, or sit on both sides of a split."""
    by_content = defaultdict(list)
    for entry in entries:
        if entry.status is None:
            by_content[entry.content].append(entry)
    for first, *copies in by_content.values():
        for copy in copies:
            if copy.cohort != first.cohort:
                raise InputError(
                    f"{first.path} in {first.cohort} and {copy.path} in {copy.cohort} are the same slide. "
                    "A slide may be in one cohort only: remove one, or give it `skip = true`."
                )
            copy.status, copy.reason = "not used", f"It is a copy of {first.name}."
            if copy.patient_id != first.patient_id:
                first.status = "not used"
                first.reason = f"It is the same slide as {copy.name}, which is given to another patient."
