import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.errors import HpvscopeError, InputError
from hpvscope.nets.cells import CellDetector
from hpvscope.nets.devices import resolve_devices
from hpvscope.nets.identity import weights_path
from hpvscope.nets.peaks import find_peaks, to_cells
from hpvscope.nets.torch_backend import TorchNetwork
from hpvscope.nets.training.cell_loss import center_map
from hpvscope.nets.training.evaluation import tumor_mask
from hpvscope.nets.training.scores import cell_scores, count_matches, tumor_scores
from hpvscope.nets.tumor import TumorSegmenter
from hpvscope.nets.weights import Weights

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.fixture
def images(validation_cells):
    return np.stack([sample.rgb[:300, :310] for sample in validation_cells[::4]])


@pytest.mark.parametrize("device", DEVICES)
def test_torch_finds_the_cells_that_onnx_finds_in_integers(detector, validation_cells, device):
    weights = Weights.read("cells", None)
    assert weights.description["ranges"]
    thresholds = weights.description["min_logit"], weights.description["class_bias"]
    in_torch = CellDetector.with_torch(weights.in_torch(), device, *thresholds)
    found = [[each.detect(sample.rgb[None])[0] for sample in validation_cells] for each in (detector, in_torch)]
    same = sum(
        count_matches(ours.xy[ours.label == label], theirs.xy[theirs.label == label], 3)
        for ours, theirs in zip(*found, strict=True)
        for label in range(3)
    )
    assert same >= 0.97 * max(sum(map(len, each)) for each in found) > 3000
    ours, theirs = (cell_scores(each, validation_cells, detector.mpp) for each in found)
    assert ours == pytest.approx(theirs, abs=0.005)
    ours, theirs = (np.concatenate([cells.area_um2 for cells in each]).mean() for each in found)
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("device", DEVICES)
def test_torch_finds_the_tumor_that_onnx_finds_in_integers(segmenter, validation_tumor, device):
    weights = Weights.read("tumor", None)
    in_torch = TumorSegmenter.with_torch(weights.in_torch(), device, weights.description["min_logit"])
    samples = validation_tumor[::3]
    ours, theirs = ([tumor_mask(each, sample.rgb) for sample in samples] for each in (segmenter, in_torch))
    assert np.mean([(one == other).mean() for one, other in zip(ours, theirs, strict=True)]) > 0.985
    assert tumor_scores(ours, samples)["Dice"] == pytest.approx(tumor_scores(theirs, samples)["Dice"], abs=0.005)


def test_the_tumor_map_covers_an_image_of_any_size(segmenter, images):
    probability = segmenter.probability(images)
    assert (probability.shape, probability.dtype) == ((len(images), 75, 78), np.float32)


class Cramped(torch.nn.Module):
    def __init__(self, room):
        super().__init__()
        self.room, self.asked = room, []

    def forward(self, images):
        self.asked.append(len(images))
        if len(images) > self.room:
            raise torch.OutOfMemoryError
        return (images.mean(dim=(1, 2, 3)),)


def test_batches_shrink_after_running_out_of_memory_and_stay_small():
    images = np.arange(11, dtype=np.uint8)[:, None, None, None] * np.ones((1, 16, 16, 3), np.uint8)
    network = Cramped(room=3)
    assert TorchNetwork(network, "cpu")(images)[0].tolist() == list(range(11))
    assert network.asked == [11, 5, 2, 2, 2, 2, 2, 1]
    with pytest.raises(HpvscopeError, match="too little free memory"):
        TorchNetwork(Cramped(room=0), "cpu")(images)


def test_cells_keep_their_image_when_a_batch_is_split(detector, images, monkeypatch):
    monkeypatch.setattr("hpvscope.nets.torch_backend._BATCH_PIXELS", 1)
    weights = Weights.read("cells", None)
    split = CellDetector.with_torch(weights.in_torch(), "cpu", weights.description["min_logit"], (0, 0, 0))
    counts = [[len(cells) for cells in each.detect(images[:, :128, :128])] for each in (split, detector)]
    np.testing.assert_allclose(*counts, atol=2)


@given(st.floats(12, 50), st.floats(12, 50))
def test_a_training_target_decodes_to_its_own_center(x, y):
    bumps = center_map(np.array([[x, y]]), 64).clip(1e-6, 1 - 1e-6)
    peaks = find_peaks(np.log(bumps / (1 - 0.7 * bumps))[None, None], np.zeros((1, 4, 16, 16)), -1)
    (cells,) = to_cells(peaks, (1, 64, 64, 3), np.zeros(3))
    np.testing.assert_allclose(cells.xy, [[x, y]], atol=0.15)


def test_a_flat_peak_is_one_nucleus():
    centers = np.full((1, 1, 16, 16), -5, np.float32)
    centers[0, 0, 6:8, 6:8] = 1
    (cells,) = to_cells(find_peaks(centers, np.zeros((1, 4, 8, 8)), 0), (1, 32, 32, 3), np.zeros(3))
    assert cells.xy.tolist() == [[13.5, 13.5]]


def test_empty_batches_and_tiny_images(detector, segmenter):
    assert detector.detect(np.empty((0, 64, 64, 3), np.uint8)) == []
    assert segmenter.probability(np.empty((0, 64, 64, 3), np.uint8)).shape == (0, 16, 16)
    assert len(detector.detect(np.full((1, 1, 3, 3), 240, np.uint8))[0]) == 0


def test_a_warm_cache_needs_no_torch_and_telemetry_is_off_first(detector, segmenter):
    script = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(check)
from hpvscope.nets.cells import CellDetector
from hpvscope.nets.tumor import TumorSegmenter
CellDetector.load(), TumorSegmenter.load()
assert "onnxruntime" in sys.modules and not {"torch", "polars", "duckdb"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_wrong_model_files_are_named(tmp_path):
    with pytest.raises(InputError, match="holds a tumor model"):
        CellDetector.load(weights_path("tumor", None))
    with pytest.raises(InputError, match=r"gone\.safetensors is not a file"):
        CellDetector.load(tmp_path / "gone.safetensors")


def test_devices(monkeypatch):
    monkeypatch.setattr("hpvscope.nets.devices._count_gpus", lambda: 2)
    assert resolve_devices("auto") == resolve_devices("cuda") == ["cuda:0", "cuda:1"]
    assert resolve_devices("cpu") == ["cpu"]
    monkeypatch.setattr("hpvscope.nets.devices._count_gpus", lambda: 0)
    assert resolve_devices("auto") == ["cpu"]
    with pytest.raises(InputError, match="none was found"):
        resolve_devices("cuda")
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        resolve_devices("gpu")
