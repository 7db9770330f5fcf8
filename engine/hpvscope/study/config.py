"""study.toml, the only configuration of a study."""

import re
import tomllib
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from hpvscope.clinical.mapping import CohortTables, check_filled_in
from hpvscope.errors import InputError
from hpvscope.files import check_format
from hpvscope.hpv.settings import HpvSettings
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.settings import Settings
from hpvscope.slides.settings import SlideSettings
from hpvscope.til.settings import TilSettings

FORMAT_VERSION = 1


class SlideFacts(Settings):
    """What the user states about a slide. It wins over the file and the table."""

    patient_id: str | None = None
    mpp: float | None = Field(default=None, gt=0)
    specimen: str | None = None
    timing: str | None = None
    skip: bool = False


class Cohort(CohortTables):
    slides: str | None = None
    slide_table: str | None = None
    slide: dict[str, SlideFacts] = Field(default_factory=dict)  # by file name or pattern
    patient_pattern: re.Pattern[str] | None = None
    all_specimens: bool = False
    embeddings: str | None = None

    @model_validator(mode="after")
    def _has_patients(self) -> Self:
        if not self.tables and not self.slides:
            raise ValueError("give the cohort `tables`, `slides` or both")
        if self.patient_pattern and self.patient_pattern.groups != 1:
            raise ValueError("patient_pattern needs one group in parentheses, around the patient id")
        return self


class Models(Settings):
    hpv: HpvSettings = HpvSettings()
    til: TilSettings = TilSettings()
    multitask: MultitaskSettings = MultitaskSettings()


class StudyConfig(Settings):
    format_version: int = FORMAT_VERSION
    name: str = ""
    description: str = ""
    simulated: bool = False
    separate_patient_ids: bool = False
    cohort: tuple[Cohort, ...] = Field(min_length=1)
    slides: SlideSettings = SlideSettings()
    models: Models = Models()

    @model_validator(mode="after")
    def _cohort_names_agree(self) -> Self:
        names = [cohort.name for cohort in self.cohort]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("two cohorts have the same name; rename one")
        for model, settings in self.models:
            if unknown := set(settings.cohorts or ()) - set(names):
                raise ValueError(f"models.{model}.cohorts names {', '.join(sorted(unknown))}; use {', '.join(names)}")
        return self


def load_config(path: Path) -> StudyConfig:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Start a study with: hpvscope init {path.parent} --table FILE")
    try:
        text = path.read_text(encoding="utf-8-sig")
        check_filled_in(path, text)
        document = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}. Correct that line: text needs quotes, and a Windows path needs / or 'single quotes'."
        ) from error
    if isinstance(version := document.get("format_version"), int):
        check_format(path, version, FORMAT_VERSION)
    try:
        return StudyConfig.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path} needs correcting:\n" + "\n".join(_problems(error))) from error


def _problems(error: ValidationError) -> list[str]:
    plain = {"extra_forbidden": "is not a known setting; check its spelling", "missing": "is missing; add it"}
    lines = []
    for problem in error.errors():
        # An emptied list only echoes the errors of its items.
        if problem["type"] == "too_short" and problem["input"]:
            continue
        place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        message = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"  {place.lstrip('.') or 'the file'}: {message}")
    return lines
