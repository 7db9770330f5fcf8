import pytest

from tests.engine.analysis.studies import SCORE, SCORE_TIER, make_study, with_fitted_marker


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The patients for whom R's answers are stored, with a fitted marker added."""
    return make_study(tmp_path_factory.mktemp("analysis"), with_fitted_marker(), [SCORE, SCORE_TIER])


@pytest.fixture(scope="session")
def everyone(study):
    return study.select()
