"""Five-year labels, inverse-probability-of-censoring weights and the Brier score that they give."""

from dataclasses import dataclass

import numpy as np

from hpvscope.multitask.settings import HORIZON_MONTHS

DIED, SURVIVED, CENSORED = 0, 1, 2


def label_status(months: np.ndarray, died: np.ndarray) -> np.ndarray:
    """SURVIVED on reaching the horizon, even for a death on it; else DIED or CENSORED."""
    return np.where(months >= HORIZON_MONTHS, SURVIVED, np.where(died, DIED, CENSORED))


def ipcw_weights(months: np.ndarray, died: np.ndarray) -> np.ndarray:
    """One over the chance of being uncensored until just before the label was known; zero where it never was.

    Deaths leave the risk set before censorings at the same time. The weights then sum to the number of patients,
    and the weighted share of survivors is the Kaplan-Meier estimate.
    """
    unknown = label_status(months, died) == CENSORED
    times, censored = np.unique(months[unknown], return_counts=True)
    later = len(months) - np.searchsorted(np.sort(months), times, side="right")
    uncensored = np.concatenate([[1.0], np.cumprod(later / (later + censored))])
    weights = np.zeros(len(months))
    weights[~unknown] = 1 / uncensored[np.searchsorted(times, months[~unknown], side="left")]
    return weights


@dataclass(frozen=True)
class Outcomes:
    """The task and follow-up of some patients."""

    task: np.ndarray
    months: np.ndarray
    died: np.ndarray
    n_tasks: int

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.task[rows], self.months[rows], self.died[rows], self.n_tasks)

    @property
    def status(self) -> np.ndarray:
        return label_status(self.months, self.died)

    @property
    def survived(self) -> np.ndarray:
        return (self.months >= HORIZON_MONTHS).astype(np.float64)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.task, minlength=self.n_tasks)

    def weights(self) -> np.ndarray:
        """Censoring is estimated within each task, from these patients alone."""
        weights = np.zeros(len(self.task))
        for task in range(self.n_tasks):
            rows = np.flatnonzero(self.task == task)
            weights[rows] = ipcw_weights(self.months[rows], self.died[rows])
        return weights

    def squared_errors(self, survival: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Weighted and summed by task. Divide by `sizes`, which count censored patients too, for Brier scores."""
        return np.bincount(self.task, weights * (self.survived - survival) ** 2, minlength=self.n_tasks)
