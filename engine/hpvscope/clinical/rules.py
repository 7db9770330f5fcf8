"""Staging and risk rules for oropharyngeal cancer.

Each rule is written for a fully known tumor. `decide` tries every value that a record leaves possible, and the
result is unknown only if those disagree: T3 with a bare N2 is stage II, while T2 with a bare N2 is unknown.
"""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

from hpvscope.clinical.standard import NOT_APPLICABLE

LIGHT_SMOKER_PACK_YEARS = 10
MOST_PN1_NODES = 4
_N = ("N0", "N1", "N2a", "N2b", "N2c", "N3")  # AJCC 7, in order
_N_OF_EDITION_8 = {"N1": ("N1", "N2a", "N2b"), "N2": ("N2c",)}


def decide(rule: Callable[..., str], *possible: Iterable[Any]) -> str | None:
    results = {rule(*values) for values in product(*possible)}
    return results.pop() if len(results) == 1 else None


def either(known: bool | None) -> tuple[bool, ...]:
    return (False, True) if known is None else (known,)


def possible_t(t: str | None) -> tuple[int, ...]:
    return (int(t[1]),) if t and t[1].isdigit() else (0, 1, 2, 3, 4)


def possible_n(n: str | None, edition: str | None) -> tuple[str, ...]:
    """The AJCC-7 categories that a p16-positive tumor's recorded clinical N allows."""
    if n is None:
        return _N
    if n in ("N2a", "N2b", "N2c"):
        return (n,)
    as_seventh = tuple(category for category in _N if category.startswith(n[:2])) or _N
    as_eighth = _N_OF_EDITION_8.get(n[:2], as_seventh)
    if edition is None:
        return as_seventh + as_eighth
    return as_eighth if edition == "8" else as_seventh


def ajcc8_clinical(p16: bool, t: int, n: str, metastatic: bool) -> str:
    if not p16:
        return NOT_APPLICABLE
    if metastatic:
        return "IV"
    if t == 4 or n == "N3":
        return "III"
    return "II" if t == 3 or n == "N2c" else "I"


def ajcc8_pathological(p16: bool, t: int, many_nodes: bool, metastatic: bool) -> str:
    if not p16:
        return NOT_APPLICABLE
    return "IV" if metastatic else ("I", "II", "III")[(t >= 3) + many_nodes]


def ang_risk(hpv: bool, light_smoker: bool, t: int, n: str) -> str:
    if hpv:
        return "low" if light_smoker or n in ("N0", "N1", "N2a") else "intermediate"
    return "intermediate" if light_smoker and t in (1, 2, 3) else "high"


def hn002(p16: bool, light_smoker: bool, t: int, n: str, metastatic: bool) -> str:
    staged = n in ("N1", "N2a", "N2b") if t in (1, 2) else t == 3 and n in ("N0", "N1", "N2a", "N2b")
    return "meets" if p16 and light_smoker and staged and not metastatic else "does not meet"
