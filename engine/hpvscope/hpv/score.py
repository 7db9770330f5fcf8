"""HPV-ps (Klein et al., Clin Cancer Res 2021): the median plus the maximum of a tumor's patch logits."""

import numpy as np

TIERS = ("low", "medium", "high")
PERCENTILES = (30, 70)


def hpv_ps(logits: np.ndarray) -> float:
    return float(np.median(logits)) + float(logits.max())


def components(logits: np.ndarray) -> dict[str, float | None]:
    """Stored beside the score, because the maximum grows with the count and one artifact can set it."""
    return {
        "median": float(np.median(logits)),
        "max": float(logits.max()),
        "spread": float(logits.std(ddof=1, dtype=float)) if len(logits) > 1 else None,
        "patches": float(len(logits)),
    }


def locked_cutoffs(out_of_fold_scores: list[float]) -> list[float]:
    return np.percentile(out_of_fold_scores, PERCENTILES).tolist()


def tier(score: float, cutoffs: list[float]) -> str:
    return TIERS[(score >= cutoffs[0]) + (score > cutoffs[1])]
