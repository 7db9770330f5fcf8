"""Writing the simulated study: tables, slides and study.toml. Scores come only from running it."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import loky
import numpy as np
import polars as pl
import tomlkit

from hpvscope.demo import painting, patients, registry
from hpvscope.demo.tissue import MPP
from hpvscope.errors import InputError
from hpvscope.files import atomic_path, write_text
from hpvscope.progress import Progress, no_progress
from hpvscope.slides.formats import SIMULATED_MARK
from hpvscope.slides.writer import write_pyramid
from hpvscope.study.config import FORMAT_VERSION
from hpvscope.study.folder import StudyFolder

REGISTRY_PATIENTS = 5000
_OUTCOMES = ("follow_up_months", "vital_status", "recurrence", "recurrence_months")
_DEATH = {"column": "vital_status", "yes": ["dead"], "no": ["alive"]}
_RECURRENCE = {"column": "recurrence", "yes": ["yes"], "no": ["no"], "time": "recurrence_months"}


@dataclass(frozen=True)
class _Hospital:
    name: str
    role: str
    patients: int
    staining: tuple[float, float]
    new_patients: int = 0  # the last ones: a slide and no outcome yet
    flaws: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()  # of the first slides


_HOSPITALS = (
    _Hospital("Hospital A", "training", 80, (1.0, 1.0)),
    _Hospital("Hospital B", "validation", 42, (1.05, 0.96), flaws=(painting.with_pen_mark, painting.out_of_focus)),
    _Hospital("Hospital C", "validation", 43, (0.96, 1.05), new_patients=3),
)


@dataclass(frozen=True)
class _Slide:
    path: Path
    histology: patients.Histology
    staining: tuple[float, float]
    flaw: Callable[[np.ndarray], np.ndarray] | None
    seed: Sequence[int]

    def write(self) -> None:
        rgb = painting.paint_slide(self.histology, self.staining, np.random.default_rng(self.seed))
        write_pyramid(self.path, self.flaw(rgb) if self.flaw else rgb, MPP, SIMULATED_MARK)


def simulate_study(folder: StudyFolder, seed: int = 0, progress: Progress = no_progress) -> None:
    """Write the study, or finish one that was interrupted. A finished one, perhaps edited since, is left alone."""
    _claim(folder.root, seed)
    if folder.config.exists():
        return
    cohorts, slides = [], []
    for number, hospital in enumerate(_HOSPITALS):
        letter = hospital.name[-1]
        rng = np.random.default_rng([seed, number])
        table, histologies = patients.simulate_patients(f"SIM-{letter}", hospital.patients, rng)
        is_followed = pl.int_range(pl.len()) < hospital.patients - hospital.new_patients
        table = table.with_columns(pl.when(is_followed).then(pl.col(name)).alias(name) for name in _OUTCOMES)
        slide_folder, flaws = f"slides/{letter}", dict(enumerate(hospital.flaws))
        for row, (patient_id, histology) in enumerate(zip(table["patient_id"], histologies, strict=True)):
            path = folder.root / slide_folder / f"{patient_id}.tif"
            slides.append(_Slide(path, histology, hospital.staining, flaws.get(row), [seed, number, row + 1]))
        cohorts.append(_cohort(folder, hospital.name, hospital.role, table) | {"slides": slide_folder})
    cohorts.append(_cohort(folder, "Registry", "training", _registry_table(seed)))
    missing = [slide for slide in slides if not slide.path.exists()]
    with ThreadPoolExecutor(loky.cpu_count()) as threads:
        for done, _ in enumerate(threads.map(_Slide.write, missing), start=1):
            progress("Drawing simulated slides", done, len(missing))
    config = {
        "format_version": FORMAT_VERSION,
        "name": "Simulated demo",
        "description": f"{patients.PLANTED_EFFECTS} {registry.PLANTED_EFFECTS}",
        "simulated": True,
        "cohort": cohorts,
        "slides": {"patch_um": 170},  # smaller than usual, as the slides are
    }
    write_text(folder.config, "# Simulated patients and slides: no evidence of accuracy.\n" + tomlkit.dumps(config))


def _registry_table(seed: int) -> pl.DataFrame:
    table = registry.simulate_registry(REGISTRY_PATIENTS, seed).rename({"os_months": "follow_up_months"})
    smoked = np.ceil(np.random.default_rng([seed, len(_HOSPITALS)]).gamma(2, 12, table.height))
    return table.with_columns(pack_years=(pl.col("smoking") != "never") * pl.Series(smoked, dtype=pl.Int64))


def _claim(root: Path, seed: int) -> None:
    stamp = root / "simulation.json"
    if stamp.is_file():
        if (earlier := json.loads(stamp.read_bytes())["seed"]) != seed:
            raise InputError(f"{root} holds the demo of seed {earlier}. Name another folder, or use --seed {earlier}.")
    elif root.exists() and (root.is_file() or any(root.glob("[!.]*"))):
        raise InputError(f"{root} holds other files. Name a new or empty folder for the demo.")
    else:
        write_text(stamp, json.dumps({"format_version": 1, "seed": seed}))


def _cohort(folder: StudyFolder, name: str, role: str, table: pl.DataFrame) -> dict[str, object]:
    file = f"tables/simulated-{name.lower().replace(' ', '-')}.csv"
    with atomic_path(folder.root / file) as partial:
        table.write_csv(partial)
    follow_up = {"time": "follow_up_months", "unit": "months"}
    endpoints: dict[str, object] = {"os": follow_up | {"event": _DEATH}}
    if "recurrence" in table.columns:
        endpoints["dfs"] = follow_up | {"first_of": [_RECURRENCE, _DEATH]}
    columns = {column: column for column in table.columns if column not in _OUTCOMES} | {"edition": 7}
    return {"name": name, "role": role, "tables": [file], "columns": columns, "endpoints": endpoints}
