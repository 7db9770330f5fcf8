import numpy as np
import pytest

from hpvscope.errors import NotEstimable
from hpvscope.stats.agreement import lights_kappa
from hpvscope.stats.comparisons import compare_counts, compare_values
from tests.engine.stats.reference import PATIENTS, SCORE, R, close, codes

AGE = PATIENTS["age"].to_numpy()


def counts(name, n=None):
    table = np.zeros((4, 2), int)  # with an empty row, which must not count
    np.add.at(table, (codes(name)[:n], codes("hpv")[:n]), 1)
    return table


def split(values, name):
    groups = codes(name)[: len(values)]
    return [values[groups == group] for group in range(groups.max() + 1)]


def test_each_test_is_chosen_by_the_data_and_equals_r():
    found = {
        "chi_squared": compare_counts(counts("stage")),
        "fisher": compare_counts(counts("sex", 24)),
        "mann_whitney": compare_values(split(AGE, "hpv")),
        "mann_whitney_exact": compare_values(split(SCORE[:24] + np.arange(24) * 1e-6, "hpv")),
        "kruskal": compare_values(split(AGE, "stage")),
    }
    for name, test in found.items():
        assert test.p == close(R["baseline"][name]), name
    assert compare_counts(counts("stage", 24)).p == pytest.approx(R["baseline"]["fisher_wide"], abs=0.015)


def test_one_value_is_not_compared():
    assert compare_values([np.ones(3), np.ones(2)]).reason
    assert compare_counts(np.array([[3, 4], [0, 0]])).reason


def test_lights_kappa_is_the_mean_of_the_pairs_with_a_case_bootstrap():
    calls = np.column_stack([codes(f"pathologist_{rater}") == 1 for rater in "abc"])
    kappa, pairs = lights_kappa(calls)
    assert [*pairs, kappa.value] == close([*R["kappa"], np.mean(R["kappa"])])
    rng = np.random.default_rng(1)
    resampled = [lights_kappa(rng.choice(calls, len(calls)), resamples=1)[0].value for _ in range(500)]
    assert [kappa.low, kappa.high] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.012)


def test_kappa_of_raters_who_never_vary_is_not_estimable():
    with pytest.raises(NotEstimable, match="same call"):
        lights_kappa(np.ones((5, 2), bool))
