"""Folds and splits of patients, stratified by task and by whether they died, survived or were censored."""

import numpy as np

from hpvscope.multitask.ipcw import CENSORED, Outcomes


def _shuffled_strata(outcomes: Outcomes, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows, stratum by stratum and in random order within each, and the stratum of each of them."""
    strata = outcomes.task * (CENSORED + 1) + outcomes.status
    rows = np.lexsort((rng.random(len(strata)), strata))
    return rows, strata[rows]


def assign_folds(outcomes: Outcomes, folds: int, rng: np.random.Generator) -> np.ndarray:
    rows, _ = _shuffled_strata(outcomes, rng)
    fold = np.empty(len(rows), dtype=np.int64)
    fold[rows] = np.arange(len(rows)) % folds
    return fold


def choose_test_rows(outcomes: Outcomes, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask holding `share` of each stratum, and at least one patient of it so that every task can be scored."""
    rows, strata = _shuffled_strata(outcomes, rng)
    rank = np.arange(len(rows)) - np.searchsorted(strata, strata)
    test = np.empty(len(rows), dtype=bool)
    test[rows] = rank < np.maximum(1, np.round(share * np.bincount(strata)))[strata]
    return test
