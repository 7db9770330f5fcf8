import duckdb
import pytest

from hpvscope import open_study
from hpvscope.errors import InputError, NewerFormat
from hpvscope.pipeline.run import run_study
from tests.engine.pipeline.studies import write_study

ODD_ID = "x'); DROP TABLE patients; --"


@pytest.fixture
def folder(tmp_path):
    folder = write_study(tmp_path / "Bob's [study] µ", ids=("001", "002", ODD_ID))
    run_study(folder)
    return folder


def test_opens_in_a_plain_client_with_the_fixed_names(folder):
    with duckdb.connect(folder / "results.duckdb") as client:
        tables = {name for (name,) in client.sql("SHOW TABLES").fetchall()}
        rows = client.sql(
            "SELECT cohort, patient_id, age, site, hpv, p16, os_months, os_event FROM patients"
        ).fetchall()
    fixed = {"patients", "slides", "patch_scores", "til_features", "markers", "mtl_predictions", "mtl_task_relations"}
    assert tables >= fixed | {"runs"}
    assert rows[1] == ("A", "002", 51, None, None, None, 11, True)


def test_selection_records_each_step(folder):
    selection = open_study(folder).select(where=["age>=51"], ids=["001", ODD_ID])
    assert [(step.n, step.excluded) for step in selection.steps] == [(3, 0), (2, 1), (1, 1)]
    assert selection.frame["patient_id"].to_list() == [ODD_ID]
    assert open_study(folder).table("patients", patient_id=ODD_ID).height == 1


def test_sql_can_neither_write_nor_read_other_files(folder):
    study = open_study(folder)
    with pytest.raises(duckdb.Error, match="read-only"):
        study.sql("DELETE FROM patients")
    with pytest.raises(duckdb.PermissionException):
        study.sql("FROM read_csv(?)", [str(folder / "table.csv")])


def test_an_open_study_never_mixes_two_builds(folder):
    before = open_study(folder)
    write_study(folder, ids=("001",))
    run_study(folder)
    assert len(open_study(folder).select()) == 1
    assert open_study(folder).table("runs").height == 2
    with pytest.raises(InputError, match="Open the study again"):
        before.select()


def test_a_newer_format_is_neither_read_nor_replaced(folder):
    with duckdb.connect(folder / "results.duckdb") as client:
        client.execute("UPDATE meta SET format_version = 99")
    for action in (open_study, run_study):
        with pytest.raises(NewerFormat, match="Upgrade hpvscope"):
            action(folder)


def test_a_damaged_file_is_named_and_rebuilt(folder):
    (folder / "results.duckdb").write_bytes(b"not a database" * 1000)
    with pytest.raises(InputError, match="cannot be opened"):
        open_study(folder)
    assert run_study(folder)
    assert len(open_study(folder).select()) == 3
