"""A whole `hpvscope run` on slides of real tissue, beside InstanSeg's network alone on the same core.

Needs Linux, the real test data, and: pip install --no-deps instanseg-torch einops
"""

import importlib.util
import os
import runpy
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hpvscope import open_study
from tests.benchmarks.measure import Row, best_of
from tests.benchmarks.slides_mosaic import write_mosaic
from tests.commands import COMMAND, hpvscope

TRAINING_PATIENTS = 24
TRAINING = """
[[cohort]]
name = "Stand-in labels"
role = "training"
tables = ["patients.csv"]
slides = "training"
columns = { patient_id = "id", hpv = { column = "hpv", positive = ["yes"], negative = ["no"] } }
"""
TIMED = """
[[cohort]]
name = "Timed"
role = "validation"
slides = '{folder}'
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    slide: dict

    @property
    def per_mm2(self):
        return self.seconds / self.slide["section_mm2"]

    def __str__(self):
        slide = self.slide
        return (
            f"{slide['section_mm2']:.0f} mm², {slide['tumor_mm2'] / slide['section_mm2']:.0%} tumor, "
            f"{slide['n_cells']:,} cells; {self.cpu_seconds:.0f} CPU-s; peak {self.peak_gb:.2f} GB"
        )


def run(scratch):
    study = _trained_study(scratch / "trained")
    slides = {}
    for tissue_mm2, mpp in ((10, 0.5), (10, 0.25), (100, 0.25)):
        (folder := scratch / f"{tissue_mm2}-{mpp}").mkdir()
        slides[tissue_mm2, mpp] = write_mosaic(folder / "timed.tif", tissue_mm2, mpp)

    with _cores(1):
        instanseg = _instanseg_seconds_per_mm2()
    timings = {}
    for (tissue_mm2, mpp), slide in slides.items():
        timing = timings[tissue_mm2, mpp] = _time_run(study, slide, cores=1)
        work = f"`run` per mm², {tissue_mm2} mm² at {mpp} µm/px, one core"
        yield Row(work, timing.per_mm2, "InstanSeg's network per mm²", instanseg, str(timing))

    small, large = timings[10, 0.25], timings[100, 0.25]
    yield Row("Ten times the tissue", large.seconds, "The small slide", small.seconds, f"peak {large.peak_gb:.2f} GB")
    if len(os.sched_getaffinity(0)) > 1:
        both = _time_run(study, slides[100, 0.25], cores=2)
        yield Row("The large slide on two cores", both.seconds, "One core", large.seconds, str(both))


def _trained_study(folder):
    """A study with an HPV model, so that the timed slide's patches are scored. Its labels mean nothing."""
    (folder / "training").mkdir(parents=True)
    rows = ["id,hpv"]
    for patient in range(TRAINING_PATIENTS):
        write_mosaic(folder / "training" / f"P{patient}.tif", 0.6, 0.5, seed=patient)
        rows.append(f"P{patient},{'yes' if patient % 2 else 'no'}")
    (folder / "patients.csv").write_text("\n".join(rows))
    (folder / "study.toml").write_text(TRAINING)
    hpvscope("run", folder, "--device", "cpu")
    return folder


def _time_run(trained, slide, cores):
    """From the start of the command to its end, with the one slide new to the study."""
    folder = shutil.copytree(trained, slide.parent.with_name(f"study-{slide.parent.name}-{cores}"))
    (folder / "study.toml").write_text(TRAINING + TIMED.format(folder=slide.parent))
    command = [*COMMAND, "run", folder, "--device", "cpu", "--workers", str(cores)]
    with _cores(cores), (folder / "log").open("w") as log:
        start = time.perf_counter()
        cpu_seconds, peak_bytes = _watch(psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT))
        seconds = time.perf_counter() - start
    study = open_study(folder)
    summary = study.table("slides", cohort="Timed").row(0, named=True)
    assert len(study.table("patch_scores", cohort="Timed")) == summary["n_patches"] > 0, (folder / "log").read_text()
    assert summary["n_tiles"] > 0
    return Timing(seconds, cpu_seconds, peak_bytes / 2**30, summary)


def _watch(command):
    """CPU time of the command and its workers, and the peak memory of the largest."""
    cpu_seconds, peak_kb = {}, 0
    while command.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):  # a process has just ended
            for process in (command, *command.children(recursive=True)):
                cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak_kb = max(peak_kb, int(status.split("VmHWM:")[1].split()[0]))
        with suppress(psutil.TimeoutExpired):
            command.wait(0.5)
    return sum(cpu_seconds.values()), peak_kb * 1024


@contextmanager
def _cores(count):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _instanseg_seconds_per_mm2():
    """At 0.5 µm/px, with no overlap between tiles, and at the faster of two tile sizes."""
    import torch

    # Importing the package would need all its dependencies; the network's file needs only torch and einops.
    package = Path(importlib.util.find_spec("instanseg").origin).parent
    unet = runpy.run_path(str(package / "utils" / "models" / "InstanSeg_UNet.py"))["InstanSeg_UNet"]
    network = unet(in_channels=3, out_channels=[[2, 2, 1]], layers=[256, 128, 64, 32]).eval()
    assert round(sum(weights.numel() for weights in network.parameters()) / 1e6, 1) == 3.8
    torch.set_num_threads(1)
    with torch.inference_mode():
        tiles = (torch.rand(1, 3, side, side) for side in (256, 512))
        return min(best_of(lambda tile=tile: network(tile)) / (tile.shape[-1] * 0.0005) ** 2 for tile in tiles)
