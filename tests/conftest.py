import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.commands import hpvscope

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED_DATA = Path(os.environ.get("HPVSCOPE_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        reason = f"real test data is absent: {SHARED_DATA} (set HPVSCOPE_TEST_DATA)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return SHARED_DATA


@pytest.fixture(scope="session")
def expected(shared):
    """R's results on RADCURE and HANCOCK."""
    return json.loads((shared / "expected" / "survival_and_roc.json").read_bytes())


def _init_and_run(folder, *tables):
    hpvscope("init", folder, *(part for table in tables for part in ("--table", table)))
    with (folder / "study.toml").open("a", encoding="utf-8") as config:
        config.write("\n[models.multitask]\nsplits = 3\n")
    hpvscope("run", folder)
    return folder


@pytest.fixture(scope="session")
def radcure_study(shared, tmp_path_factory):
    workbook = shared / "clinical" / "radcure" / "RADCURE_Clinical_v04_20241219.xlsx"
    return _init_and_run(tmp_path_factory.mktemp("radcure"), workbook)


@pytest.fixture(scope="session")
def hancock_study(shared, tmp_path_factory):
    hancock = shared / "clinical" / "hancock"
    tables = (
        "StructuredData/clinical_data.json",
        "StructuredData/pathological_data.json",
        "features/tma_cell_density.csv",
    )
    return _init_and_run(tmp_path_factory.mktemp("hancock"), *(hancock / table for table in tables))


@pytest.fixture(scope="session")
def demo_study(tmp_path_factory):
    """The whole demo. It takes minutes, so HPVSCOPE_TEST_DEMO may name a finished one to copy."""
    from hpvscope.cli.demo import build_demo

    folder = tmp_path_factory.mktemp("demo") / "study"
    if finished := os.environ.get("HPVSCOPE_TEST_DEMO"):
        shutil.copytree(finished, folder)
    else:
        build_demo(folder)
    return folder


@pytest.fixture(scope="session")
def mosaic_study(shared, tmp_path_factory):
    """Slides assembled from real breast tissue, with HPV labels that mean nothing."""
    from tests.benchmarks.slides_mosaic import write_mosaic

    folder = tmp_path_factory.mktemp("mosaics")
    (folder / "slides").mkdir()
    rows = ["patient_id,hpv"]
    for patient in range(10):
        write_mosaic(folder / "slides" / f"P{patient}.tif", 1.0, 0.5, seed=patient)
        rows.append(f"P{patient},{'positive' if patient % 2 else 'negative'}")
    (folder / "patients.csv").write_text("\n".join(rows))
    hpvscope("init", folder, "--table", folder / "patients.csv", "--slides", folder / "slides")
    hpvscope("run", folder)
    return folder
