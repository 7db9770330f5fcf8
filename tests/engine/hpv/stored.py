"""Stage inputs made of stored slide products, so that the image models are tested without running a network."""

import zlib

import numpy as np
import polars as pl

from hpvscope.pipeline.slide_keys import SlideFiles
from hpvscope.pipeline.slide_tiles import TILE, tile_table
from hpvscope.pipeline.stages.base import ReadSlide, StageInputs
from hpvscope.slides.patches import PATCH
from hpvscope.slides.summary import SlideSummary
from hpvscope.slides.tables import patch_table, write_table
from hpvscope.study.config import StudyConfig
from hpvscope.study.folder import StudyFolder
from hpvscope.til import FEATURE_NAMES
from hpvscope.variables import Catalog, Endpoint, Variable

PLANTED = "s1_n_clusters_til"


def patient(root, cohort, number, *, shift=0.0, summary=None, **clinical):
    """A table row and a slide. Two of three are positive; TIL clusters follow survival."""
    patient_id = f"{cohort}{number:03}"
    rng = np.random.default_rng(zlib.crc32(patient_id.encode()))
    positive, protection = number % 3 > 0, rng.normal()
    patches, tiles = np.zeros(12, PATCH), np.zeros(4, TILE)
    patches["x_px"], patches["size_px"] = np.arange(12) * 512, 512
    tiles["x_px"], tiles["size_px"], tiles["used"] = np.arange(4) * 1024, 1024, [True, True, False, True]
    embeddings = rng.normal(size=(12, 24)) + 0.5 * rng.normal(size=24) + shift
    embeddings[:, :6] += positive
    features = np.zeros((4, len(FEATURE_NAMES)))
    features[:, :8] = rng.normal(size=(4, 8))
    features[:, FEATURE_NAMES.index(PLANTED)] += 5 * protection + 100 * shift
    features[2] = np.nan
    files = SlideFiles(*(root / "products" / patient_id / name for name in SlideFiles.__dataclass_fields__))
    write_table(files.patches, patch_table(patches, embeddings.astype(np.float32)))
    write_table(files.tiles, tile_table(tiles, features))
    counts = {"n_patches": 12, "n_tiles": 3, "n_lymphocytes": 500, "n_lymphocytes_in_tumor": 300}
    measured = {"status": "scored", "simulated": False, "mpp": 0.5, "tissue_mm2": 2.0, "tumor_mm2": 1.5, **counts}
    about = SlideSummary.model_construct(**measured | (summary or {}))
    death = rng.exponential(40 * np.exp(2 * protection))
    row = {"cohort": cohort, "patient_id": patient_id, "site": "oropharynx", "hpv_dna": None}
    row |= {"p16": "positive" if positive else "negative", "os_months": min(death, 80.0), "os_event": death < 80}
    return row | clinical, ReadSlide(
        cohort, patient_id, f"slide-{patient_id}", root / f"{patient_id}.svs", files, about
    )


def stage_inputs(root, people, *, hpv=None, til=None, cohort=None, **config):
    """Cohort A trains, and any other validates."""
    rows = pl.DataFrame([row for row, _ in people], infer_schema_length=None, schema_overrides={"hpv_dna": pl.String})
    names = sorted(set(rows["cohort"]))
    cohorts = [
        {"name": name, "role": "training" if name == "A" else "validation", "slides": "slides", **(cohort or {})}
        for name in names
    ]
    models = {
        "hpv": {"folds": 3, "inner_folds": 3, **(hpv or {})},
        "til": {"folds": 3, "inner_folds": 3, **(til or {})},
    }
    return StageInputs(
        StudyConfig.model_validate({"cohort": cohorts, "models": models, **config}),
        StudyFolder(root),
        rows.sort("cohort", "patient_id"),
        Catalog(Variable(name, name, "text") for name in rows.columns),
        [Endpoint(name, "os", "Overall survival", "diagnosis", "death") for name in names],
        [slide for _, slide in people if slide],
    )


def values(result, name):
    """A marker's rows by patient id."""
    (marker,) = (marker for marker in result.markers if marker.variable.name == name)
    return {row["patient_id"]: row for row in marker.values.iter_rows(named=True)}
