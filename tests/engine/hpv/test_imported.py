import json

import h5py
import numpy as np
import polars as pl
import pytest

from hpvscope import open_study
from hpvscope.errors import InputError
from hpvscope.pipeline.run import run_study
from tests.commands import hpvscope

IDS = [f"P{number:02}" for number in range(12)]


def vectors(patient_id, length=8):
    number = int(patient_id[1:])
    return (np.random.default_rng(number).normal(size=(5, length)) + 2 * (number % 2)).astype(np.float16)


def trident(path, features, encoder="uni_v2"):
    with h5py.File(path, "w") as file:
        file["features"], file["coords"] = (
            features.astype(np.float32),
            np.arange(2 * len(features)).reshape(-1, 2) * 512,
        )
        file["features"].attrs.update(encoder=encoder, name=path.stem)
        file["coords"].attrs.update(patch_size=256, patch_size_level0=512, target_magnification=20)


def stamp(path, features):
    with h5py.File(path, "w") as file:
        file["feats"], file["coords"] = features, np.zeros((len(features), 2), np.float32)
        file.attrs.update(extractor=np.bytes_("ctranspath"), unit="um", tile_size_um=256.0, tile_size_px=224)


def study(folder, embeddings="features", settings="", columns=""):
    (folder / "features").mkdir(parents=True, exist_ok=True)
    rows = [f"{p},{'positive' if int(p[1:]) % 2 else 'negative'},scan{p[1:]}.svs" for p in [*IDS, "P99"]]
    (folder / "table.csv").write_text("\n".join(["id,p16,file", *rows]))
    (folder / "study.toml").write_text(
        f'[[cohort]]\nname = "A"\nrole = "training"\ntables = ["table.csv"]\nembeddings = "{embeddings}"\n'
        f'[cohort.columns]\npatient_id = "id"\np16 = "p16"\n{columns}\n'
        f"[models.multitask]\nenabled = false\n[models.hpv]\nfolds = 2\ninner_folds = 2\n{settings}"
    )
    return folder


def scores(folder):
    run_study(folder)
    return open_study(folder).patients.select("patient_id", "hpv_ps", "hpv_ps_tier", "hpv_ps_reason")


def test_every_format_gives_the_same_scores(tmp_path):
    folders = [
        study(tmp_path / "trident"),
        study(tmp_path / "stamp", columns='slide = "file"'),
        study(tmp_path / "npz", "all.npz"),
        study(tmp_path / "joined", "all.npz", "embedding_size = 8"),
    ]
    for p in IDS:
        trident(folders[0] / "features" / f"{p}_HE.h5", vectors(p))
        stamp(folders[1] / "features" / f"scan{p[1:]}.h5", vectors(p))
    np.savez_compressed(folders[2] / "all.npz", stranger=vectors("P50"), **{p: vectors(p) for p in IDS[::-1]})
    np.savez(folders[3] / "all.npz", **{p: np.append(vectors(p), np.full(8, np.nan)) for p in IDS})
    first, *others = map(scores, folders)
    assert first["hpv_ps"].count() == 12
    assert first["hpv_ps_reason"][-1] == "The patient has no embeddings."
    assert all(first.equals(other) for other in others)
    assert open_study(folders[0]).table("patch_scores").select("x_px", "y_px", "size_px").row(1) == (1024, 1536, 512)
    assert "stranger" in open_study(folders[2]).table("notices")["file"]


def test_copies_and_empty_vectors_get_a_reason(tmp_path):
    np.savez(
        study(tmp_path, "all.npz") / "all.npz",
        **{p: vectors(p) for p in IDS} | {"P00": np.zeros(8), "P99": vectors("P01")},
    )
    reasons = dict(scores(tmp_path).filter(pl.col("hpv_ps").is_null()).select("patient_id", "hpv_ps_reason").rows())
    assert list(reasons) == ["P00", "P01", "P99"]
    assert "zero" in reasons["P00"]
    assert "copy" in reasons["P99"]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_bytes(b"cut off"), "P99.h5 cannot be read"),
        (lambda path: h5py.File(path, "w").close(), "no dataset `features`"),
        (lambda path: trident(path, vectors("P99"), "virchow"), "encoder is 'virchow', not 'uni_v2'"),
        (lambda path: trident(path, vectors("P99", 9)), "vector length is 9, not 8"),
        (lambda path: trident(path, np.ones((4, 3, 8))), "one row for each patch"),
        (lambda path: np.savez(path.with_suffix(".npz"), P99=np.array([{}])), "cannot be read"),
        (lambda path: np.savez(path.with_suffix(".npz"), vectors("P99")), "not keyed by patient"),
    ],
)
def test_a_bad_file_is_named(write, cause, tmp_path):
    for p in IDS:
        trident(study(tmp_path) / "features" / f"{p}.h5", vectors(p))
    write(tmp_path / "features" / "P99.h5")
    with pytest.raises(InputError, match=cause):
        run_study(tmp_path)


def test_other_ids_are_refused(tmp_path):
    np.savez(study(tmp_path, "all.npz") / "all.npz", x1=vectors("P01"))
    with pytest.raises(InputError, match="named like 'x1', and the patients like 'P00'"):
        run_study(tmp_path)


def test_p16_in_hancocks_oropharynx(shared, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        [[cohort]]
        name = "HANCOCK"
        role = "training"
        tables = ['{shared}/clinical/hancock/StructuredData/pathological_data.json']
        embeddings = '{shared}/imaging/hancock-he-features/tma_tile_dtr_256_HE.npz'
        [cohort.columns]
        patient_id = "patient_id"
        site = "primary_tumor_site"
        p16 = {{ column = "hpv_association_p16", positive = ["positive"], negative = ["negative"] }}
    """)
    printed = hpvscope("train", "hpv", tmp_path, "--out", tmp_path / "kept")
    roc = json.loads(
        hpvscope("roc", tmp_path, "--marker", "hpv_ps", "--truth", "p16", "--where", "site=oropharynx", "--json")
    )
    assert roc["auc"] >= 0.77
    assert f"AUC {roc['auc']:.3f}" in printed
    assert (tmp_path / "kept" / "hpv.safetensors").read_bytes() == (
        tmp_path / "models" / "hpv.safetensors"
    ).read_bytes()
