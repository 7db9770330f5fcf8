"""Where in a patch the HPV model finds its evidence."""

import json
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
import polars as pl

from hpvscope.errors import NotEstimable
from hpvscope.hpv.model import KIND, HpvModel, encoder_source
from hpvscope.model_files import load_model
from hpvscope.slides.patches import PatchReader
from hpvscope.slides.reader import open_slide
from hpvscope.slides.settings import SlideSettings
from hpvscope.store.study import Study

if TYPE_CHECKING:
    from hpvscope.nets.encoder_network import EncoderNetwork

_one_at_a_time = threading.Lock()  # the networks are shared, and Grad-CAM hooks into their layers


@dataclass(frozen=True)
class Saliency:
    image: np.ndarray  # the patch as the encoder saw it
    heat: np.ndarray  # of the image's size, from -1 (speaks for HPV-negative) to 1 (for HPV-positive)
    logit: float
    x_px: int
    y_px: int
    size_px: int


def patch_saliency(study: Study, slide_id: str, x_px: int, y_px: int) -> Saliency:
    """Grad-CAM of the scored patch that holds this level-0 point, from the fit that gave its score."""
    record, stored = study.models.get(KIND), study.slide(slide_id)
    if record is None or record.status == "not fitted":
        raise NotEstimable("The study has no HPV model.")
    if record.details["measurement"]["source"] != "slides":
        raise NotEstimable("The model works on imported embeddings, and Grad-CAM needs their encoder.")
    holds_point = [
        pl.col(axis).is_between(at - pl.col("size_px"), at, "right") for axis, at in (("x_px", x_px), ("y_px", y_px))
    ]
    patches = study.table("patch_scores", slide_id=slide_id).filter(holds_point)
    if patches.is_empty():
        raise NotEstimable("No scored tumor patch lies here.")
    x, y, size = patches.select("x_px", "y_px", "size_px").row(0)
    fold = study.table("hpv_folds", cohort=stored.cohort, patient_id=stored.patient_id)["fold"].item()
    settings = SlideSettings(**json.loads(study.table("runs").sort("started")["settings"][-1])["slides"])

    from hpvscope.nets.gradcam import gradcam

    with _one_at_a_time:
        model, networks = _load(
            study.model_path(KIND), encoder_source(study.folder.root, settings.encoder), study.build_id
        )
        input_px = networks[0].input_px
        with open_slide(stored.path, stored.mpp) as slide:
            image = PatchReader.of(slide, settings.stain).read(x, y, size, input_px)
        fits = [(networks[f], f) for f in model.tuned_folds(fold)] if model.encoders else [(networks[0], fold)]
        logits = np.mean([gradcam(network, model.heads.head(own), image) for network, own in fits], axis=0)
    heat = cv2.resize(logits / (np.abs(logits).max() or 1), (input_px, input_px), interpolation=cv2.INTER_LINEAR)
    return Saliency(image, heat, float(logits.mean()), x, y, size)


@lru_cache(maxsize=1)
def _load(path: Path, encoder: str, build_id: str) -> tuple[HpvModel, list["EncoderNetwork"]]:
    from hpvscope.nets.finetune import load_encoder

    model = HpvModel.from_parts(load_model(path, KIND))
    return model, [load_encoder(encoder, weights) for weights in model.encoders or [{}]]
