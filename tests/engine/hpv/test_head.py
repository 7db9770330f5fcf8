import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from sklearn.linear_model import LogisticRegression

from hpvscope.cross_fitting import stratified_folds
from hpvscope.errors import NotEstimable
from hpvscope.hpv.head import Patches, assign_folds, fit_heads
from hpvscope.hpv.labels import training_labels
from hpvscope.hpv.score import components, hpv_ps, locked_cutoffs, tier


def sample(positive, effect, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, 9, len(positive))
    own = rng.normal(size=(len(positive), 12)) + effect * positive[:, None]
    return Patches(rng.normal(own.repeat(counts, axis=0)).astype(np.float32) + 5, counts, positive)


def test_score_and_tiers():
    logits = np.array([-1.0, 0.0, 0.5, 4.0])
    assert hpv_ps(logits) == 4.25
    assert components(logits) == pytest.approx({"median": 0.25, "max": 4, "spread": 2.174665, "patches": 4})
    cutoffs = locked_cutoffs(list(range(11)))
    assert [tier(score, cutoffs) for score in (2.9, 3, 7, 7.1)] == ["low", "medium", "medium", "high"]


def test_labels_need_concordance():
    yes, no = "positive", "negative"
    rows = [
        (yes, yes, yes),
        (no, no, no),
        (yes, no, yes),
        (yes, None, no),
        (yes, None, yes),
        (None, no, no),
        (None, None, yes),
    ]
    labels = training_labels(pl.DataFrame(rows, ["p16", "hpv_dna", "hpv"], orient="row"))
    assert labels["positive"].to_list() == [True, False, None, None, True, False, True]
    assert labels["source"].to_list()[3:] == [
        "discordant, left out",
        "p16 only",
        "HPV DNA only",
        "HPV status as recorded",
    ]


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.integers(2, 10), st.integers(-5, 5))
def test_folds_share_each_class_evenly(labels, n_folds, seed):
    labels = np.array(labels)
    folds = stratified_folds(labels, n_folds, seed)
    for rows in (labels, ~labels, labels | ~labels):
        assert np.ptp(np.bincount(folds[rows], minlength=n_folds)) <= 1


def test_one_class_is_refused():
    with pytest.raises(NotEstimable, match="there are 9 and 0"):
        assign_folds(np.ones(9, bool), 5, 0)


def test_the_head_is_a_class_weighted_ridge_regression():
    positive = np.arange(60) < 15
    patches, folds = sample(positive, 0.6), assign_folds(positive, 3, 0)
    heads, train = fit_heads(patches, folds, 3, 0), patches.of(folds != 0)
    sd = train.embeddings.std(axis=0)
    weights = (np.where(train.positive, 1 / 20, 1 / 60) / train.counts).repeat(train.counts)
    exact = LogisticRegression(C=1 / heads.penalties[0], tol=1e-10, solver="newton-cholesky")
    exact.fit(train.embeddings / sd.astype(float), train.positive.repeat(train.counts), weights)
    assert heads.weights[0] == pytest.approx(exact.coef_[0] / sd, abs=0.02)


def test_a_fold_model_does_not_depend_on_its_own_patients():
    positive = np.arange(45) < 15
    patches, folds = sample(positive, 0.6), assign_folds(positive, 3, 0)
    before = fit_heads(patches, folds, 3, 0)
    patches.embeddings[(folds == 1).repeat(patches.counts)] *= -3
    assert np.array_equal(fit_heads(patches, folds, 3, 0).weights[1], before.weights[1])


def test_shuffled_labels_give_chance_scores():
    aucs, p_values = [], []
    for seed in range(40):
        positive = np.random.default_rng(seed).permutation(np.arange(50) < 13)
        patches, folds = sample(positive, 0), assign_folds(positive, 5, 0)
        heads = fit_heads(patches, folds, 2, 0)
        own = zip(patches.by_patient(patches.embeddings), folds, strict=True)
        scores = np.array([hpv_ps(heads.logits(embeddings, fold)) for embeddings, fold in own])
        test = mannwhitneyu(scores[positive], scores[~positive])
        aucs.append(test.statistic / (13 * 37))
        p_values.append(test.pvalue)
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)
    assert np.mean(np.array(p_values) < 0.05) <= 0.1
