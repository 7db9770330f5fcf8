import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from hpvscope.cli.train import train_app
from hpvscope.errors import InputError
from hpvscope.nets.cells import CellDetector
from hpvscope.nets.training.artifacts import draw_ink
from hpvscope.nets.training.run import TrainingJob, train


@pytest.fixture(autouse=True)
def one_artifact(monkeypatch):
    """Drawing them all takes longer than these runs."""
    ink = [draw_ink(0.5, np.random.default_rng(0))]
    monkeypatch.setattr("hpvscope.nets.training.artifacts._textures", lambda mpp: ink)


@pytest.fixture
def folder(public_folders, tmp_path):
    """Three real images with their nuclei."""
    (tmp_path / "images").mkdir()
    for image in sorted((public_folders / "cells").glob("TCGA-A7-*.png"))[:6:2]:
        shutil.copy(image, tmp_path / "images")
        shutil.copy(image.with_suffix(".cells.csv"), tmp_path / "images")
    return tmp_path / "images"


@pytest.mark.parametrize(("kind", "measure"), [("cells", "detection F1"), ("tumor", "Dice")])
def test_fine_tuning_reports_beside_the_shipped_model(folder, tmp_path, kind, measure):
    arguments = [kind, str(folder), "--out", str(tmp_path / "out"), "--mpp", "0.5", "--steps", "4", "--device", "cpu"]
    result = CliRunner().invoke(train_app, arguments, catch_exceptions=False)
    assert "Shipped model" in result.stdout
    row = next(line for line in (tmp_path / "out" / f"{kind}.md").read_text("utf-8").splitlines() if measure in line)
    trained, shipped = map(float, row.split("|")[-3:-1])
    assert shipped > 0.7
    assert trained == pytest.approx(shipped, abs=0.1)


def test_a_stopped_run_resumes_to_the_same_weights(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hpvscope.nets.training.loop.CHECKPOINT_EVERY_S", 0)
    job = TrainingJob("cells", folder, tmp_path / "unbroken", mpp=0.5, steps=4)
    unbroken = train(job).model

    def stop_at_two(step, done, total):
        if (step, done) == ("Training", 2):
            raise KeyboardInterrupt

    job = replace(job, out=tmp_path / "resumed")
    with pytest.raises(KeyboardInterrupt):
        train(job, stop_at_two)
    with pytest.raises(InputError, match="other images, labels or options"):
        train(replace(job, steps=5))
    reports = []
    resumed = train(job, lambda *report: reports.append(report)).model
    assert [done for step, done, _ in reports if step == "Training"] == [3, 4]
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_training_from_scratch_learns_to_find_nuclei(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hpvscope.nets.training.cell_loss.CROP_PX", 64)
    result = train(TrainingJob("cells", folder, tmp_path / "out", mpp=0.5, from_scratch=True, steps=100))
    assert next(row.trained for row in result.rows if row.measure == "detection F1") > 0.5
    assert CellDetector.load(result.model).mpp == 0.5


def test_an_existing_model_is_not_overwritten(folder, tmp_path):
    (tmp_path / "cells.safetensors").write_text("a week of work")
    with pytest.raises(InputError, match="would be overwritten"):
        train(TrainingJob("cells", folder, tmp_path, mpp=0.5, steps=1))
    assert (tmp_path / "cells.safetensors").read_text() == "a week of work"
