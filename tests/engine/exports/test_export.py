import json

import polars as pl
import pytest

from hpvscope import open_study
from hpvscope.cli.export import export
from hpvscope.errors import InputError
from hpvscope.slides.annotations import tumor_region


@pytest.mark.parametrize(
    ("name", "read"), [("p.xlsx", pl.read_excel), ("p.csv", pl.read_csv), ("p.parquet", pl.read_parquet)]
)
def test_selected_patients_with_their_markers(demo_study, tmp_path, name, read):
    export(demo_study, tmp_path / name, cohorts=["hospital c"], where=["hpv=positive"])
    stored = open_study(demo_study).patients.filter(cohort="Hospital C", hpv="positive")
    written = read(tmp_path / name, columns=["patient_id", "hpv_ps"])
    assert written["patient_id"].to_list() == stored["patient_id"].to_list()
    assert written["hpv_ps"].to_list() == pytest.approx(stored["hpv_ps"].to_list())
    with pytest.raises(InputError, match="--force"):
        export(demo_study, tmp_path / name)


def test_every_table_can_be_written_and_says_that_it_is_simulated(demo_study, tmp_path):
    for table in open_study(demo_study).table_names:
        export(demo_study, tmp_path / f"{table}.csv", table=table)
        assert "Simulated data" in (tmp_path / f"{table}.csv").read_text(encoding="utf-8")


def test_outlines_and_cells_for_qupath(demo_study, tmp_path):
    export(demo_study, tmp_path, outlines=True, cells=True, where=["patient_id=SIM-A-001"])
    slide = open_study(demo_study).table("slides", patient_id="SIM-A-001").row(0, named=True)
    area_mm2 = tumor_region(tmp_path / "SIM-A-001.tumor.geojson").area * (slide["mpp"] / 1000) ** 2
    assert area_mm2 == pytest.approx(slide["tumor_mm2"], rel=0.02)
    assert len(json.loads((tmp_path / "SIM-A-001.cells.geojson").read_bytes())["features"]) == slide["n_cells"]
