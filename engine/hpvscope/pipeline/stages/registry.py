"""The stages of a run, in order, and what each depends on."""

import importlib
from dataclasses import dataclass

from hpvscope.errors import NotEstimable
from hpvscope.pipeline.digests import digest
from hpvscope.pipeline.plan import Plan
from hpvscope.pipeline.stage_cache import CachedStage
from hpvscope.pipeline.stages.base import ModelRecord, StageInputs, StageResult


@dataclass(frozen=True)
class Stage:
    name: str  # of its module in this package
    model: str  # its section under [models]
    products: tuple[str, ...] = ()  # the per-slide files that it reads
    late: bool = False  # slow, so the other results are published before it

    def cache(self, plan: Plan, inputs: StageInputs) -> CachedStage:
        slides: list[object] = []
        if self.products:
            slides = [
                [
                    s.slide_id,
                    s.patient_id,
                    s.summary.status,
                    [getattr(s.files, name).parts[-2:] for name in self.products],
                ]
                for s in inputs.slides
            ]
            slides += sorted(inputs.slide_reasons.items())
        only_in_slides = [(e.cohort, e.patient_id) for e in plan.slides if not _has_tables(plan, e.cohort)]
        key = digest(plan.keys["tables"], plan.keys[self.model], slides, only_in_slides)
        return CachedStage(plan.folder.cache / "stages" / self.name / key)

    def is_slow(self, inputs: StageInputs) -> bool:
        return self.late and bool(inputs.endpoints) and inputs.config.models.multitask.study

    def check(self, inputs: StageInputs) -> None:
        """Refuse a mistyped `where` or an imported model that does not fit now, not after hours of slides."""
        settings = getattr(inputs.config.models, self.model)
        inputs.population(settings)
        if settings.enabled and getattr(settings, "model", None):
            importlib.import_module(f"{__package__}.{self.name}").check(inputs)

    def run(self, inputs: StageInputs) -> StageResult:
        try:
            self._check_ingredients(inputs)
            result: StageResult = importlib.import_module(f"{__package__}.{self.name}").run(inputs)
        except NotEstimable as why:
            return StageResult(models=[ModelRecord(self.name, "not fitted", str(why))])
        return result

    def _check_ingredients(self, inputs: StageInputs) -> None:
        if not getattr(inputs.config.models, self.model).enabled:
            raise NotEstimable(f"It is switched off under [models.{self.model}] in study.toml.")
        cohorts = inputs.config.cohort
        has_images = any(cohort.slides or (cohort.embeddings and "patches" in self.products) for cohort in cohorts)
        if self.products and not has_images:
            raise NotEstimable("The study has no slides. Name their folder as `slides` in study.toml.")


def _has_tables(plan: Plan, name: str) -> bool:
    return any(cohort.tables for cohort in plan.config.cohort if cohort.name == name)


STAGES = (
    Stage("hpv", "hpv", products=("patches",)),
    Stage("til", "til", products=("cells", "tumor", "tiles")),
    Stage("multitask", "multitask"),
    Stage("multitask_study", "multitask", late=True),
)
