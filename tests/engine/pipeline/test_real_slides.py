"""Real tissue from `init` to the stored results. The labels are stand-ins, so no accuracy follows from these."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from hpvscope import open_study
from tests.commands import hpvscope


def test_skin_gets_cells_and_no_hpv_score(shared, tmp_path):
    (tmp_path / "slides").mkdir()
    (tmp_path / "slides" / "skin.svs").symlink_to(shared / "imaging" / "wsi-formats" / "CMU-1-Small-Region.svs")
    hpvscope("init", tmp_path, "--slides", tmp_path / "slides")
    hpvscope("run", tmp_path)
    study = open_study(tmp_path)
    (slide,), (patient,) = study.table("slides").to_dicts(), study.patients.to_dicts()
    files = study.slide(slide["slide_id"]).files
    assert files.tissue.is_file()
    assert pq.read_table(files.cells).num_rows == slide["n_cells"] > 500
    assert patient["til_density"] == pytest.approx(slide["n_lymphocytes"] / slide["tissue_mm2"])
    assert patient["hpv_ps"] is None
    assert patient["hpv_ps_reason"]


def test_breast_mosaics_reach_patch_scores_and_tile_features(mosaic_study):
    study = open_study(mosaic_study)
    scored = study.patients.drop_nulls("hpv_ps")
    assert scored.height >= 8
    assert set(scored["hpv_ps_basis"]) == {"out_of_fold"}
    for patient_id, score in scored.select("patient_id", "hpv_ps").rows():
        logits = study.table("patch_scores", patient_id=patient_id)["logit"].to_numpy()
        assert score == pytest.approx(np.median(logits) + logits.max(), abs=1e-5)
    assert set(study.table("til_features").group_by("patient_id").len()["len"]) == {2952}
