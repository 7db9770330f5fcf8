import json
from pathlib import Path

import numpy as np
import pytest

from hpvscope.cross_fitting import stratified_folds
from hpvscope.errors import NotEstimable
from hpvscope.til import lasso
from hpvscope.til.lasso import Outcomes
from hpvscope.til.risk import fit_risk, fit_risk_model
from hpvscope.til.scaling import Scaling
from hpvscope.til.settings import TilSettings

R = json.loads(Path(__file__).with_name("glmnet.json").read_bytes())
X = np.array([list(map(float, row)) for row in R["x"]])
OUTCOMES = Outcomes(np.array(R["months"], float), np.array(R["event"], bool))
PENALTIES = np.array(R["penalties"])
QUICK = TilSettings(inner_folds=4, folds=3)


def test_the_grid_and_the_coefficients_are_glmnets():
    scaling = Scaling.fit(X)
    z = scaling.apply(X)
    assert OUTCOMES.largest_penalty(z) * lasso.GRID[:40] == pytest.approx(PENALTIES)
    found = lasso.lasso_path(z, OUTCOMES, PENALTIES[: R["best"] + 1], lasso.FINAL_TOLERANCE)[:, -1] / scaling.sd
    assert found == pytest.approx(R["coefficients"], abs=1e-4)
    assert np.array_equal(found != 0, np.array(R["coefficients"]) != 0)


def test_the_cross_validated_likelihood_is_glmnets():
    likelihood = lasso.cross_validated_likelihood(X, OUTCOMES, np.array(R["folds"]), PENALTIES)
    deviance = -2 * (likelihood - likelihood[0]) / OUTCOMES.event.sum() + R["deviance"][0]
    assert likelihood.argmax() == R["best"]
    assert deviance == pytest.approx(R["deviance"], rel=5e-3)


def test_stopping_early_finds_the_best_of_the_whole_grid():
    folds = stratified_folds(OUTCOMES.event, 5, 0)
    whole = lasso.cross_validated_likelihood(X, OUTCOMES, folds, PENALTIES[0] * lasso.GRID)
    assert len(lasso.choose_penalties(X, OUTCOMES, PENALTIES[0], 5, 0)) == whole.argmax() + 1


def test_scaling_drops_what_carries_nothing_and_bounds_the_rest():
    a, nan = np.array([1.0, 2, 3, 10]), np.nan
    x = np.column_stack([a, np.ones(4), 1 - 2 * a, [1, nan, nan, nan], [4, nan, 0, 1]])
    scaling = Scaling.fit(x)
    assert scaling.columns.tolist() == [0, 4]
    new = np.array([1e9, 0, 0, 0, nan])
    assert scaling.apply(new) == pytest.approx(scaling.apply(x)[3])
    assert scaling.far_outside(new).tolist() == [0]


def test_each_fold_model_is_the_whole_procedure_without_that_fold():
    fit = fit_risk(X, OUTCOMES, QUICK)
    for fold, model in enumerate(fit.fold_models):
        train = fit.folds != fold
        alone, _ = fit_risk_model(X[train], OUTCOMES[train], QUICK.inner_folds, QUICK.seed)
        assert [model.score(row) for row in X] == [alone.score(row) for row in X]
        own = [model.score(row) for row in X[train]]
        assert (np.median(own), np.std(own, ddof=1)) == pytest.approx((0, 1))
    assert fit.signs[1, 0] > 0.9
    assert fit.signs[0, 1] > 0.9
    assert np.median(fit.signs.sum(axis=0)) < 0.1


def test_features_that_never_vary_give_an_empty_model():
    assert fit_risk(np.ones_like(X), OUTCOMES, QUICK).final.is_empty


def test_too_few_events_are_refused():
    with pytest.raises(NotEstimable, match="there are 70 with 3"):
        fit_risk(X, Outcomes(OUTCOMES.months, np.arange(70) < 3), QUICK)
