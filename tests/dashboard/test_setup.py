import time

import pytest
from streamlit.testing.v1 import AppTest

from hpvscope.errors import InputError
from hpvscope.study import edits
from hpvscope.study.config import load_config
from hpvscope.study.folder import StudyFolder
from hpvscope.study.guess.study import guess_study
from hpvscope_dashboard.server import runs

TABLE = b"patient_id,age\n1,50\n2,60\n"


@pytest.fixture
def folder(tmp_path):
    return StudyFolder.at(tmp_path / "study")


def page(root):
    from hpvscope_dashboard.views.setup import show

    show(root)


def add(folder, name, role="training"):
    table = edits.store_upload(folder, "patients.csv", TABLE)
    text = guess_study(folder.root, [table]).text
    edits.add_cohort(folder, text, name, role)
    return text


@pytest.mark.parametrize("name", ["../../study.toml", "C:\\Users\\me\\a.csv", "..", "a:b?.csv", "x" * 400 + ".csv"])
def test_an_upload_lands_in_tables_and_replaces_nothing(folder, name):
    paths = [edits.store_upload(folder, name, content) for content in (b"first", b"second")]
    assert [path.parent for path in paths] == [folder.root / "tables"] * 2
    assert [path.read_bytes() for path in paths] == [b"first", b"second"]


def test_the_browser_writes_what_init_writes(folder):
    text = add(folder, "study")
    assert folder.config.read_text() == text


def test_cohorts_are_added_changed_and_removed_around_the_users_own_lines(folder):
    add(folder, "First")
    with folder.config.open("a") as config:
        config.write("\n[models.hpv]\nseed = 7  # mine\n")
    add(folder, 'Second "B"', "validation")
    with pytest.raises(InputError, match="already has a cohort"):
        add(folder, "first")
    edits.change_cohort(folder, "First", slides="C:\\slides")
    config = load_config(folder.config)
    assert [(c.name, c.role, c.slides, c.tables[0].file) for c in config.cohort] == [
        ("First", "training", "C:\\slides", "tables/patients.csv"),
        ('Second "B"', "validation", None, "tables/patients-2.csv"),
    ]
    edits.remove_cohort(folder, "First")
    assert [cohort.name for cohort in load_config(folder.config).cohort] == ['Second "B"']
    edits.remove_cohort(folder, 'Second "B"')
    add(folder, "Third")
    assert [cohort.columns["age"].column for cohort in load_config(folder.config).cohort] == ["age"]
    assert "seed = 7  # mine" in folder.config.read_text()


def test_a_run_that_cannot_start_says_why_and_one_can_be_stopped(folder):
    add(folder, "First")
    runs.start(folder)
    assert runs.is_running(folder)
    runs.stop(folder)
    assert runs.progress(folder).state == "stopped"

    folder.config.write_text("[[cohort]]\nname = 'A'\nslids = 'x'\n")
    runs.start(folder)
    while runs.is_running(folder):
        time.sleep(0.1)
    assert runs.progress(folder).state == "failed"
    assert "slids: is not a known setting" in runs.progress(folder).message


@pytest.mark.parametrize(("shared", "buttons"), [("", 3), ("https://hpv.example.org", 0)])
def test_a_shared_study_cannot_be_changed(folder, monkeypatch, shared, buttons):
    add(folder, "First")
    monkeypatch.setenv("HPVSCOPE_SHARED", shared)
    app = AppTest.from_function(page, args=(folder.root,), default_timeout=60).run()
    assert (len(app.exception), len(app.button)) == (0, buttons)


def test_slides_alone_start_a_study_and_their_folder_can_be_moved(folder, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(runs, "start", started.append)
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / "P1.svs").write_bytes(b"counted, and not opened before the run")
    app = AppTest.from_function(page, args=(folder.root,), default_timeout=60).run()
    app.text_input[0].set_value(f'"{tmp_path / "scans"}"').run()
    assert "**1 slide**" in [line.value for line in app.markdown]
    app.button[0].click().run()
    assert started == [folder]

    app = AppTest.from_function(page, args=(folder.root,), default_timeout=60).run()
    moved = (tmp_path / "scans").rename(tmp_path / "moved")
    app.text_input[0].set_value(str(moved))
    next(button for button in app.button if button.label == "Save").click().run()
    assert not app.exception
    assert folder.resolve(load_config(folder.config).cohort[0].slides) == moved
