import json
import shutil

import pytest

from hpvscope import open_study
from hpvscope.pipeline.run import run_study
from hpvscope.pipeline.status import study_status
from hpvscope.slides.writer import write_pyramid
from hpvscope.study.folder import StudyFolder
from tests.commands import hpvscope
from tests.engine.pipeline.studies import contents, slide_states, tissue, write_study


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("run"), ids=("1", "2", "3", "4"), slides=("1.tif", "2.tif", "9.tif"))
    (folder / "slides" / "3.svs").write_bytes((folder / "slides" / "1.tif").read_bytes()[:3000])
    run_study(folder)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def recomputed(folder):
    """The kinds of per-slide product, and the stages, that a run writes."""

    def written():
        return {(path, path.stat().st_mtime_ns) for path in (folder / "cache").glob("s*/**/*") if path.is_file()}

    before = written()
    run_study(folder)
    new = [path.relative_to(folder / "cache").parts for path, _ in written() - before]
    products = sorted(parts[-1].replace(".", "-").split("-")[0] for parts in new if parts[0] == "slides")
    return products, {parts[1] for parts in new if parts[0] == "stages"}


def test_a_corrupt_slide_costs_only_itself_and_status_says_why(finished):
    assert slide_states(finished) == {"1.tif": "scored", "2.tif": "scored", "3.svs": "refused", "9.tif": "unmatched"}
    printed = hpvscope("status", finished)
    for words in ("4 patients, 2 of 4 slides scored", "slides/3.svs: ", "slides/9.tif: ", "A: 4", "up to date"):
        assert words in printed


def test_a_moved_study_opens_and_needs_no_run(folder):
    study = open_study(folder)
    slide = study.slide(study.table("slides", name="1.tif")["slide_id"][0])
    assert slide.path == folder / "slides" / "1.tif"
    assert slide.files.cells.is_relative_to(folder)
    assert slide.files.complete()
    assert not run_study(folder)


def test_a_changed_slide_is_the_only_one_read_again(folder):
    write_pyramid(folder / "slides" / "2.tif", tissue(7), 0.5)
    assert "slides" in study_status(StudyFolder.at(folder)).stale[0]
    products, stages = recomputed(folder)
    assert products == ["cells", "patches", "quality", "summary", "tiles", "tissue", "tumor"]
    assert stages == {"hpv", "til"}


def test_a_changed_table_reads_no_slide(folder):
    (folder / "table.csv").write_text((folder / "table.csv").read_text().replace("1,50", "1,70"))
    assert recomputed(folder)[0] == []
    assert open_study(folder).patients["age"][0] == 70


@pytest.mark.parametrize(
    ("setting", "products", "stages"),
    [
        ("[models.hpv]\nseed = 1", [], {"hpv"}),
        ("[models.til.tiles]\nlink_um = 15", ["summary", "summary", "tiles", "tiles"], {"til"}),
        ("[slides]\npatch_um = 200", ["patches", "patches", "summary", "summary"], {"hpv"}),
    ],
)
def test_a_changed_setting_recomputes_what_depends_on_it(folder, setting, products, stages):
    with (folder / "study.toml").open("a") as config:
        config.write(setting)
    assert recomputed(folder) == (products, stages)


def test_an_outline_changes_the_scores_and_keeps_the_cells(folder):
    ring = [[0, 100], [1024, 100], [1024, 400], [0, 400], [0, 100]]
    outline = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"classification": {"name": "Tumor"}},
    }
    before = open_study(folder).patients["til_density_tumor"]
    (folder / "outlines").mkdir()
    (folder / "outlines" / "1.geojson").write_text(json.dumps([outline]))
    assert recomputed(folder)[0] == ["patches", "summary", "tiles", "tumor"]
    study = open_study(folder)
    assert study.table("slides", name="1.tif")["tumor_mm2"][0] == pytest.approx(0.512 * 0.15, rel=0.05)
    assert (study.patients["til_density_tumor"] != before).to_list()[:2] == [True, False]


def test_a_deleted_cache_comes_back_the_same(folder, finished):
    shutil.rmtree(folder / "cache")
    assert run_study(folder, cores=1)
    again, first = contents(folder), contents(finished)
    assert {name: again[name] for name in ("markers", "til_features")} == {
        name: first[name] for name in ("markers", "til_features")
    }


def test_slides_alone_make_a_study(folder):
    (folder / "study.toml").write_text('[[cohort]]\nname = "A"\nslides = "slides"\n[cohort.slide."9.tif"]\nskip = true')
    run_study(folder)
    patients = open_study(folder).patients
    assert patients["patient_id"].to_list() == ["1", "2", "3", "9"]
    assert patients["til_density"].is_not_null().to_list() == [True, True, False, False]


def test_a_users_column_with_a_markers_name_is_kept(folder):
    (folder / "table.csv").write_text("id,age,months,status,TIL_density\n1,50,3,dead,7.5\n2,60,4,dead,8.5")
    run_study(folder)
    patients = open_study(folder).patients
    assert patients["recorded_TIL_density"].to_list() == [7.5, 8.5]
    assert patients["til_density"].min() > 100


def test_bad_input_gives_a_message_and_keeps_the_results(folder):
    before = open_study(folder).build_id
    (folder / "table.csv").unlink()
    assert "table.csv" in hpvscope("run", folder, fails=True)
    assert open_study(folder).build_id == before
    assert "4 patients" in hpvscope("status", folder)
