"""What a stage gets and gives. A stage is a module with `def run(inputs: StageInputs) -> StageResult`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from hpvscope.conditions import Condition
from hpvscope.errors import InputError
from hpvscope.model_files import ModelParts, load_model, save_model
from hpvscope.pipeline.digests import digest
from hpvscope.progress import Progress, no_progress
from hpvscope.settings import ModelSettings
from hpvscope.store.schema import ModelRecord
from hpvscope.study.config import StudyConfig
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import Catalog, Endpoint, Variable

if TYPE_CHECKING:
    from hpvscope.pipeline.slide_keys import SlideFiles
    from hpvscope.slides.summary import SlideSummary

__all__ = ["Marker", "ModelRecord", "Population", "ReadSlide", "StageInputs", "StageResult"]


@dataclass(frozen=True)
class ReadSlide:
    """A patient's slide that was read to the end. Its summary says whether it is scorable."""

    cohort: str
    patient_id: str
    slide_id: str
    path: Path
    files: "SlideFiles"
    summary: "SlideSummary"


@dataclass(frozen=True)
class Population:
    """Whom a model is for. Both masks follow the rows of `StageInputs.patients`."""

    member: pl.Series  # passes the model's tests, in any cohort
    training: pl.Series  # a member in a cohort that the model is fitted on
    cohorts: tuple[str, ...]
    description: str


@dataclass(frozen=True)
class StageInputs:
    config: StudyConfig
    folder: StudyFolder
    patients: pl.DataFrame  # sorted by cohort and patient_id
    variables: Catalog
    endpoints: Sequence[Endpoint]
    slides: Sequence[ReadSlide] = ()
    slide_reasons: dict[tuple[str, str], str] = field(default_factory=dict)  # for patients whose slides all failed
    device: str = "cpu"  # as asked for: "auto", "cpu" or "cuda"
    workers: int = 1
    progress: Progress = no_progress

    def training_cohorts(self, settings: ModelSettings) -> tuple[str, ...]:
        if settings.cohorts is not None:
            return settings.cohorts
        return tuple(cohort.name for cohort in self.config.cohort if cohort.role == "training")

    def population(self, settings: ModelSettings, default: pl.Expr | None = None, about: str = "") -> Population:
        """The population set by `where` in study.toml, else the model's `default`, which `about` describes."""
        member = pl.col("cohort").is_not_null()
        if settings.where is not None:
            try:
                conditions = [Condition.parse(test) for test in settings.where]
                tests = [condition.expression(self.variables, self.patients.schema) for condition in conditions]
            except InputError as error:
                raise InputError(f"{self.folder.config}, `where` under [models]: {error}") from error
            member = pl.all_horizontal(member, *tests)
            about = ", ".join(condition.describe(self.variables) for condition in conditions)
        elif default is not None:
            member &= default.fill_null(False)
        cohorts = self.training_cohorts(settings)
        masks = self.patients.select(member=member, training=member & pl.col("cohort").is_in(cohorts))
        return Population(masks["member"], masks["training"], cohorts, about or "all patients")

    def fit_once(self, name: str, depends_on: Iterable[object], fit: Callable[[], ModelParts]) -> ModelParts:
        """Reuse the last fit under this name if it saw the same arrays and settings, as after adding a patient."""
        path = self.folder.cache / "fits" / f"{name}.{digest(*depends_on)}.safetensors"
        if not path.exists():
            save_model(path, name, *fit())
            for older in set(path.parent.glob(f"{name}.*")) - {path}:
                older.unlink()
        return load_model(path, name)


@dataclass(frozen=True)
class Marker:
    """`values` has cohort, patient_id and value, and any of basis, tier, reason (why no value or tier) and flag."""

    variable: Variable
    values: pl.DataFrame


@dataclass
class StageResult:
    markers: list[Marker] = field(default_factory=list)
    models: list[ModelRecord] = field(default_factory=list)
    # A large table may come in pieces from a generator, which bounds the memory.
    tables: dict[str, pl.DataFrame | Iterable[pl.DataFrame]] = field(default_factory=dict)
    # By name: (kind, parts). Published as models/<name>.safetensors.
    model_files: dict[str, tuple[str, ModelParts]] = field(default_factory=dict)
