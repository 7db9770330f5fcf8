"""The TIL risk model of one endpoint: a lasso Cox fit to all training patients, and one without each fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpvscope.cross_fitting import stratified_folds
from hpvscope.errors import NotEstimable
from hpvscope.progress import Progress, no_progress
from hpvscope.til.lasso import FINAL_TOLERANCE, SEARCH_TOLERANCE, Outcomes, choose_penalties, lasso_path
from hpvscope.til.scaling import Scaling
from hpvscope.til.settings import TilSettings

MIN_PATIENTS, MIN_EVENTS = 20, 10
RESAMPLES = 50


@dataclass(frozen=True)
class RiskModel:
    """Its scores have median 0 and SD 1 on its own training rows, so that every model's cut-off is zero."""

    scaling: Scaling
    coefficients: np.ndarray
    center: float = 0.0
    spread: float = 1.0

    @property
    def is_empty(self) -> bool:
        return len(self.coefficients) == 0

    def score(self, vector: np.ndarray) -> float:
        return float(((self.scaling.apply(vector) * self.coefficients).sum() - self.center) / self.spread)

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        own = {"coefficients": self.coefficients, "center_spread": np.array([self.center, self.spread])}
        return {f"{prefix}.{name}": array for name, array in (vars(self.scaling) | own).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Self:
        own = {name.removeprefix(f"{prefix}."): a for name, a in arrays.items() if name.startswith(f"{prefix}.")}
        coefficients, (center, spread) = own.pop("coefficients"), own.pop("center_spread")
        return cls(Scaling(**own), coefficients, center, spread)


@dataclass(frozen=True)
class RiskFit:
    final: RiskModel
    penalty: float
    folds: np.ndarray  # of each training row
    fold_models: list[RiskModel]  # none if the final model is empty
    signs: np.ndarray  # (2, features): the shares of resampled fits with a negative and a positive coefficient


def fit_risk_model(x: np.ndarray, outcomes: Outcomes, inner_folds: int, seed: int) -> tuple[RiskModel, np.ndarray]:
    """The model, and the penalties down to the chosen one."""
    scaling = Scaling.fit(x)
    z = scaling.apply(x)
    penalties = choose_penalties(x, outcomes, outcomes.largest_penalty(z), inner_folds, seed)
    coefficients = np.zeros(z.shape[1])
    if len(penalties) > 1:
        coefficients = lasso_path(z, outcomes, penalties, FINAL_TOLERANCE)[:, -1]
    kept = coefficients != 0
    unscaled = RiskModel(scaling.subset(kept), coefficients[kept])
    if unscaled.is_empty:
        return unscaled, penalties
    scores = np.array([unscaled.score(row) for row in x])
    return RiskModel(unscaled.scaling, unscaled.coefficients, float(np.median(scores)), scores.std(ddof=1)), penalties


def fit_risk(x: np.ndarray, outcomes: Outcomes, settings: TilSettings, progress: Progress = no_progress) -> RiskFit:
    """Scaling, selection and the choice of penalty are all repeated inside each fold."""
    events = int(outcomes.event.sum())
    if len(x) < MIN_PATIENTS or events < MIN_EVENTS:
        raise NotEstimable(
            f"It needs {MIN_PATIENTS} training patients with {MIN_EVENTS} events, and there are {len(x)} with {events}."
        )
    step, total = "Fitting TIL risk", settings.folds + 2
    progress(step, 0, total)
    final, penalties = fit_risk_model(x, outcomes, settings.inner_folds, settings.seed)
    folds = stratified_folds(outcomes.event, settings.folds, settings.seed)
    fold_models, signs = [], np.zeros((2, x.shape[1]))
    if not final.is_empty:
        for fold in range(settings.folds):
            progress(step, fold + 1, total)
            train = folds != fold
            fold_models.append(fit_risk_model(x[train], outcomes[train], settings.inner_folds, settings.seed)[0])
        signs = _resampled_signs(x, outcomes, penalties, settings.seed)
    progress(step, total, total)
    return RiskFit(final, float(penalties[-1]), folds, fold_models, signs)


def _resampled_signs(x: np.ndarray, outcomes: Outcomes, penalties: np.ndarray, seed: int) -> np.ndarray:
    """Refits at the chosen penalty, each without a random fifth of the patients."""
    counts = np.zeros((2, x.shape[1]))
    for resample in range(RESAMPLES):
        rows = stratified_folds(outcomes.event, 5, abs(seed) + 1 + resample) > 0
        scaling = Scaling.fit(x[rows])
        coefficients = lasso_path(scaling.apply(x[rows]), outcomes[rows], penalties, SEARCH_TOLERANCE)[:, -1]
        counts[:, scaling.columns] += [coefficients < 0, coefficients > 0]
    return counts / RESAMPLES
