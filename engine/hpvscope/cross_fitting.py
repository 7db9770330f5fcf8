"""Splitting patients into folds, and remembering which fold model never saw whom."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np


def stratified_folds(strata: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """A fold for each row, with every stratum dealt out evenly."""
    shuffled = np.random.default_rng(abs(seed)).permutation(len(strata))
    folds = np.empty(len(strata), int)
    folds[np.lexsort((shuffled, strata))] = np.arange(len(strata)) % n_folds
    return folds


def _hashed(patient_id: str) -> str:
    return hashlib.sha256(patient_id.casefold().encode()).hexdigest()[:16]


class Roster:
    """A model's training patients, known by hashes of their ids and of their slides' content."""

    def __init__(self, entries: Sequence[tuple[str, Sequence[str], int]]) -> None:
        self.entries = entries
        self._by_id: dict[str, set[int]] = defaultdict(set)
        self._by_content: dict[str, set[int]] = defaultdict(set)
        for hashed_id, contents, fold in entries:
            self._by_id[hashed_id].add(fold)
            for content in contents:
                self._by_content[content].add(fold)

    @classmethod
    def of(cls, patient_ids: Iterable[str], contents: Iterable[Sequence[str]], folds: np.ndarray) -> Self:
        return cls(list(zip(map(_hashed, patient_ids), contents, folds.tolist(), strict=True)))

    def folds_by_content(self, contents: Iterable[str]) -> set[int]:
        return {fold for content in contents for fold in self._by_content.get(content, ())}

    def folds_by_id(self, patient_id: str) -> set[int]:
        return self._by_id.get(_hashed(patient_id), set())
