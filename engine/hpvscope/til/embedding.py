"""A two-dimensional map of patients' TIL features, in which batch effects show as islands."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from hpvscope.errors import NotEstimable
from hpvscope.til.scaling import Scaling

MIN_PATIENTS = 10
_COMPONENTS = 30
_Z_LIMIT = 3  # so that the map shows groups rather than single extreme values


def tsne(x: np.ndarray, seed: int) -> np.ndarray:
    if len(x) < MIN_PATIENTS:
        raise NotEstimable(f"The map needs {MIN_PATIENTS} patients.")
    z = Scaling.fit(x).apply(x).clip(-_Z_LIMIT, _Z_LIMIT)
    if z.shape[1] < 2:
        raise NotEstimable("The patients' features do not differ.")
    reduced = PCA(min(_COMPONENTS, *z.shape), random_state=abs(seed)).fit_transform(z)
    return TSNE(perplexity=min(30, (len(x) - 1) / 3), max_iter=500, random_state=abs(seed)).fit_transform(reduced)
