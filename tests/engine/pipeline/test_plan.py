from hpvscope.pipeline.plan import make_plan
from hpvscope.study.folder import StudyFolder
from tests.engine.pipeline.studies import write_study


def test_embeddings_moved_to_another_patients_folder_are_a_change(tmp_path):
    folder = StudyFolder.at(write_study(tmp_path, cohort='embeddings = "features"'))
    (tmp_path / "features/1").mkdir(parents=True)
    (tmp_path / "features/1/HE.h5").write_text("x")
    before = make_plan(folder).keys
    assert make_plan(folder).keys == before
    (tmp_path / "features/1").rename(tmp_path / "features/2")
    assert make_plan(folder).keys["hpv"] != before["hpv"]
