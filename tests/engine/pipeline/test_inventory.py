import polars as pl
import pytest

from hpvscope.errors import InputError
from hpvscope.pipeline.inventory import assign_patients, find_slides
from hpvscope.study.config import load_config
from hpvscope.study.folder import StudyFolder
from tests.engine.pipeline.studies import write_study


def inventory(root, files, cohort="", ending="", **columns):
    write_study(root, cohort=f'slides = "slides"\n{cohort}', ending=ending)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    folder = StudyFolder.at(root)
    config = load_config(folder.config)
    entries = find_slides(config, folder)
    assign_patients(entries, config, pl.DataFrame({"cohort": "A", "patient_id": ["1", "2", "3"], **columns}))
    return {entry.name: entry for entry in entries}


def owners(entries):
    return {name: entry.status or entry.patient_id for name, entry in entries.items()}


def test_matches_by_name_and_passes_over_other_files(tmp_path):
    names = ("1_a.svs", "1_b.SVS", "deep/2.tif", "44.svs", "._1.svs", "notes.txt")
    entries = inventory(tmp_path, {f"slides/{name}": name for name in names})
    assert owners(entries) == {"1_a.svs": "1", "1_b.SVS": "1", "deep/2.tif": "2", "44.svs": "unmatched"}


def test_a_slide_column_replaces_matching_by_name(tmp_path):
    files = {f"slides/{name}": name for name in ("1.svs", "2.svs", "x.svs", "y.svs")}
    entries = inventory(tmp_path, files, slide=["X.svs; y", None, "1"])
    assert owners(entries) == {"1.svs": "3", "2.svs": "unmatched", "x.svs": "1", "y.svs": "1"}


def test_slide_table_and_overrides(tmp_path):
    files = {f"slides/{name}.svs": name for name in "abcd"}
    files["slides.csv"] = (
        "Slide;Patient ID;MPP;Specimen;Timing\na;1;n/a;;\nb.svs;2;0,25;Lymph node;\n"
        "c;3;0,25;Primary;post-treatment\nd;3;0,25;primary;pre-treatment\n"
    )
    ending = '[cohort.slide."d.svs"]\nmpp = 0.5\n[cohort.slide."[cd]*"]\nmpp = 0.4'
    entries = inventory(tmp_path, files, 'slide_table = "slides.csv"', ending)
    assert owners(entries) == {"a.svs": "1", "b.svs": "not used", "c.svs": "not used", "d.svs": "3"}
    assert [entry.facts.mpp for entry in entries.values()] == [None, 0.25, 0.4, 0.5]


def test_a_copy_counts_once_and_never_for_two_patients(tmp_path):
    files = {"slides/1.svs": "x", "slides/1_copy.svs": "x", "slides/2.svs": "y", "slides/3.svs": "y"}
    states = owners(inventory(tmp_path, files))
    assert states == {"1.svs": "1", "1_copy.svs": "not used", "2.svs": "not used", "3.svs": "not used"}


def test_one_slide_in_two_cohorts_is_refused(tmp_path):
    with pytest.raises(InputError, match="same slide"):
        inventory(tmp_path, {"slides/1.svs": "x", "more/9.svs": "x"}, ending='[[cohort]]\nname = "B"\nslides = "more"')


def test_outlines_find_their_slide_or_stop_the_run(tmp_path):
    entries = inventory(tmp_path, {"slides/1.svs": "x", "slides/2.svs": "y", "outlines/2.GeoJSON": "{}"})
    assert [entry.outline for entry in entries.values()] == [None, "outlines/2.GeoJSON"]
    with pytest.raises(InputError, match="named after no slide"):
        inventory(tmp_path, {"outlines/22.geojson": "{}"})


def test_an_override_for_no_file_is_an_error(tmp_path):
    with pytest.raises(InputError, match="names no file"):
        inventory(tmp_path, {"slides/1.svs": "x"}, ending='[cohort.slide."l.svs"]\nmpp = 0.5')
