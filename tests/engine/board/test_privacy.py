from hpvscope import open_study
from hpvscope.board.cases import patient_card
from hpvscope.board.facts import clinical_facts
from hpvscope.pipeline.run import run_study
from tests.engine.pipeline.studies import write_study


def test_an_accession_number_or_a_date_is_no_specimen_type():
    assert clinical_facts({"specimen": "s19-10432", "timing": "3.4.21"}, [])["Specimen"] == "not recorded"
    assert clinical_facts({"specimen": "biopsy", "timing": "2021-03-04"}, [])["Specimen"] == "biopsy"


def test_no_reason_names_a_patients_file(tmp_path):
    write_study(tmp_path, ids=("K71", "K72", "K73"), slides=["K73 Poe.tif"])
    for name in ("K71 Jane Doe Jr. HE.svs", "K72 John Roe HE.svs"):
        (tmp_path / "slides" / name).write_text("the same scan")
    (tmp_path / "outlines").mkdir()
    (tmp_path / "outlines/K73 Poe.geojson").write_text("{")
    run_study(tmp_path, cores=1)
    study = open_study(tmp_path)
    for patient, why in {"K71": "same slide as another", "K72": "copy of another", "K73": "could not be read"}.items():
        shown = patient_card(study, "A", patient).model_dump_json()
        assert why in shown
        assert not any(name in shown for name in ("K7", "Doe", "Roe", "Poe"))
