import numpy as np
import pytest

from hpvscope import open_study
from hpvscope.analysis.survival import survival_curves
from hpvscope.demo.painting import paint_slide
from hpvscope.demo.patients import simulate_patients
from hpvscope.demo.study import simulate_study
from hpvscope.errors import InputError
from hpvscope.study.folder import StudyFolder
from tests.checks.demo_recovery import recovered_effects


def test_every_slide_went_through_the_pipeline(demo_study):
    study = open_study(demo_study)
    slides = study.table("slides")
    assert study.simulated
    assert slides["simulated"].all()
    assert slides.filter(cohort="Hospital A", status="scored").height == 80
    assert slides.filter(status="scored").height == slides.height - 1 >= 160
    assert set(study.table("til_features").group_by("patient_id").len()["len"]) == {2952}
    assert study.table("mtl_tasks", grouping="Ten sites")["task_order"].count() == 10


def test_the_validation_cohorts_recover_the_planted_effects(demo_study):
    effects = recovered_effects(demo_study)
    assert all(found for found, _ in effects.values()), effects


def test_a_seed_gives_the_same_patients_and_pixels():
    def draw(seed):
        rng = np.random.default_rng(seed)
        table, histologies = simulate_patients("X", 5, rng)
        return table.rows(), paint_slide(histologies[0], (1, 1), rng).tobytes()

    assert draw(3) == draw(3) != draw(4)


def test_other_files_and_other_seeds_are_left_alone(demo_study, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        simulate_study(StudyFolder(tmp_path))
    with pytest.raises(InputError, match="demo of seed 0"):
        simulate_study(StudyFolder(demo_study), seed=1)


def test_a_filter_on_a_fitted_marker_does_not_pool_its_bases(demo_study):
    picked = open_study(demo_study).select(where="hpv_ps_tier=high")
    assert picked.frame["hpv_ps_basis"].n_unique() == 2
    context = survival_curves(picked, "sex").context
    assert (context.basis, set(context.cohorts)) == ("external", {"Hospital B", "Hospital C"})
