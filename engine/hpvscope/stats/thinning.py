"""Picking the few hundred points of a curve that are worth drawing."""

import numpy as np

from hpvscope.stats.results import Codes, Floats


def thin(x: Floats, y: Floats, max_points: int | None, *, joined: bool = False) -> Codes:
    """Indices spread evenly along a monotone curve, with both ends and every large jump.

    A curve `joined` by straight lines, and not by steps, also keeps the point before each jump.
    """
    if max_points is None or len(x) <= max_points:
        return np.arange(len(x))
    travelled = sum(np.abs(axis - axis[0]) / (abs(axis[-1] - axis[0]) or 1.0) for axis in (x, y))
    marks = np.linspace(0, np.max(travelled), max(max_points // (2 if joined else 1) - 1, 2))
    picked = np.minimum(np.searchsorted(travelled, marks), len(x) - 1)
    before = np.maximum(picked - 1, 0) if joined else picked
    return np.unique(np.concatenate([picked, before, [len(x) - 1]]))
