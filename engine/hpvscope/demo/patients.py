"""Simulated patients with oropharyngeal cancer: what their table says, and what only their slide shows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

HPV_HAZARD_RATIO = 0.3
TIL_HAZARD_RATIO = 0.25  # per SD of infiltration
AGE_HAZARD_RATIO = 1.02
HPV_SHARE = 0.7
_MEDIAN_MONTHS_WITHOUT_HPV = 24.0

PLANTED_EFFECTS = (
    "HPV-positive tumors are drawn basaloid and HPV-negative ones keratinizing, with some overlap. "
    f"HPV multiplies the hazard of recurrence or death by {HPV_HAZARD_RATIO}, "
    f"and each year of age by {AGE_HAZARD_RATIO}. "
    "Lymphocytes range from a few aggregates in the stroma to many small clusters inside the tumor; "
    f"each SD toward the latter multiplies the hazard by {TIL_HAZARD_RATIO}."
)


@dataclass(frozen=True)
class Histology:
    """What a slide is drawn from. It is never written to a table."""

    basaloid: float  # 0 is keratinizing, 1 is basaloid
    infiltration: float  # standard normal


def simulate_patients(prefix: str, n: int, rng: np.random.Generator) -> tuple[pl.DataFrame, list[Histology]]:
    hpv = rng.permutation(n) < HPV_SHARE * n
    look = np.where(hpv, 1.0, -1.0) + rng.normal(0, 0.6, n)
    infiltration = rng.normal(size=n)
    age = np.round(rng.normal(np.where(hpv, 57, 62), 8))
    smoker = rng.random(n) < np.where(hpv, 0.55, 0.9)
    log_hazard = (
        np.log(HPV_HAZARD_RATIO) * hpv + np.log(TIL_HAZARD_RATIO) * infiltration + np.log(AGE_HAZARD_RATIO) * (age - 60)
    )
    columns = {
        "patient_id": [f"{prefix}-{number:03}" for number in range(1, n + 1)],
        "age": age.astype(int),
        "sex": rng.choice(["male", "female"], n, p=[0.75, 0.25]),
        "site": ["oropharynx"] * n,
        "subsite": rng.choice(["tonsil", "base of tongue"], n, p=[0.6, 0.4]),
        "histology": ["squamous cell carcinoma"] * n,
        "p16": _result(hpv ^ (rng.random(n) < 0.03)),
        "hpv_dna": _result(hpv ^ (rng.random(n) < 0.03)),
        "smoking": np.where(smoker, rng.choice(["former", "current"], n), "never"),
        "pack_years": np.where(smoker, np.ceil(rng.gamma(2, np.where(hpv, 8, 18))), 0).astype(int),
        "ecog": rng.choice([0, 1, 2], n, p=[0.6, 0.3, 0.1]),
        "t": rng.choice(["T1", "T2", "T3", "T4"], n, p=[0.3, 0.45, 0.15, 0.1]),
        "n": rng.choice(["N0", "N1", "N2a", "N2b", "N2c", "N3"], n, p=[0.15, 0.2, 0.15, 0.35, 0.1, 0.05]),
        "m": ["M0"] * n,
        "treatment": rng.choice(["chemoradiation", "radiation", "surgery and radiation"], n, p=[0.55, 0.2, 0.25]),
        "specimen": ["primary tumor"] * n,
        "timing": ["before treatment"] * n,
        **{f"pathologist_{reader}": _result(look + rng.normal(0, 1.2, n) > 0) for reader in range(1, 5)},
        **_outcomes(log_hazard, rng),
    }
    basaloid = 1 / (1 + np.exp(-1.6 * look))
    return pl.DataFrame(columns), [Histology(*map(float, pair)) for pair in zip(basaloid, infiltration, strict=True)]


def _result(positive: np.ndarray) -> np.ndarray:
    return np.where(positive, "positive", "negative")


def _outcomes(log_hazard: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    n = len(log_hazard)
    first_event = 1 + rng.exponential(_MEDIAN_MONTHS_WITHOUT_HPV / np.log(2) / np.exp(log_hazard))
    recurs = rng.random(n) < 0.7
    death = first_event + recurs * rng.exponential(8, n)
    last_contact = rng.uniform(48, 120, n)
    recurred = recurs & (first_event < last_contact)
    return {
        "follow_up_months": np.minimum(death, last_contact).round(1),
        "vital_status": np.where(death < last_contact, "dead", "alive"),
        "recurrence": np.where(recurred, "yes", "no"),
        "recurrence_months": pl.Series(np.where(recurred, first_event.round(1), np.nan), nan_to_null=True),
    }
