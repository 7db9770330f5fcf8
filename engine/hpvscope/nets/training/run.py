"""`hpvscope train cells|tumor`: from a labeled folder to a model, its card and its held-out accuracy."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout

from hpvscope.errors import HpvscopeError, InputError
from hpvscope.files import write_text
from hpvscope.model_files import save_model
from hpvscope.nets.architecture import NETWORKS
from hpvscope.nets.quantization import measure_ranges
from hpvscope.nets.training.augment import random_crop, random_look
from hpvscope.nets.training.card import ScoreRow, TrainingResult, model_card, score_rows
from hpvscope.nets.training.cell_loss import CellLoss
from hpvscope.nets.training.evaluation import by_source, choose_thresholds, score_model
from hpvscope.nets.training.folder import list_entries, read_samples
from hpvscope.nets.training.loop import Schedule, Trainer
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, Sample
from hpvscope.nets.training.tumor_loss import TumorLoss
from hpvscope.nets.weights import MPP, Weights
from hpvscope.progress import Progress, no_progress

_FROM_SCRATCH = {"steps": 20_000, "learning_rate": 6e-3}
_FINE_TUNING = {"steps": 1_000, "learning_rate": 4e-4}
_THRESHOLDS = ("min_logit", "class_bias")


@dataclass(frozen=True)
class TrainingJob:
    kind: str
    folder: Path
    out: Path
    mpp: float | None = None
    classes: Mapping[str, str] = field(default_factory=dict)  # lower-case class name to label
    start: Path | None = None  # None: the shipped model
    from_scratch: bool = False
    steps: int | None = None
    learning_rate: float | None = None
    seed: int = 0
    skip_test: bool = False
    device: str = "cpu"

    @property
    def model(self) -> Path:
        return self.out / f"{self.kind}.safetensors"

    def schedule(self) -> Schedule:
        usual = _FROM_SCRATCH if self.from_scratch else _FINE_TUNING
        return Schedule(self.steps or int(usual["steps"]), self.learning_rate or usual["learning_rate"], self.seed)


def train(job: TrainingJob, progress: Progress = no_progress) -> TrainingResult:
    """Run the job, or go on from where the same job stopped."""
    entries, notes = list_entries(job.folder, job.kind, job.seed)
    entries = [entry for entry in entries if not (job.skip_test and entry.split == "test")]
    samples = read_samples(entries, job.kind, job.mpp, job.classes, progress)
    _check_teaches(job, [sample for sample in samples if sample.split == "train"])
    try:
        job.out.mkdir(parents=True, exist_ok=True)
        with FileLock(job.out / f".{job.kind}.lock", blocking=False):
            description = _fit(job, samples, progress)
    except Timeout as error:
        raise InputError(f"Another training is writing to {job.out}. Wait for it, or choose another --out.") from error
    except OSError as error:
        raise InputError(f"{job.out} cannot be written ({error.strerror}). Choose another --out.") from error
    if any(sample.split == "validation" for sample in samples):
        notes.append("The thresholds were chosen on the validation patients, so their figures are a little high.")
    if job.start:
        notes.append("The figures hold only if the starting model was not trained on the held-out patients.")
    result = TrainingResult(job.model, description, _score(job, samples, progress), notes)
    write_text(job.model.with_suffix(".md"), model_card(result))
    return result


def _check_teaches(job: TrainingJob, training: Sequence[Sample]) -> None:
    if job.kind == "cells":
        wanted = {"nuclei": any(len(sample.nuclei) for sample in training)}
    else:
        values = {"tumor": TUMOR, "tissue other than tumor": NOT_TUMOR}
        wanted = {name: any(np.any(s.mask == value) for s in training) for name, value in values.items()}
    for name, present in wanted.items():
        if not present:
            raise InputError(f"The training patients in {job.folder} have no labeled {name}. Label some.")


def _fit(job: TrainingJob, samples: Sequence[Sample], progress: Progress) -> dict[str, Any]:
    training = [sample for sample in samples if sample.split == "train"]
    validation = [sample for sample in samples if sample.split == "validation"]
    schedule = job.schedule()
    start = None if job.from_scratch else Weights.read(job.kind, job.start)
    checkpoint = job.out / f"{job.kind}.checkpoint"
    if job.model.exists() and not checkpoint.exists():
        raise InputError(f"{job.model} exists and would be overwritten. Choose another --out.")

    torch.manual_seed(job.seed)
    network = start.in_torch() if start else NETWORKS[job.kind]()
    trainer = Trainer(network, job.device, fine_tuning=start is not None)
    loss = (CellLoss if job.kind == "cells" else TumorLoss)(training, MPP[job.kind])
    trainer.run(loss, schedule, checkpoint, _job_key(training, schedule, start), progress)

    state = {name: value.cpu().numpy() for name, value in trainer.average.state_dict().items()}
    if not all(np.isfinite(array).all() for array in state.values()):
        raise HpvscopeError("Training diverged. Lower --learning-rate, and choose another --out.")
    if start and not validation:
        thresholds = {name: value for name, value in start.description.items() if name in _THRESHOLDS}
    else:
        thresholds = choose_thresholds(job.kind, trainer.average, (validation or training)[:200], job.device)
    recipe = vars(schedule) | {
        "start": "random weights"
        if start is None
        else f"{job.start.name if job.start else 'shipped model'} ({start.digest})",
        "images": len({sample.name for sample in training}),
        "patients": len({sample.patient for sample in training}),
    }
    description = {"widths": network.widths, "mpp": MPP[job.kind], "recipe": recipe} | thresholds
    description["ranges"] = measure_ranges(trainer.average.cpu(), _varied_crops(training))
    # Half precision halves the file. Only the kernels are large.
    arrays = {name: array.astype(np.float16) if array.ndim == 4 else array for name, array in state.items()}
    save_model(job.model, job.kind, description, arrays)
    return description


def _varied_crops(training: Sequence[Sample]) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(training), min(64, 4 * len(training)))
    return [random_look(random_crop(training[index], 160, 0.2, rng)[0], 0.7, rng) for index in drawn]


def _job_key(training: Sequence[Sample], schedule: Schedule, start: Weights | None) -> str:
    digest = hashlib.sha256(repr((schedule, start and start.digest, [s.weight for s in training])).encode())
    for sample in training:
        for array in (sample.rgb, sample.nuclei, sample.mask):
            digest.update(array.tobytes())
    return digest.hexdigest()


def _score(job: TrainingJob, samples: Sequence[Sample], progress: Progress) -> list[ScoreRow]:
    rows = []
    for done, split in enumerate(("validation", "test"), 1):
        if held_out := [sample for sample in samples if sample.split == split]:
            trained, shipped = (
                score_model(job.kind, path, held_out, job.device, torch.get_num_threads()) for path in (job.model, None)
            )
            patients = {source: len({s.patient for s in group}) for source, group in by_source(held_out).items()}
            rows += score_rows(split, patients, trained, shipped)
        progress("Scoring held-out patients", done, 2)
    return rows
