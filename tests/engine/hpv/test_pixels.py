"""Grad-CAM and fine-tuning, on small slides read with a small untrained encoder."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import timm
import torch
from safetensors.torch import save_file

from hpvscope import open_study
from hpvscope.analysis.saliency import patch_saliency
from hpvscope.cli.train_hpv import train_hpv
from hpvscope.demo.painting import paint_slide
from hpvscope.demo.patients import Histology
from hpvscope.errors import NotEstimable
from hpvscope.hpv.settings import FinetuneSettings
from hpvscope.nets.encoder_network import EncoderNetwork
from hpvscope.nets.finetune import finetune
from hpvscope.nets.gradcam import gradcam
from hpvscope.pipeline.run import run_study
from hpvscope.slides.writer import write_pyramid

OUTLINE = {"type": "Polygon", "coordinates": [[[0, 0], [512, 0], [512, 512], [0, 512], [0, 0]]]}
TUMOR = {"type": "Feature", "geometry": OUTLINE, "properties": {"classification": {"name": "Tumor"}}}


def brightness_network():
    layers = [torch.nn.AvgPool2d(8), torch.nn.Conv2d(3, 3, 1), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()]
    layers[1].load_state_dict({"weight": torch.eye(3)[..., None, None], "bias": torch.zeros(3)})
    return EncoderNetwork(torch.nn.Sequential(*layers), 32, [0.0], [255.0])


def test_gradcam_finds_the_place_that_drives_the_logit():
    image = np.zeros((32, 32, 3), np.uint8)
    image[8:16, 24:, 0] = image[24:, :8, 1] = 255
    expected = np.full((4, 4), 0.5)
    expected[1, 3], expected[3, 0] = 2.5, -0.5
    assert gradcam(brightness_network(), (np.float32([2, -1, 0]), 0.5), image) == pytest.approx(expected, abs=1e-5)


def test_gradcam_of_a_transformer():
    torch.manual_seed(0)
    network = EncoderNetwork(timm.create_model("test_vit", num_classes=0, img_size=64), 64, [128.0], [64.0])
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    heat = gradcam(network, (np.linspace(-1, 1, network.dimension, dtype=np.float32), 0.0), image)
    assert heat.shape == (4, 4)
    assert heat.std() > 0


def test_finetuning_learns_and_never_reads_held_out_patches():
    positive, settings = np.arange(24) % 2 == 0, FinetuneSettings(epochs=40, batch_size=8, learning_rate=0.1)
    images = np.full((24, 32, 32, 3), 128, np.uint8)
    images[positive, ..., 0] = 220
    weights, heads = np.where(np.arange(24) < 16, 1 / 16, 0), []
    for held_out in (images[16:], 255 - images[16:]):
        network, given = brightness_network(), np.concatenate([images[:16], held_out])
        heads.append(
            finetune(network, (np.zeros(3, np.float32), 0.0), given, positive, weights, settings, "cpu", 0, id)
        )
    np.testing.assert_equal(*heads)
    logits = (
        network(torch.tensor(images[16:]).permute(0, 3, 1, 2).float())[0].detach().numpy() @ heads[0][0] + heads[0][1]
    )
    assert np.array_equal(logits > 0, positive[16:])


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    for name in ("encoder", "outlines"):
        (folder / name).mkdir()
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet", num_classes=0).state_dict(), folder / "encoder" / "model.safetensors")
    preprocessing = {"input_size": [3, 64, 64], "mean": [0.5] * 3, "std": [0.25] * 3, "num_classes": 0}
    config = {"architecture": "test_resnet", "num_classes": 0, "pretrained_cfg": preprocessing}
    (folder / "encoder" / "config.json").write_text(json.dumps(config))
    tissue = [paint_slide(Histology(look, 0), (1, 1), np.random.default_rng(0)) for look in (0.0, 1.0)]
    for number in range(7):
        start = 300 + 150 * number
        write_pyramid(
            folder / "slides" / f"P{number}.tif", tissue[number % 2][256:768, start : start + 512].copy(), 0.5
        )
        (folder / "outlines" / f"P{number}.geojson").write_text(json.dumps([TUMOR]))
    (folder / "table.csv").write_text("id,p16\n" + "".join(f"P{n},{'-+'[n % 2]}\n" for n in range(6)) + "P6,\n")
    (folder / "study.toml").write_text(
        '# my study\n[[cohort]]\nname = "A"\nrole = "training"\ntables = ["table.csv"]\nslides = "slides"\n'
        '[cohort.columns]\npatient_id = "id"\np16 = { column = "p16", positive = ["+"], negative = ["-"] }\n'
        '[slides]\nencoder = "encoder"\npatch_um = 100\n[models.hpv]\nfolds = 3\n'
    )
    run_study(folder, cores=1)
    return folder


def assert_saliency_explains_the_stored_logits(study):
    for patient_id in ("P0", "P1", "P6"):
        patch = study.table("patch_scores", patient_id=patient_id).row(-1, named=True)
        found = patch_saliency(study, patch["slide_id"], patch["x_px"] + 7, patch["y_px"])
        assert (found.x_px, found.logit) == pytest.approx((patch["x_px"], patch["logit"]), abs=2e-3)
        assert found.heat.shape == found.image.shape[:2] == (64, 64)
    with pytest.raises(NotEstimable, match="No scored tumor patch"):
        patch_saliency(study, patch["slide_id"], -1, -1)


def test_saliency_uses_the_fit_that_gave_the_score(frozen):
    assert_saliency_explains_the_stored_logits(open_study(frozen))


def test_finetuning_on_request_stays_out_of_fold(frozen, tmp_path):
    folder = shutil.copytree(frozen, tmp_path / "study")
    train_hpv(folder, epochs=1)
    study = open_study(folder)
    assert (folder / "study.toml").read_text().startswith("# my study")
    assert study.models["hpv"].details["finetune"]["epochs"] == 1
    assert study.patients["hpv_ps_basis"].to_list() == ["out_of_fold"] * 6 + ["external"]
    assert study.patients.select((pl.col("hpv_ps") != open_study(frozen).patients["hpv_ps"]).all()).item()
    assert_saliency_explains_the_stored_logits(study)
