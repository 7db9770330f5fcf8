"""The HPV model fine-tuned end to end: one network for each fold, trained on and scoring the slides' pixels."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from hpvscope.hpv.head import Heads, Patches, level_shifts, score_midpoint
from hpvscope.hpv.model import HpvModel
from hpvscope.hpv.settings import FinetuneSettings
from hpvscope.model_files import ModelParts
from hpvscope.nets.devices import resolve_devices
from hpvscope.nets.encoder import PatchEncoder
from hpvscope.nets.finetune import encoder_weights, finetune, load_encoder
from hpvscope.pipeline.digests import digest
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.pipeline.stages.hpv_bags import Bag, study_encoder
from hpvscope.pipeline.stages.hpv_training import spread_over
from hpvscope.slides.patches import PatchReader
from hpvscope.slides.reader import open_slide

_BATCH = 16


def finetune_folds(
    inputs: StageInputs, frozen: HpvModel, bags: Sequence[Sequence[Bag]], positive: np.ndarray, folds: np.ndarray
) -> HpvModel:
    """Each fold's network starts from that fold's frozen head, and never sees the fold's patients."""
    torch.set_num_threads(inputs.workers)
    input_px = load_encoder(study_encoder(inputs)).input_px
    with tempfile.TemporaryFile(dir=inputs.folder.cache) as file:
        counts = []
        for own in bags:
            drawn = _draw(inputs, own, input_px)
            file.write(drawn.tobytes())
            counts.append(len(drawn))
            inputs.progress("Cutting training patches", len(counts), len(bags))
        file.flush()
        patches = Patches(
            np.memmap(file, np.uint8, "r", shape=(sum(counts), input_px, input_px, 3)), np.array(counts), positive
        )
        fits = [_finetune_fold(inputs, frozen, patches, folds, fold, bags) for fold in range(folds.max() + 1)]
    about = [description for description, _ in fits]
    intercepts = np.array([a["intercept"] for a in about]) + level_shifts([a["midpoint"] for a in about])
    heads = Heads(np.array([arrays.pop("head") for _, arrays in fits]), intercepts, frozen.heads.penalties)
    return replace(frozen, heads=heads, encoders=[arrays for _, arrays in fits])


def _settings(inputs: StageInputs) -> FinetuneSettings:
    return inputs.config.models.hpv.finetune or FinetuneSettings()


def _finetune_fold(
    inputs: StageInputs, frozen: HpvModel, patches: Patches, folds: np.ndarray, fold: int, bags: Sequence[Sequence[Bag]]
) -> ModelParts:
    """Stored as soon as it is trained, so that a stopped run resumes at the next fold."""
    settings, device = inputs.config.models.hpv, resolve_devices(inputs.device)[0]
    images, training = patches.embeddings, folds != fold

    def fit() -> ModelParts:
        network = load_encoder(study_encoder(inputs))
        weights, intercept = finetune(
            network,
            frozen.heads.head(fold),
            images,
            patches.positive.repeat(patches.counts),
            patches.weights(training),
            _settings(inputs),
            device,
            abs(settings.seed) + fold,
            lambda share: inputs.progress("Fine-tuning HPV-ps", fold + share, folds.max() + 1),
        )
        encoder = PatchEncoder.with_torch(network, device)
        logits = [encoder.embed(images[i : i + _BATCH]) @ weights + intercept for i in range(0, len(images), _BATCH)]
        midpoint = score_midpoint(patches.by_patient(np.concatenate(logits)), patches.positive, training)
        return {"intercept": intercept, "midpoint": midpoint}, encoder_weights(network) | {"head": weights}

    versions = [[(bag.content, bag.version) for bag in own] for own in bags]
    return inputs.fit_once(f"hpv-network{fold}", [versions, patches.positive, settings], fit)


def _places(bag: Bag) -> np.ndarray:
    assert bag.slide is not None  # only slides give pixels
    places = bag.places(bag.slide.summary.n_patches or 0)
    assert places is not None
    return places


def _draw(inputs: StageInputs, bags: Sequence[Bag], input_px: int) -> np.ndarray:
    places = [_places(bag) for bag in bags]
    owner = np.repeat(np.arange(len(bags)), [len(own) for own in places])
    drawn = spread_over(len(owner), _settings(inputs).patches_per_patient, bags, inputs.config.models.hpv.seed)
    chosen = np.concatenate(places)[drawn]
    return np.concatenate(
        [batch for i, bag in enumerate(bags) for batch in _pixels(inputs, bag, chosen[owner[drawn] == i], input_px)]
    )


def _pixels(inputs: StageInputs, bag: Bag, places: np.ndarray, input_px: int) -> Iterator[np.ndarray]:
    assert bag.slide is not None
    with open_slide(bag.slide.path, bag.slide.summary.mpp) as slide:
        reader = PatchReader.of(slide, inputs.config.slides.stain)
        for start in range(0, len(places), _BATCH):
            yield np.array(
                [reader.read(x, y, size, input_px) for x, y, size in places[start : start + _BATCH].tolist()]
            )


class TunedScorer:
    """Logits from the fine-tuned networks. They are costly, so each slide's are kept until the model changes."""

    def __init__(self, inputs: StageInputs, model: HpvModel) -> None:
        torch.set_num_threads(inputs.workers)
        self._inputs, self._model = inputs, model
        self._digest = digest(model.parts()[1])
        name, device = study_encoder(inputs), resolve_devices(inputs.device)[0]
        self._encoders = [PatchEncoder.with_torch(load_encoder(name, weights), device) for weights in model.encoders]

    def logits(self, bag: Bag, fold: int | None) -> np.ndarray:
        def compute() -> ModelParts:
            folds, heads = self._model.tuned_folds(fold), self._model.heads
            batches = [
                np.mean([heads.logits(self._encoders[each].embed(images), each) for each in folds], axis=0)
                for images in _pixels(self._inputs, bag, _places(bag), self._encoders[0].input_px)
            ]
            return {}, {"logits": np.concatenate(batches)}

        return self._inputs.fit_once(f"hpv-{bag.content}", [self._digest, bag.version, fold], compute)[1]["logits"]
