import json
import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from hpvscope.errors import InputError
from hpvscope.nets.encoder import PatchEncoder
from hpvscope.nets.hub import encoder_folder
from hpvscope.nets.identity import DEFAULT_ENCODER, encoder_identity


def patches(size_px):
    return np.random.default_rng(0).integers(0, 256, (2, size_px, size_px, 3), np.uint8)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HPVSCOPE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def no_hub(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)


def timm_folder(folder, seed=0):
    torch.manual_seed(seed)
    model = timm.create_model("test_resnet", num_classes=0).eval()
    folder.mkdir()
    save_file(model.state_dict(), folder / "model.safetensors")
    preprocessing = {"input_size": [3, 96, 96], "mean": [0.7, 0.5, 0.6], "std": [0.2, 0.3, 0.1]}
    config = {"architecture": "test_resnet", "num_classes": 0, "pretrained_cfg": preprocessing}
    (folder / "config.json").write_text(json.dumps(config))
    return model


def test_the_default_encoder_equals_timm_and_then_needs_no_hub(request):
    PatchEncoder.load()
    request.getfixturevalue("no_hub")
    encoder = PatchEncoder.load(DEFAULT_ENCODER)
    assert (encoder.input_px, encoder.dimension) == (224, 1024)
    model = timm.create_model("densenet121.tv_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0})
    with torch.no_grad():
        expected = model(torch.stack([transform(Image.fromarray(patch)) for patch in patches(224)]))
    np.testing.assert_allclose(encoder.embed(patches(224)), expected, atol=1e-3)
    assert encoder.embed(patches(224)[:0]).shape == (0, 1024)


@pytest.mark.usefixtures("own_cache", "no_hub")
def test_a_timm_folder_uses_its_own_preprocessing(tmp_path):
    model = timm_folder(tmp_path / "encoder")
    (tmp_path / "encoder" / "pytorch_model.bin").write_bytes(b"never opened")
    encoder = PatchEncoder.load(tmp_path / "encoder")
    normalized = (patches(96) / 255 - [0.7, 0.5, 0.6]) / [0.2, 0.3, 0.1]
    with torch.no_grad():
        expected = model(torch.tensor(normalized, dtype=torch.float32).permute(0, 3, 1, 2))
    assert encoder.input_px == 96
    np.testing.assert_allclose(encoder.embed(patches(96)), expected, atol=1e-4)


@pytest.mark.usefixtures("own_cache", "no_hub")
def test_a_transformers_folder_gives_its_class_token(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    model = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=32, **sizes)).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32}, image_mean=[0.7, 0.5, 0.6])
    model.save_pretrained(tmp_path / "vit")
    processor.save_pretrained(tmp_path / "vit")
    encoder = PatchEncoder.load(tmp_path / "vit")
    with torch.no_grad():
        expected = model.vit(**processor(list(patches(32)), return_tensors="pt")).last_hidden_state[:, 0]
    assert (encoder.input_px, encoder.dimension) == (32, 24)
    np.testing.assert_allclose(encoder.embed(patches(32)), expected, atol=1e-4)


@pytest.mark.usefixtures("own_cache", "no_hub")
def test_code_and_pickles_in_a_folder_are_not_run(tmp_path):
    pytest.importorskip("transformers")
    folder = tmp_path / "custom"
    folder.mkdir()
    own_code = {"AutoConfig": "own.Config", "AutoModel": "own.Model", "AutoImageProcessor": "own.Processor"}
    for name in ("config.json", "preprocessor_config.json"):
        (folder / name).write_text(json.dumps({"model_type": "own", "auto_map": own_code}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    torch.save({}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"lacks config\.json or model\.safetensors"):
        PatchEncoder.load(folder)
    save_file({"weight": torch.zeros(1)}, folder / "model.safetensors")
    with pytest.raises(InputError, match="without code of its own"):
        PatchEncoder.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.usefixtures("no_hub")
def test_a_model_that_cannot_be_fetched_says_how_to_work_offline():
    with pytest.raises(InputError, match="Without internet, copy"):
        PatchEncoder.load("nobody/no-such-encoder")
    with pytest.raises(InputError, match="neither a folder nor a model name"):
        PatchEncoder.load("/no/such/folder")


def test_a_stopped_download_is_completed(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    (tmp_path / "model.safetensors").touch()

    def download(*_, **__):
        (tmp_path / "preprocessor_config.json").write_text("{}")
        return tmp_path

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: str(tmp_path / "config.json"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert (encoder_folder("someone/vit") / "preprocessor_config.json").exists()


def test_identity_follows_content_and_not_place_or_spelling(tmp_path):
    timm_folder(tmp_path / "a")
    timm_folder(tmp_path / "b", seed=1)
    shutil.copytree(tmp_path / "a", tmp_path / "moved")
    assert encoder_identity(tmp_path / "a") == encoder_identity(tmp_path / "moved") != encoder_identity(tmp_path / "b")
    assert encoder_identity("densenet121.tv_in1k") == encoder_identity(f"hf-hub:{DEFAULT_ENCODER}") == DEFAULT_ENCODER
