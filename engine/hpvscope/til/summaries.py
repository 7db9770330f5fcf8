"""The statistics that reduce a list of measurements to features."""

import numpy as np

CONSTANT_TOLERANCE = 1e-12
SYMMETRY_TOLERANCE = 1e-10


def is_constant(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return high - low <= CONSTANT_TOLERANCE * np.maximum(np.abs(low), np.abs(high))


def s8(lists: np.ndarray) -> np.ndarray:
    """The statistics of `names.S8` for each row of `lists`, skipping NaN. Rows of no length give zeros."""
    if lists.shape[1] == 0:
        return np.zeros((len(lists), 8))
    ordered = np.sort(lists, axis=1)  # NaN go last; sorting also makes the sums independent of order
    present = ~np.isnan(ordered)
    n = present.sum(axis=1)
    rows = np.arange(len(ordered))
    low, high = ordered[:, 0], ordered[rows, n - 1]
    median = (ordered[rows, (n - 1) // 2] + ordered[rows, n // 2]) / 2
    total = np.where(present, ordered, 0).sum(axis=1)
    varies = ~is_constant(low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total / n
        deviation = np.where(present & varies[:, None], ordered - mean[:, None], 0)
        squares = deviation * deviation
        m2 = squares.sum(axis=1) / n
        sd = np.sqrt(m2 * n / np.maximum(n - 1, 1))
        kurt = (squares * squares).sum(axis=1) / n / m2**2
        skew = (squares * deviation).sum(axis=1) / n / m2**1.5
    skew[np.abs(skew) < SYMMETRY_TOLERANCE] = 0  # or scaling would turn rounding noise into a feature
    result = np.column_stack([total, mean, sd, median, high, low, kurt, skew])
    result[n == 0] = np.nan
    return result


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else 0.0


def spread(values: np.ndarray) -> dict[str, float]:
    mean = float(values.mean())
    sd = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    return {"mean": mean, "sd": sd, "minmax": ratio(values.min(), values.max()), "disorder": ratio(sd, mean + sd)}


def range_center_mode(values: np.ndarray) -> list[float]:
    """Maximum, minimum, mean, SD, median and mode (the smallest, if tied)."""
    _, mean, sd, median, high, low, _, _ = s8(values[None, :].astype(float))[0]
    distinct, counts = np.unique(values.round(12), return_counts=True)
    return [high, low, mean, sd, median, distinct[counts.argmax()]]
