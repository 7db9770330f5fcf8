"""Filling in missing values and standardising, from the patients being fitted and no others."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scaler:
    """Each array is tasks x features."""

    average: np.ndarray  # of the task's patients; stands in for missing values
    center: np.ndarray
    scale: np.ndarray
    varies: np.ndarray  # within the task

    @classmethod
    def fit(cls, raw: np.ndarray, task: np.ndarray, n_tasks: int, per_task: bool) -> "Scaler":
        sums, counts, squares = np.zeros((3, n_tasks, raw.shape[1]))
        for index in range(n_tasks):
            own = raw[task == index].astype(np.float64)
            counts[index], sums[index] = np.isfinite(own).sum(axis=0), np.nansum(own, axis=0)
            squares[index] = np.nansum((own - sums[index] / np.maximum(counts[index], 1)) ** 2, axis=0)
        overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
        average = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
        sizes = np.bincount(task, minlength=n_tasks)
        if per_task:
            center, variance = average, squares / sizes[:, None]
        else:
            center = np.tile(sizes @ average / len(task), (n_tasks, 1))
            variance = np.tile((squares.sum(axis=0) + sizes @ (average - center) ** 2) / len(task), (n_tasks, 1))
        return cls(average, center, np.where(variance > 1e-12, np.sqrt(variance), 1.0), squares > 1e-12)

    def transform(self, raw: np.ndarray, task: np.ndarray) -> np.ndarray:
        x = np.empty(raw.shape)
        for index in np.unique(task):
            rows = task == index
            own = raw[rows]
            x[rows] = (np.where(np.isnan(own), self.average[index], own) - self.center[index]) / self.scale[index]
        return x
