"""Choosing the HPV model's training patients and patches, and fitting it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hpvscope.cross_fitting import Roster
from hpvscope.errors import InputError, NotEstimable
from hpvscope.hpv.head import Patches, assign_folds, fit_heads
from hpvscope.hpv.labels import training_labels
from hpvscope.hpv.model import KIND, HpvModel
from hpvscope.hpv.novelty import Reference
from hpvscope.model_files import ModelParts
from hpvscope.pipeline.stages import image_models as shared
from hpvscope.pipeline.stages.base import Population, StageInputs
from hpvscope.pipeline.stages.hpv_bags import Bag, Bags
from hpvscope.pipeline.stages.hpv_embedding_files import usable_rows
from hpvscope.pipeline.stages.image_models import Patient
from hpvscope.variables import KEYS

SAMPLE_VALUES = 50_000_000  # 200 MB of embeddings, however many patients there are
_FEW_PATIENTS = 20


def fit_model(inputs: StageInputs, bags: Bags, population: Population) -> tuple[HpvModel, list[Patient]]:
    """The model, as yet without cut-offs, and its training patients."""
    settings = inputs.config.models.hpv
    labels, sources = _labels(inputs, bags, population)
    patients, simulated = shared.of_one_kind({p: all(b.simulated for b in bags.by_patient[p]) for p in labels})
    positive = np.array([labels[patient] for patient in patients], bool)
    folds = assign_folds(positive, settings.folds, settings.seed)
    own = [bags.by_patient[patient] for patient in patients]
    measurement = _common_measurement(patients, own)
    if settings.finetune and own[0][0].is_imported:
        raise InputError(
            f"{inputs.folder.config}: fine-tuning needs slides, and the training cohorts name embeddings. "
            "Remove `finetune` under [models.hpv], or `embeddings`."
        )

    def fit() -> ModelParts:
        patches = _sample(inputs, own, positive)
        heads = fit_heads(patches, folds, settings.inner_folds, settings.seed, inputs.progress)
        model = HpvModel({"patches": len(patches.embeddings)}, heads, Reference.fit(patches, folds))
        if settings.finetune:
            from hpvscope.pipeline.stages.hpv_finetuning import finetune_folds

            model = finetune_folds(inputs, model, own, positive, folds)
        return model.parts()

    versions = [[(bag.content, bag.version) for bag in patient_bags] for patient_bags in own]
    model = HpvModel.from_parts(inputs.fit_once(KIND, [versions, positive, settings], fit))
    roster = Roster.of((p[1] for p in patients), ([bag.content for bag in patient_bags] for patient_bags in own), folds)
    description = model.description | shared.provenance(inputs, settings, population, simulated)
    description |= {
        "measurement": measurement,
        "cohorts": sorted({cohort for cohort, _ in patients}),
        "n": len(patients),
        "positives": int(positive.sum()),
        "labels": sources,
        "folds": int(folds.max()) + 1,
        "penalties": model.heads.penalties.tolist(),
        "finetune": settings.finetune and settings.finetune.model_dump(),
        "notes": _notes(positive, sources),
        "roster": roster.entries,
    }
    return replace(model, description=description), patients


def _labels(inputs: StageInputs, bags: Bags, population: Population) -> tuple[dict[Patient, bool], dict[str, int]]:
    if not population.cohorts:
        raise NotEstimable("The study has no training cohort.")
    members = inputs.patients.filter(population.training)
    rows = pl.concat([members.select(KEYS), training_labels(members)], how="horizontal")
    with_patches = [row for row in rows.iter_rows() if row[:2] in bags.by_patient]
    if not with_patches:
        raise NotEstimable(
            f"No training patient with tumor patches is in the model's population ({population.description})."
        )
    labels = {
        (cohort, patient_id): positive for cohort, patient_id, positive, _ in with_patches if positive is not None
    }
    if not labels:
        raise NotEstimable("No training patient with tumor patches has a concordant p16 or HPV result.")
    return labels, dict(Counter(source for *_, source in with_patches).most_common())


def _common_measurement(patients: Sequence[Patient], bags: Sequence[Sequence[Bag]]) -> dict[str, object]:
    common: dict[str, object] = {}
    for (cohort, patient_id), own in zip(patients, bags, strict=True):
        for bag in own:
            if different := shared.differences(common, bag.measurement):
                raise InputError(
                    f"The embeddings of training patient {patient_id} in {cohort} differ from those before: "
                    f"{different}. Extract all training patients' embeddings in one way."
                )
            common |= bag.measurement
    return common


def spread_over(count: int, wanted: int, bags: Sequence[Bag], seed: int) -> np.ndarray:
    """Which of a patient's patches to train on. The draw depends on their own slides alone."""
    rng = np.random.default_rng([abs(seed), *"".join(bag.content for bag in bags).encode()])
    return np.sort(rng.permutation(count)[:wanted])


def _sample(inputs: StageInputs, bags: Sequence[Sequence[Bag]], positive: np.ndarray) -> Patches:
    settings, length = inputs.config.models.hpv, bags[0][0].read().shape[1]
    wanted = max(1, min(settings.patches_per_patient, SAMPLE_VALUES // length // len(bags)))
    sample, counts = np.empty((wanted * len(bags), length), np.float32), np.zeros(len(bags), int)
    filled = 0
    for row, own in enumerate(bags):
        embeddings = np.concatenate([bag.read() for bag in own]) if len(own) > 1 else own[0].read()
        usable = np.flatnonzero(usable_rows(embeddings))
        drawn = usable[spread_over(len(usable), wanted, own, settings.seed)]
        sample[filled : filled + len(drawn)], counts[row] = embeddings[drawn], len(drawn)
        filled += len(drawn)
        inputs.progress("Sampling training patches", row + 1, len(bags))
    return Patches(sample[:filled], counts, positive)


def _notes(positive: np.ndarray, sources: dict[str, int]) -> list[str]:
    notes = ["HPV-ps training labels: " + "; ".join(f"{source}: {n}" for source, n in sources.items()) + "."]
    if np.bincount(positive).min() < _FEW_PATIENTS:
        notes.append(
            f"HPV-ps is fitted on only {positive.sum()} positive and {(~positive).sum()} negative patients, "
            "so its scores and cut-offs are unstable."
        )
    return notes
