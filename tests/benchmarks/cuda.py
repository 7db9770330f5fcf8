"""Checks that a GPU gives the CPU's results on a slide of real tissue, then times it.

Run it with: python -m tests.benchmarks cuda
"""

import time
from dataclasses import replace

import loky
import numpy as np
import pyarrow.parquet as pq
from scipy.spatial import KDTree

from hpvscope.nets.cells import LABELS
from hpvscope.nets.devices import resolve_devices
from hpvscope.pipeline.slide_keys import SlideTask, slide_files
from hpvscope.pipeline.slide_task import prepare, process_slide
from hpvscope.slides.masks import Mask
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.tables import read_cells
from hpvscope.til.settings import TileSettings
from tests.benchmarks.measure import Row
from tests.benchmarks.slides_mosaic import write_mosaic

MPP = 0.25
HOVER_NEXT_SECONDS_PER_MM2 = 1.8
# Agreement with the CPU, which is stricter than equal accuracy against labels.
LEAST = {"cell F1": 0.97, "same label": 0.97, "tumor Dice": 0.99, "embedding cosine": 0.999}


def run(scratch, gpu=None, sizes_mm2=(10, 100)):
    gpu = gpu or resolve_devices("cuda")[0]
    small, large = (write_mosaic(scratch / f"{index}.tif", size, MPP) for index, size in enumerate(sizes_mm2))
    on_cpu = SlideTask(small, scratch / "cpu", SlideSettings(), TileSettings())
    on_gpu = replace(on_cpu, cache=scratch / "gpu")
    cpu_seconds, _ = _timed(on_cpu, "cpu")
    gpu_seconds, _ = _timed(on_gpu, gpu)

    found = agreement(slide_files(on_cpu), slide_files(on_gpu))
    note = ", ".join(f"{name} {value:.4f}" for name, value in found.items())
    yield Row(f"A small slide on {gpu}, first call", gpu_seconds, "The CPU, all cores", cpu_seconds, note)

    seconds, summary = _timed(replace(on_gpu, path=large), gpu)
    yield Row(
        f"A large slide on {gpu}, per mm²",
        seconds / summary.section_mm2,
        "HoVer-NeXt as published, nuclei only",
        HOVER_NEXT_SECONDS_PER_MM2,
        f"{summary.section_mm2:.0f} mm², {loky.cpu_count()} cores, networks already loaded",
    )
    assert all(found[name] >= least for name, least in LEAST.items()), f"{gpu} disagrees with the CPU: {note}"


def _timed(task, device):
    prepare(task.settings, device)
    start = time.perf_counter()
    summary = process_slide(task, device, threads=loky.cpu_count())
    return time.perf_counter() - start, summary


def agreement(*two_runs):
    cells, other_cells = (read_cells(files.cells, LABELS) for files in two_runs)
    xy, other_xy = (np.column_stack([each["x"], each["y"]]) * MPP for each in (cells, other_cells))
    distance_um, nearest = KDTree(other_xy).query(xy)
    matched = (distance_um <= 3) & (KDTree(xy).query(other_xy)[1][nearest] == np.arange(len(xy)))
    tumor, other_tumor = (Mask.load(files.tumor, 1).pixels > 0 for files in two_runs)
    vectors, other_vectors = (_unit_embeddings(files) for files in two_runs)
    return {
        "cell F1": 2 * matched.sum() / (len(xy) + len(other_xy)),
        "same label": (cells["label"] == other_cells["label"][nearest])[matched].mean(),
        "tumor Dice": 2 * (tumor & other_tumor).sum() / (tumor.sum() + other_tumor.sum()),
        "embedding cosine": min(vectors[at] @ other_vectors[at] for at in vectors.keys() & other_vectors.keys()),
    }


def _unit_embeddings(files):
    rows = pq.read_table(files.patches).to_pylist()
    return {(row["x_px"], row["y_px"]): np.array(row["embedding"]) / np.linalg.norm(row["embedding"]) for row in rows}
