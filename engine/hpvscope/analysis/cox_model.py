"""One Cox model as it is reported: the choice of Firth's penalty, and a row or a reason for each term."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from hpvscope.analysis.design import Design
from hpvscope.errors import NotEstimable
from hpvscope.stats.cox import CoxFit, fit_cox
from hpvscope.stats.firth import refit_with_firth
from hpvscope.stats.results import Floats
from hpvscope.stats.risk_sets import RiskSets

Firth = Literal["auto", "always", "never"]
SPARSE_EVENTS = 5
# Firth's profile intervals cost about patients × (terms³ + 40); the automatic limit is about a second.
_FIRTH_LIMIT = {"never": 0, "auto": 5e6, "always": 2e8}
_FIRTH_NOTE = "Firth's penalty was used ({why}), with Breslow's ties and profile-likelihood intervals and p-values."


@dataclass(frozen=True, eq=False)
class CoxModel:
    sets: RiskSets
    design: Design
    fit: CoxFit
    notes: tuple[str, ...] = ()

    def rows(self, n_terms: int | None = None) -> list[dict[str, Any]]:
        ratios = np.exp(np.clip([self.fit.beta, self.fit.low, self.fit.high], -700, 700))
        rows = []
        for index, term in enumerate(self.design.terms[:n_terms]):
            counts = _counts(self.sets, self.design, index)
            reason = self._why_aliased(index, counts) if self.fit.aliased[index] else self._why_unstable(index, counts)
            row = asdict(term) | counts | {"reason": reason}
            if not row["reason"]:
                row |= dict(zip(("hr", "low", "high"), ratios[:, index], strict=True)) | {"p": self.fit.p[index]}
            rows.append(row)
        return rows

    def primary_estimate(self) -> tuple[Floats, Floats]:
        """The marker's coefficients, NaN where there is none, and their covariance."""
        own = slice(self.design.n_primary)
        covariance = self.fit.covariance[own, own]
        lacking = np.isnan(covariance.diagonal()) | [bool(row["reason"]) for row in self.rows(self.design.n_primary)]
        return np.where(lacking, np.nan, self.fit.beta[own]), covariance

    def _why_unstable(self, index: int, counts: dict[str, int]) -> str | None:
        fit = self.fit
        if fit.diverging[index]:
            return "the ratio is zero or infinite, as when a group has no events"
        # Firth's penalty acts like half an event, which alone can make a tiny group without any look the worse off.
        if counts.get("events" if fit.beta[index] > 0 else "reference_events") == 0:
            return "a group has no events, and too little follow-up to tell what that means"
        if not np.isfinite([fit.low[index], fit.high[index], fit.p[index]]).all():
            return "there are too few events to find an interval"
        return None

    def _why_aliased(self, index: int, counts: dict[str, int]) -> str:
        terms, varies = self.design.terms, np.ptp(self.design.x, axis=0) > 0
        if not varies[index]:
            return "no patient is in one of the groups" if terms[index].level else "it is the same for everyone"
        if terms[index].level and not counts["reference_n"]:
            return "no patient is in the reference group"
        others = {terms[i].variable for i in np.flatnonzero(self.fit.aliased & varies)} - {terms[index].variable}
        if others:
            return f"it cannot be told apart from {', '.join(sorted(others))}; remove one of them"
        within = " of the same cohort" * (len(self.sets.stratum_slots) > 1)
        return f"it does not vary among patients{within} who are at risk together"


def fit_model(sets: RiskSets, design: Design, firth: Firth, reported: int | None = None) -> CoxModel:
    """`reported` limits the costly profile intervals to the first terms."""
    fit = fit_cox(sets, design.x)
    why = "on request" if firth == "always" else _why_firth(sets, design, fit)
    if not why or not fit.fitted.any():
        return CoxModel(sets, design, fit)
    size = sets.n * (float(fit.fitted.sum() + len(sets.stratum_slots) - 1) ** 3 + 40)
    try:
        if size > _FIRTH_LIMIT[firth]:
            raise NotEstimable("the model is too large for Firth's penalty; use fewer terms or patients")
        penalized = refit_with_firth(sets, design.x, fit, reported)
    except NotEstimable:
        if firth == "always":
            raise
        return CoxModel(sets, design, fit, (f"Some intervals are unreliable without Firth's penalty: {why}.",))
    notes = [_FIRTH_NOTE.format(why=why)]
    if len(sets.stratum_slots) > 1:
        notes.append("Under Firth's penalty, cohort is a covariate instead of a stratum.")
    return CoxModel(sets, design, penalized, tuple(notes))


def _why_firth(sets: RiskSets, design: Design, fit: CoxFit) -> str | None:
    if fit.diverging.any():
        return "the ordinary estimate is infinite, as when a group has no events"
    if sets.n_events < SPARSE_EVENTS * fit.fitted.sum():
        return f"there are fewer than {SPARSE_EVENTS} events per term"
    for index in np.flatnonzero(~fit.aliased[: design.n_primary]).tolist():
        counts = _counts(sets, design, index)
        if min(counts["events"], counts.get("reference_events", SPARSE_EVENTS)) < SPARSE_EVENTS:
            return f"a group has fewer than {SPARSE_EVENTS} events"
    return None


def _counts(sets: RiskSets, design: Design, index: int) -> dict[str, int]:
    term = design.terms[index]
    if term.level is None:
        return {"n": sets.n, "events": sets.n_events}
    inside = design.x[:, index] > 0
    reference = ~np.any([design.x[:, column] > 0 for column in design.columns_of(term.variable)], axis=0)
    masks = {"n": inside, "events": inside & sets.event}
    masks |= {"reference_n": reference, "reference_events": reference & sets.event}
    return {name: int(np.count_nonzero(mask)) for name, mask in masks.items()}
