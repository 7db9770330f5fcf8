"""Cox regression with Firth's penalty, which stays finite when a group has no events (Heinze and Schemper 2001)."""

import warnings
from dataclasses import replace

import numpy as np

from hpvscope.errors import NotEstimable
from hpvscope.stats.cox import CoxFit, standardized
from hpvscope.stats.results import Floats
from hpvscope.stats.risk_sets import RiskSets


def refit_with_firth(sets: RiskSets, x: Floats, ordinary: CoxFit, reported: int | None = None) -> CoxFit:
    """With Breslow's ties, and profile-likelihood intervals and p-values for the first `reported` columns.

    firthmodels has no strata, so they enter as covariates.
    """
    from firthmodels import FirthCoxPH

    k, fitted = x.shape[1], np.flatnonzero(ordinary.fitted)
    informative = np.isin(sets.strata, np.unique(sets.strata[sets.event]))
    strata = sets.strata[informative]
    rows, spread = standardized(np.column_stack([x[informative][:, fitted], strata[:, None] == np.unique(strata)[1:]]))
    own, spread = slice(len(fitted)), spread[: len(fitted)]
    profiled = [i for i, column in enumerate(fitted) if column < (reported or k) and not ordinary.aliased[column]]
    # The Numba back end would compile for longer than these small fits take.
    model = FirthCoxPH(backend="numpy", max_iter=200, max_step=2.5, max_halfstep=10)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            model.fit(rows.T, (sets.event[informative], sets.months[informative]))
            if not model.converged_:
                raise NotEstimable("the model did not converge, even with Firth's penalty; use fewer variables")
            limits = model.lrt(profiled).conf_int(method="pl", features=profiled, max_iter=200)
    except np.linalg.LinAlgError as error:
        raise NotEstimable("there are too few events to tell the variables apart; use fewer variables") from error

    beta, low, high, p = np.zeros(k), np.full(k, np.nan), np.full(k, np.nan), np.full(k, np.nan)
    beta[fitted], p[fitted] = model.coef_[own] / spread, model.lrt_pvalues_[own]
    low[fitted], high[fitted] = limits[own].T / spread
    covariance = np.full((k, k), np.nan)
    if model._cov is not None:
        covariance[np.ix_(fitted, fitted)] = model._cov[own, own] / np.outer(spread, spread)
    estimates = {"beta": beta, "covariance": covariance, "low": low, "high": high, "p": p}
    return replace(ordinary, **estimates, loglik=model.loglik_, diverging=np.zeros(k, np.bool_), method="Firth")  # type: ignore[arg-type]
