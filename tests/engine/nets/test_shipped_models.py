"""The shipped weights on real images that they were not trained on."""

import cv2
import numpy as np
import pytest
from PIL import Image

from hpvscope.nets.identity import weights_path
from hpvscope.nets.training.artifacts import draw_blood, draw_glass, draw_ink
from hpvscope.nets.training.evaluation import score_model, tumor_mask
from hpvscope.nets.training.folder import list_entries
from tests.engine.nets import measures


@pytest.mark.parametrize("kind", ["cells", "tumor"])
def test_the_public_split_is_by_patient(public_folders, kind):
    entries, _ = list_entries(public_folders / kind, kind)
    tested = [entry for entry in entries if entry.split == "test"]
    trained = {entry.image.name[:12] for entry in entries if entry.split == "train"}
    assert len(tested) == 30 + 14
    assert not trained & {entry.image.name[:12] for entry in tested}


def test_cell_accuracy_is_as_the_card_states(held_out):
    card = weights_path("cells", None).with_suffix(".md").read_text(encoding="utf-8").splitlines()
    scores = score_model("cells", None, held_out("cells", "test"), "cpu", 1)
    for source in ("BRCA-M2C", "CoNSeP"):
        stated = next(line for line in card if line.startswith(f"| {source},")).split("|")[2:6]
        assert list(scores[source].values()) == pytest.approx(list(map(float, stated)), abs=0.005)
    assert scores["BRCA-M2C"]["detection F1"] >= 0.86


def test_areas_follow_the_outlines(detector, validation_cells):
    pairs = []
    for sample in (sample for sample in validation_cells if sample.source == "CoNSeP"):
        (cells,) = detector.detect(sample.rgb[None])
        distances = np.linalg.norm(cells.xy[:, None] - sample.nuclei[:, :2], axis=2)
        found, labeled = np.nonzero(distances < 3)
        pairs.append([cells.area_um2[found], sample.nuclei[labeled, 3]])
    found, labeled = np.log(np.hstack(pairs))
    assert np.corrcoef(found, labeled)[0, 1] > 0.75
    assert abs(np.median(found - labeled)) < 0.1


def test_lymphocyte_counts_hold_under_other_stains_and_compression(detector, validation_cells):
    images = [sample.rgb for sample in validation_cells]
    before = measures.lymphocytes(detector, images).sum()
    for name, change in measures.CHANGES.items():
        assert measures.lymphocytes(detector, map(change, images)).sum() == pytest.approx(before, rel=0.1), name


def test_lymphocyte_counts_hold_at_both_resolutions(detector, public_folders, validation_cells, tmp_path):
    paths = [public_folders / "cells" / sample.name for sample in validation_cells if sample.source == "CoNSeP"]
    fine, coarse = zip(*measures.at_both_scales(paths, tmp_path / "coarse.jpg"), strict=True)
    before = measures.lymphocytes(detector, fine).sum()
    assert before > 100
    assert measures.lymphocytes(detector, coarse).sum() == pytest.approx(before, rel=0.1)


def test_tiles_find_the_nuclei_of_the_whole(detector, validation_cells):
    mismatched, total = np.sum([measures.seam_mismatches(detector, s.rgb, 256) for s in validation_cells[:5]], axis=0)
    assert total > 1000
    assert mismatched == 0


@pytest.mark.parametrize("draw", [draw_glass, draw_blood])
def test_drawn_glass_and_blood_are_neither_cells_nor_tumor(detector, segmenter, draw):
    images = measures.drawn(draw, 12)
    assert sum(map(len, detector.detect(images))) == 0
    reduced = [cv2.resize(rgb, (128, 128), interpolation=cv2.INTER_AREA) for rgb in images]
    assert max(tumor_mask(segmenter, rgb).mean() for rgb in reduced) < 0.001


def test_drawn_ink_gives_few_cells(detector):
    """Some droplets pass for nuclei, as the card says. Tissue has about 80 in a field of this size."""
    counts = [len(cells) for cells in detector.detect(measures.drawn(draw_ink, 24))]
    assert np.median(counts) == 0
    assert np.mean(counts) < 4


def test_tumor_accuracy_and_lymphoid_tissue(segmenter, validation_tumor):
    samples = validation_tumor
    dice = {source: scores["Dice"] for source, scores in score_model("tumor", None, samples, "cpu", 1).items()}
    assert min(dice["BRCA-M2C"], dice["CoNSeP"]) >= 0.88
    assert dice["EBHI-Seg"] >= 0.84
    called, total = measures.lymphoid_called_tumor(segmenter, samples)
    assert total > 500
    assert called <= 0.05 * total


def test_collagen_of_another_lab_is_not_tumor(segmenter, shared):
    with Image.open(shared / "imaging" / "wsi-formats" / "CMU-1-Small-Region.svs") as skin:
        dermis = np.asarray(skin.convert("RGB").crop((900, 2300, 1130, 2700)).reduce(2))
    assert (dermis[..., 1] < 200).mean() > 0.6
    assert tumor_mask(segmenter, dermis).mean() < 0.02
