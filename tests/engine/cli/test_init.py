from typer.testing import CliRunner

from hpvscope.cli.app import app
from hpvscope.study.config import load_config


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)])


def test_prints_its_guess_with_counts_and_never_overwrites(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,HPV,time,status\nP1,pos,5,Dead\nP2,neg,9,Alive\nP3,pos,7,Alive\n")
    first = init(tmp_path / "study", "--table", table)
    assert "3 patients" in first.output
    assert "negative (1), positive (2)" in first.output
    assert "In which unit is 'time'" in first.output
    (config := tmp_path / "study" / "study.toml").write_text("edited")
    assert "already exists" in str(init(tmp_path / "study", "--table", table).exception)
    assert config.read_text() == "edited"


def test_slides_without_a_table(tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans" / "P1.svs").touch()
    assert "1 slide." in init(tmp_path, "--slides", tmp_path / "scans").output
    (cohort,) = load_config(tmp_path / "study.toml").cohort
    assert (cohort.slides, cohort.tables) == ("scans", ())


def test_a_missing_table_leaves_nothing_behind(tmp_path):
    assert "does not exist" in str(init(tmp_path / "study", "--table", tmp_path / "t.csv").exception)
    assert not (tmp_path / "study").exists()
