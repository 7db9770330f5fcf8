"""Predicted survival against what was observed."""

import numpy as np
import polars as pl

from hpvscope.stats.kaplan_meier import kaplan_meier
from hpvscope.stats.results import INTERVAL, Flags, Floats, Schema, table

CALIBRATION: Schema = {"bin": int, "n": int, "predicted": float, "observed": float, **INTERVAL, "reason": str}


def calibration_table(
    months: Floats, event: Flags, predicted: Floats, horizon_months: float, bins: int
) -> pl.DataFrame:
    """Mean prediction and Kaplan-Meier estimate in bins of equal size. Equal predictions share a bin."""
    codes = np.searchsorted(np.quantile(predicted, np.linspace(0, 1, bins + 1)[1:-1]), predicted)
    rows = []
    for number, code in enumerate(np.flatnonzero(np.bincount(codes)), start=1):
        own = np.flatnonzero(codes == code)
        rate = kaplan_meier(months[own], event[own]).at([horizon_months]).row(0, named=True)
        rows.append(
            rate | {"bin": number, "n": len(own), "predicted": predicted[own].mean(), "observed": rate["survival"]}
        )
    return table(rows, CALIBRATION)
