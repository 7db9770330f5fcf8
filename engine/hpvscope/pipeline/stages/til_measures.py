"""What the slides say about each patient's lymphocytes, before any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq

from hpvscope.pipeline.stages.base import Marker, ReadSlide, StageInputs
from hpvscope.pipeline.stages.image_models import Patient, Row, joined, marker
from hpvscope.progress import Progress
from hpvscope.til import FEATURE_NAMES, patient_vector
from hpvscope.variables import Variable

_MIN_AREA_MM2 = 0.01  # a square of 100 µm; a density in less is noise
_DENSITIES = {
    "til_density": ("TIL density", "tissue"),
    "til_density_tumor": ("TIL density in tumor", "tumor"),
    "til_density_stroma": ("TIL density in stroma", "tissue outside the tumor"),
}


@dataclass(frozen=True)
class Measured:
    slides: Sequence[ReadSlide]  # those with usable tiles
    vector: np.ndarray

    @property
    def contents(self) -> list[str]:
        return [slide.files.fingerprint for slide in self.slides]

    @property
    def simulated(self) -> bool:
        return all(slide.summary.simulated for slide in self.slides)


def used_tiles(slide: ReadSlide, columns: Sequence[str]) -> np.ndarray:
    with pq.ParquetFile(slide.files.tiles) as file:
        table = file.read([*columns, "used"], use_threads=False)
    return np.column_stack([table[name].to_numpy() for name in columns])[table["used"].to_numpy()]


def measure_patients(
    slides: Mapping[Patient, Sequence[ReadSlide]], progress: Progress
) -> tuple[dict[Patient, Measured], dict[Patient, str]]:
    """The vector of each patient's pooled tiles, and for the others the reason."""
    measured, reasons = {}, {}
    for done, (patient, own) in enumerate(slides.items(), start=1):
        if with_tiles := [slide for slide in own if slide.summary.n_tiles]:
            tiles = np.concatenate([used_tiles(slide, FEATURE_NAMES) for slide in with_tiles])
            measured[patient] = Measured(with_tiles, patient_vector(tiles))
        else:
            reasons[patient] = joined(slide.summary.no_tiles_reason for slide in own) or "No tile is usable."
        progress("Summarizing TIL features", done, len(slides))
    return measured, reasons


def density_markers(inputs: StageInputs, slides: Mapping[Patient, Sequence[ReadSlide]]) -> list[Marker]:
    rows: dict[str, dict[Patient, Row]] = {name: {} for name in _DENSITIES}
    for patient, own in slides.items():
        summaries = [slide.summary for slide in own]
        tissue = np.sum([(s.n_lymphocytes or 0, s.tissue_mm2 or 0) for s in summaries], axis=0)
        tumor = np.sum([(s.n_lymphocytes_in_tumor or 0, s.tumor_mm2 or 0) for s in summaries], axis=0)
        for name, (count, area_mm2) in zip(_DENSITIES, (tissue, tumor, tissue - tumor), strict=True):
            too_little = {"reason": f"The slides hold less than {_MIN_AREA_MM2} mm² of {_DENSITIES[name][1]}."}
            rows[name][patient] = {"value": count / area_mm2} if area_mm2 >= _MIN_AREA_MM2 else too_little
    variables = [
        Variable(name, label, "number", "marker", "per mm²", note=f"Lymphocytes per mm² of {region}.")
        for name, (label, region) in _DENSITIES.items()
    ]
    return [marker(inputs, variable, rows[variable.name]) for variable in variables]
