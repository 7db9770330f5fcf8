"""Gathering what a run made into results.duckdb and models/."""

import json
import platform
import shutil
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib import metadata

import polars as pl

from hpvscope import __version__
from hpvscope.files import atomic_path
from hpvscope.pipeline.plan import Plan
from hpvscope.pipeline.stage_cache import CachedStage
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.store.schema import FORMAT_VERSION
from hpvscope.store.write import Source, write_results
from hpvscope.variables import Variable

_LIBRARIES = ("numpy", "scipy", "polars", "duckdb", "scikit-learn", "scikit-survival", "firthmodels", "torch", "timm")
_SLIDE_LIBRARIES = ("onnxruntime", "tiffslide", "openslide-python", "shapely")


@dataclass(frozen=True)
class RunRecord:
    started: datetime
    device: str
    earlier_runs: pl.DataFrame


def publish(
    plan: Plan,
    inputs: StageInputs,
    notices: pl.DataFrame,
    stages: Sequence[CachedStage],
    run: RunRecord,
    *,
    complete: bool,
) -> None:
    config, build_id = plan.config, uuid.uuid4().hex
    markers = [variable for stage in stages for variable in stage.variables()]
    variables = [*inputs.variables.values(), *markers, *(detail for marker in markers for detail in _details(marker))]
    meta = {
        "format_version": FORMAT_VERSION,
        "build_id": build_id,
        "name": config.name or plan.folder.root.name,
        "description": config.description,
        "simulated": config.simulated or any(slide.summary.simulated for slide in inputs.slides),
        "inputs": json.dumps(plan.keys),
        "complete": complete,
    }
    models = [asdict(m) | {"details": json.dumps(m.details)} for stage in stages for m in stage.models()]
    frames = {
        "meta": _frame([meta]),
        "cohorts": _frame([{"cohort": cohort.name, "role": cohort.role} for cohort in config.cohort]),
        "patients": inputs.patients,
        "variables": _frame([asdict(variable) for variable in variables]),
        "endpoints": _frame([asdict(endpoint) for endpoint in inputs.endpoints]),
        "notices": notices,
        "slides": _frame(_slide_rows(plan, inputs)),
        "models": _frame(models),
    }
    tables: dict[str, list[Source]] = defaultdict(list, {name: [frame] for name, frame in frames.items()})
    tables["runs"] = [run.earlier_runs, _frame([_run_row(plan, run, build_id)])]
    for stage in stages:
        for name, parts in stage.tables().items():
            tables[name].extend(parts)
    write_results(plan.folder.results, tables, [marker.name for marker in markers])


def _frame(rows: list[dict[str, object]]) -> pl.DataFrame:
    listed = [{name: list(v) if isinstance(v, tuple) else v for name, v in row.items()} for row in rows]
    return pl.DataFrame(listed, infer_schema_length=None)


def _details(marker: Variable) -> list[Variable]:
    """A marker's tier and basis, as variables to filter and group by."""
    levels = {"tier": marker.tiers, "basis": ("external", "out_of_fold") if marker.modeled else ()}
    return [
        Variable(f"{marker.name}_{detail}", f"{marker.label}, {detail}", "category", "marker", levels=values)
        for detail, values in levels.items()
        if values
    ]


def _slide_rows(plan: Plan, inputs: StageInputs) -> list[dict[str, object]]:
    summaries = {slide.slide_id: slide.summary.model_dump(mode="json") for slide in inputs.slides}
    return [
        summaries.get(entry.slide_id, {})
        | {
            "cohort": entry.cohort,
            "patient_id": entry.patient_id,
            "slide_id": entry.slide_id,
            "name": entry.name,
            "path": entry.path,
            "status": entry.status,
            "reason": entry.reason,
            "specimen": entry.facts.specimen or "unknown",
            "timing": entry.facts.timing or "unknown",
            "outline": entry.outline,
            "products": json.dumps(plan.product_paths(entry.slide_id)) if entry.slide_id in summaries else None,
        }
        for entry in plan.slides
    ]


def _run_row(plan: Plan, run: RunRecord, build_id: str) -> dict[str, object]:
    libraries = _LIBRARIES + (_SLIDE_LIBRARIES if plan.slides else ())
    versions = {"hpvscope": __version__, "python": platform.python_version()}
    return {
        "run_id": build_id,
        "started": run.started.replace(tzinfo=None),
        "seconds": (datetime.now(UTC) - run.started).total_seconds(),
        "device": run.device,
        "versions": json.dumps(versions | {name: metadata.version(name) for name in libraries}),
        "settings": plan.config.model_dump_json(),
        "files": json.dumps(plan.table_digests),
    }


def publish_models(plan: Plan, stages: Sequence[CachedStage]) -> None:
    sources = {file.name: file for stage in stages for file in stage.model_files()}
    for name in (f"{model}.safetensors" for model, _ in plan.config.models):
        target = plan.folder.models / name
        if name in sources:
            with atomic_path(target) as partial:
                shutil.copyfile(sources[name], partial)
        elif target.exists():
            # No longer this study's model, so another study must not import it as such.
            target.replace(target.with_name(f"{name}.old"))
