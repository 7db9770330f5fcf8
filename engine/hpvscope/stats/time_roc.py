"""The ROC curve for an event by a given time, with censoring weights (Uno 2007) and Blanche's (2013) variance."""

import numpy as np

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Estimate, Flags, Floats
from hpvscope.stats.risk_sets import RiskSets
from hpvscope.stats.roc import Roc


def cases_and_controls(months: Floats, event: Flags, horizon_months: float) -> tuple[Flags, Flags]:
    """Those with an event by the horizon, and those known to be free of it then."""
    case = event & (months <= horizon_months)
    return case, ~case & (months >= horizon_months)


def time_dependent_roc(months: Floats, event: Flags, risk: Floats, horizon_months: float) -> tuple[Roc, Estimate]:
    case, control = cases_and_controls(months, event, horizon_months)
    if not control.any():
        raise NotEstimable(f"no patient is followed past {horizon_months:g} months")
    if not case.any():
        raise NotEstimable(f"there are no events by {horizon_months:g} months")
    # An event tied with a censoring comes first, so it is not at risk of that censoring.
    censoring = RiskSets(np.where(event, np.nextafter(months, -np.inf), months), ~event)
    at_risk = censoring.at_risk()
    hazard = censoring.deaths / at_risk
    weights = np.zeros(len(months))
    weights[case] = 1 / np.cumprod(1 - hazard)[censoring.slot[case]]
    known = case | control
    roc = Roc(risk[known], case[known], weights[known])

    influence = np.zeros(len(months))
    influence[known] = roc.deviations
    from_cases = influence * weights / weights.sum()
    through_weights = censoring.at_risk(from_cases) / at_risk
    influence = from_cases + influence * control / control.sum()
    influence += ~event * through_weights[censoring.slot] - np.cumsum(through_weights * hazard)[censoring.slot]
    error = float(np.linalg.norm(influence)) if min(case.sum(), control.sum()) > 1 else np.nan
    return roc, Estimate.wald(roc.area, error, (0, 1))
