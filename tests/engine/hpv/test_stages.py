"""Both image stages: what they promise alike, then what each adds."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from hpvscope.errors import InputError
from hpvscope.model_files import save_model
from hpvscope.pipeline.stages import hpv, til
from hpvscope.til import PATIENT_FEATURE_NAMES
from tests.engine.hpv.stored import PLANTED, patient, stage_inputs, values

STAGES = {"hpv": (hpv, "hpv_ps"), "til": (til, "til_risk_os")}
both = pytest.mark.parametrize("kind", STAGES)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("stored")


@pytest.fixture(scope="module")
def people(root):
    nothing = {
        "n_patches": 0,
        "n_tiles": 0,
        "tumor_mm2": 0.0,
        "no_patches_reason": "No tumor.",
        "no_tiles_reason": "No tumor.",
    }
    return [
        *(patient(root, "A", number) for number in range(54)),
        patient(root, "A", 61, hpv_dna="negative", os_months=None),
        patient(root, "A", 63, site="larynx"),
        *(patient(root, "B", number) for number in range(18)),
        patient(root, "B", 22, summary=nothing),
        (patient(root, "B", 23)[0], None),
    ]


@pytest.fixture(scope="module")
def fitted(root, people):
    results = {kind: stage.run(stage_inputs(root, people)) for kind, (stage, _) in STAGES.items()}
    for kind, result in results.items():
        save_model(root / "models" / f"{kind}.safetensors", kind, *result.model_files[kind][1])
    return results


def scores(kind, folder, people, **options):
    stage, name = STAGES[kind]
    return values(stage.run(stage_inputs(folder, people, **options)), name)


@both
def test_basis_tier_and_reason(kind, fitted):
    rows = values(fitted[kind], STAGES[kind][1])
    assert [rows[p]["basis"] for p in ("A001", "A061", "A063", "B001")] == ["out_of_fold", *["external"] * 3]
    assert rows["A061"]["tier"] is not None
    assert rows["A063"]["value"] is not None
    assert rows["A063"]["tier"] is None
    assert "population" in rows["A063"]["reason"]
    assert [rows[p]["reason"] for p in ("B022", "B023")] == ["No tumor.", "The patient has no slide."]


@both
def test_an_added_patient_and_row_order_change_nothing(kind, fitted, people, tmp_path):
    odd = patient(tmp_path, "B", 31, shift=4.0)
    rows = scores(kind, tmp_path, [odd, *people[::-1]])
    assert "Unlike the training slides" in rows.pop("B031")["flag"]
    assert rows == values(fitted[kind], STAGES[kind][1])
    assert sum(row["flag"] is not None for row in rows.values()) <= 3


@both
def test_a_model_moves_with_its_cutoffs_and_knows_its_patients(kind, fitted, root, people, tmp_path):
    def moved(person, patient_id):
        row, slide = person
        return row | {"cohort": "C", "patient_id": patient_id}, replace(slide, cohort="C", patient_id=patient_id)

    here = [moved(people[1], "renamed"), moved(people[57], "new"), moved(people[58], "A002")]
    rows = scores(kind, tmp_path, here, **{kind: {"model": root}})
    before = values(fitted[kind], STAGES[kind][1])
    for now, then in (("renamed", "A001"), ("new", "B001")):
        assert [rows[now][c] for c in ("value", "tier", "basis")] == [
            before[then][c] for c in ("value", "tier", "basis")
        ]
    assert rows["A002"]["basis"] == "out_of_fold"
    apart = scores(kind, tmp_path, here, separate_patient_ids=True, **{kind: {"model": root}})
    assert (apart["A002"]["basis"], apart["renamed"]["basis"]) == ("external", "out_of_fold")


@pytest.mark.parametrize(
    ("kind", "settings", "slides", "cause"),
    [
        ("hpv", {}, {"encoder": "resnet18.a1_in1k"}, "encoder is 'timm/resnet18"),
        ("hpv", {}, {"patch_um": 128}, "patch_um is 128.0, not 256.0"),
        ("til", {"tiles": {"link_um": 30}}, {}, "link_um is 30.0, not 23.75"),
        ("til", {}, {"stain": "macenko"}, "stain"),
        ("til", {"model": "models/hpv.safetensors"}, {}, "holds a hpv model"),
        ("hpv", {"model": "nowhere"}, {}, "does not exist"),
    ],
)
def test_a_model_refuses_other_settings(kind, settings, slides, cause, fitted, root, people):
    with pytest.raises(InputError, match=cause):
        scores(kind, root, people, slides=slides, **{kind: {"model": root, **settings}})


@both
def test_a_simulated_model_refuses_real_slides(kind, people, tmp_path):
    drawn = [(row, replace(s, summary=s.summary.model_copy(update={"simulated": True}))) for row, s in people[2:54]]
    rows = scores(kind, tmp_path, [people[1], *drawn, people[57]])
    assert rows["A004"]["value"] is not None
    for real in ("A001", "B001"):
        assert rows[real]["value"] is None
        assert "simulated" in rows[real]["reason"]


@both
def test_without_a_training_cohort_everyone_has_the_reason(kind, people, tmp_path):
    stage, name = STAGES[kind]
    result = stage.run(stage_inputs(tmp_path, people[56:]))
    assert (result.models[0].status, result.model_files) == ("not fitted", {})
    assert "no training cohort" in values(result, name)["B001"]["reason"]


def test_hpv_score_is_made_of_its_patches_and_tiers_of_out_of_fold_scores(fitted):
    rows, marker = values(fitted["hpv"], "hpv_ps"), fitted["hpv"].markers[0]
    patches = pl.concat(fitted["hpv"].tables["patch_scores"])
    summed = patches.group_by("patient_id").agg(pl.median("logit") + pl.max("logit"))
    assert dict(summed.rows()) == pytest.approx({p: r["value"] for p, r in rows.items() if r["basis"]}, abs=1e-5)
    assert patches.filter(slide_id="slide-B001")["x_px"].to_list() == list(range(0, 12 * 512, 512))
    out_of_fold = marker.values.filter(basis="out_of_fold")["value"]
    assert marker.variable.cutoffs == pytest.approx(np.percentile(out_of_fold, [30, 70]))
    assert roc_auc_score(np.arange(54) % 3 > 0, out_of_fold) > 0.95
    assert fitted["hpv"].models[0].details["labels"] == {"p16 only": 54, "discordant, left out": 1}
    assert values(fitted["hpv"], "hpv_ps_patches")["B001"]["value"] == 12


def test_til_tables_show_the_planted_feature(fitted):
    tables = fitted["til"].tables
    top = tables["til_selected"].row(0, named=True)
    assert top["feature"].startswith(PLANTED)
    assert top["coefficient"] < 0
    assert top["stability"] > 0.5
    assert tables["til_models"].select("endpoint", "n").rows() == [("dfs", None), ("os", 36)]
    features = pl.concat(tables["til_features"])
    assert features.filter(patient_id="B001")["feature"].to_list() == list(PATIENT_FEATURE_NAMES)
    for end, statistic, descending in (("low", "min", False), ("high", "max", True)):
        expected = features.filter(feature=f"{PLANTED}__{statistic}").sort("value", descending=descending).head(6)
        shown = tables["til_examples"].filter(feature=top["feature"], end=end)
        assert shown.select("patient_id", "value").equals(expected.select("patient_id", "value"))
    assert tables["til_tsne"].drop_nans().height == 74


def test_til_densities(fitted):
    found = [values(fitted["til"], f"til_density{part}") for part in ("", "_tumor", "_stroma")]
    assert [rows["B001"]["value"] for rows in found] == [250, 200, 400]
    assert "less than 0.01 mm² of tumor" in found[1]["B022"]["reason"]


def test_an_empty_lasso_makes_no_risk_groups(people, tmp_path):
    alike = [(row, replace(people[0][1], patient_id=row["patient_id"])) for row, _ in people[:54]]
    result = til.run(stage_inputs(tmp_path, alike))
    rows = values(result, "til_risk_os").values()
    assert all(row["value"] is None and row["tier"] is None and "kept no feature" in row["reason"] for row in rows)


def test_til_uses_hpv_where_a_cohort_has_no_p16(people, tmp_path, fitted):
    renamed = [(row | {"hpv": row["p16"], "p16": row["p16"] if row["cohort"] == "B" else None}, s) for row, s in people]
    assert scores("til", tmp_path, renamed) == values(fitted["til"], "til_risk_os")


@both
def test_a_model_brings_its_population(kind, people, tmp_path):
    stage, _ = STAGES[kind]
    result = stage.run(stage_inputs(tmp_path, people, **{kind: {"where": ["site=oropharynx", "p16=*"]}}))
    save_model(tmp_path / f"{kind}.safetensors", kind, *result.model_files[kind][1])
    here = [(people[57][0] | {"site": "larynx"}, people[57][1]), people[59]]
    rows = scores(kind, tmp_path, here, **{kind: {"model": "."}})
    assert [row["tier"] is None for row in rows.values()] == [True, False]
    without_site = [({name: value for name, value in row.items() if name != "site"}, slide) for row, slide in here]
    with pytest.raises(InputError, match="is for patients with site=oropharynx"):
        scores(kind, tmp_path, without_site, **{kind: {"model": "."}})
