"""A simulated cancer registry of the ten HPV-related sites, with planted groups of sites that behave alike."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, logit

PLANTED_EFFECTS = (
    "The registry's sites form three groups. In the head and neck, survival depends most on HPV status and smoking. "
    "In the cervix, vagina and vulva it depends most on T category, tumor size and grade. In the anus and penis it "
    "depends most on age, nodes and tumor size. Older age and more advanced disease are worse everywhere, race and "
    "histology have no effect, and each site departs a little from its group."
)
PLANTED_GROUPS = {
    "head and neck": ("C01", "C02", "C05", "C09", "C10"),
    "female genital": ("C51", "C52", "C53"),
    "anus and penis": ("C21", "C60"),
}


@dataclass(frozen=True)
class _Site:
    code: str
    name: str
    weight: int  # the mix of a large population registry: two tasks dominate, five are small
    survival: float  # at five years, for an average patient
    age: float
    male_share: float
    hpv_share: float


_SITES = (
    _Site("C01.9", "oropharynx", 4400, 0.64, 62, 0.82, 0.70),
    _Site("C02.4", "oropharynx", 244, 0.66, 61, 0.75, 0.65),
    _Site("C05.1", "oropharynx", 500, 0.50, 63, 0.62, 0.30),
    _Site("C09.9", "oropharynx", 5412, 0.72, 59, 0.82, 0.75),
    _Site("C10.9", "oropharynx", 900, 0.52, 62, 0.76, 0.50),
    _Site("C21.1", "anus", 4300, 0.68, 61, 0.40, 0.85),
    _Site("C51.9", "vulva", 2733, 0.63, 68, 0.00, 0.45),
    _Site("C52.9", "vagina", 850, 0.48, 66, 0.00, 0.70),
    _Site("C53.9", "cervix", 9729, 0.72, 50, 0.00, 0.90),
    _Site("C60.9", "penis", 700, 0.61, 68, 1.00, 0.50),
)

# Change in the log-odds of surviving five years, for each group in the order of PLANTED_GROUPS.
_EFFECTS = {
    "ten years older": (-0.30, -0.20, -0.85),
    "male": (0.00, 0.00, -0.45),
    "HPV-positive": (1.50, 0.00, 0.20),
    "step from never to former to current smoker": (-0.65, 0.00, -0.05),
    "T step": (-0.25, -0.75, -0.10),
    "N step": (-0.15, -0.20, -0.80),
    "M1": (-1.20, -1.50, -1.30),
    "grade step": (0.00, -0.55, 0.00),
    "10 mm larger": (0.00, -0.25, -0.15),
}
_SITE_DEPARTURE = 0.04
_MAX_FOLLOW_UP_MONTHS = 144


def simulate_registry(n: int, seed: int) -> pl.DataFrame:
    """Patients in the standard column names, followed in whole months, with gaps such as registries have."""
    rng = np.random.default_rng(seed)
    sites = pl.DataFrame(_SITES)
    # Exact shares, so that the smallest site is there for every seed. A small registry gets more of the rare ones.
    weights = np.maximum(sites["weight"].to_numpy() / sites["weight"].sum(), min(240 / max(n, 1), 0.1))
    site = rng.permutation(np.searchsorted(np.cumsum(weights / weights.sum()), (np.arange(n) + 0.5) / n))
    own = sites[site]

    age = np.clip(np.round(rng.normal(own["age"].to_numpy(), 11)), 18, 99)
    male = rng.random(n) < own["male_share"].to_numpy()
    hpv = rng.random(n) < own["hpv_share"].to_numpy()
    smoking = rng.binomial(2, np.where(hpv, 0.38, 0.62))
    spread = rng.normal(size=n)
    t = 1 + np.digitize(0.6 * spread + 0.8 * rng.normal(size=n), [-0.5, 0.4, 1.0])
    nodes = np.digitize(0.6 * spread + 0.8 * rng.normal(size=n), [-0.1, 0.6, 1.6])
    metastasis = rng.random(n) < expit(spread - 3.2)
    grade = 1 + rng.choice(4, n, p=[0.14, 0.45, 0.37, 0.04])
    size_mm = np.round(rng.lognormal(np.log(8 + 10 * t), 0.35))
    stage = np.where(metastasis | (nodes >= 2), 4, np.maximum(t, 3 * (nodes == 1)))

    exposures = np.column_stack([age / 10, male, hpv, smoking, t, nodes, metastasis, grade, size_mm / 10])
    group_of = {code: index for index, codes in enumerate(PLANTED_GROUPS.values()) for code in codes}
    effects = np.array(list(_EFFECTS.values())).T[[group_of[each.code[:3]] for each in _SITES]]
    effects += rng.normal(0, _SITE_DEPARTURE, effects.shape)
    risk = (exposures * effects[site]).sum(axis=1)
    risk -= (np.bincount(site, risk) / np.maximum(np.bincount(site), 1))[site]
    death = np.ceil(rng.exponential(-59 / np.log(expit(logit(own["survival"].to_numpy()) + risk))))
    censoring = rng.integers(1, _MAX_FOLLOW_UP_MONTHS + 1, n)

    def recorded(values: np.ndarray, missing_share: float) -> pl.Expr:
        return pl.when(pl.Series(rng.random(n) >= missing_share)).then(pl.Series(values))

    return pl.select(
        patient_id=pl.Series([f"R{number:06d}" for number in range(1, n + 1)], dtype=pl.String),
        site_code=own["code"],
        site=own["name"],
        age=pl.Series(age),
        sex=pl.Series(np.where(male, "male", "female")),
        race=recorded(rng.choice(["White", "Black", "Other"], n, p=[0.78, 0.13, 0.09]), 0.01),
        histology=pl.Series(rng.choice(["Squamous cell carcinoma", "Adenocarcinoma"], n, p=[0.92, 0.08])),
        grade=recorded(np.array(["G1", "G2", "G3", "G4"])[grade - 1], 0.12),
        tumor_size_mm=recorded(size_mm, 0.15),
        t=recorded(np.array(["T1", "T2", "T3", "T4"])[t - 1], 0.04),
        n=recorded(np.array(["N0", "N1", "N2b", "N3"])[nodes], 0.04),
        m=pl.Series(np.where(metastasis, "M1", "M0")),
        stage=recorded(np.array(["I", "II", "III", "IV"])[stage - 1], 0.04),
        hpv=recorded(np.where(hpv, "positive", "negative"), 0.10),
        smoking=recorded(np.array(["never", "former", "current"])[smoking], 0.08),
        os_months=pl.Series(np.minimum(death, censoring)),
        vital_status=pl.Series(np.where(death <= censoring, "dead", "alive")),
    )
