"""Gaussian predictors with related coefficients, for tests and benchmarks of the solvers."""

import numpy as np
from scipy.special import expit

from hpvscope.multitask.ipcw import Outcomes

REGISTRY_SIZES = (244, 500, 700, 850, 900, 2733, 4300, 4400, 5412, 9729)


def gaussian_tasks(sizes, features, seed=0, departure=0.05):
    rng = np.random.default_rng(seed)
    task = np.repeat(np.arange(len(sizes)), sizes)
    coefficients = rng.normal(0, 0.15, features) + rng.normal(0, departure, (len(sizes), features))
    x = rng.normal(size=(len(task), features))
    survival = expit(0.6 + np.einsum("ij,ij->i", x, coefficients[task]))
    death = np.ceil(rng.exponential(-60 / np.log(survival)))
    censoring = rng.integers(1, 145, len(task))
    return x, Outcomes(task, np.minimum(death, censoring).astype(float), death <= censoring, len(sizes))
