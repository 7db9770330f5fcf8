"""From the words in a cell to a standard level. Each reader takes a folded cell and gives None if it cannot tell."""

import re
from collections.abc import Callable, Collection
from functools import partial

from hpvscope.clinical.codes import code_table
from hpvscope.clinical.standard import RESULTS, YES_NO, standard_variable

UNKNOWN = "unknown"  # the cell is understood, and says that the value is not known
Reader = Callable[[str], str | None]

_ROMAN = {"0": "0", "1": "I", "2": "II", "3": "III", "4": "IV"}
_EDITION_YEARS = {"1988": "3", "1992": "4", "1997": "5", "2002": "6", "2009": "7", "2010": "7", "2017": "8"}


def level_in(table: str, key: str) -> str | None:
    return next((level for level, words in code_table("words")[table].items() if re.fullmatch(words, key)), None)


def _two_way(table: str, levels: tuple[str, ...], present: Collection[str], key: str) -> str | None:
    """Signs and digits depend on their neighbors: "-" is negative beside "+", and 1 is not "yes" beside 2."""
    if key == "-":
        if any(other.endswith("+") for other in present) or len(present) == 1:
            return levels[0]
        return UNKNOWN if any(level_in(table, other) == levels[0] for other in present) else None
    if key in ("0", "1"):
        return None if "2" in present else levels[int(key)]
    return levels[1] if key == "+" else level_in(table, key)


def _tnm(letter: str, digits: str, key: str) -> str | None:
    match = re.fullmatch(rf"[yr]?[cp]? ?{letter}? ?(x|is|[{digits}])(mic?|[a-d]\d?)? ?(?:nos|\(.*\)|m)?", key)
    if match is None:
        return None
    return UNKNOWN if match[1] == "x" else f"{letter.upper()}{match[1]}{match[2] or ''}"


def _metastasis(key: str) -> str | None:
    return {"no": "M0", "yes": "M1"}.get(level_in("yes_no", key) or "") or _tnm("m", "01", key)


def _stage(key: str) -> str | None:
    if key in ("x", "stage x", "unk stage", "unstaged", "occult"):
        return UNKNOWN
    match = re.fullmatch(r"(?:stage|stadium|uicc)? ?(iv|i{1,3}|[0-4]) ?([a-c]\d?)? ?(?:nos|is)?", key)
    return match and _ROMAN.get(match[1], match[1].upper()) + (match[2] or "").upper()


def _edition(key: str) -> str | None:
    match = re.fullmatch(r"(?:ajcc|uicc|tnm)?[ -]?(?:v|version )?([1-9])(?:th|rd|\.)? ?(?:ed\.?|edition)?", key)
    return match[1] if match else _EDITION_YEARS.get(key)


def site_code(key: str) -> str | None:
    """C09.9, C099 and "C09.9-Tonsil, NOS" all give C09.9. A bare C01 is C01.9, the only code it has."""
    match = re.match(r"c(\d\d)\.?(\d)?(?!\w)", key)
    return match and f"C{match[1]}.{match[2] or 9}"


def site_of_code(code: str) -> str:
    codes: dict[str, str] = code_table("sites")["codes"]
    return codes.get(code) or codes.get(code[:3]) or "other"


def known_site(key: str) -> str | None:
    if code := site_code(key):
        return site_of_code(code)
    words = key.replace("_", " ")
    return next((site for site, pattern in code_table("sites")["words"].items() if re.search(pattern, words)), None)


def is_squamous(histology: str) -> str | None:
    words = code_table("words")["squamous"]
    level = next((level for level, pattern in words.items() if re.search(pattern, histology.lower())), "no")
    return None if level == UNKNOWN else level


def _own_words(key: str) -> str:
    return key.replace("_", " ")


_READERS: dict[str, Reader] = {
    "sex": partial(level_in, "sex"),
    "smoking": partial(level_in, "smoking"),
    "grade": partial(level_in, "grade"),
    "t": partial(_tnm, "t", "0-4"),
    "pt": partial(_tnm, "t", "0-4"),
    "n": partial(_tnm, "n", "0-3"),
    "pn": partial(_tnm, "n", "0-3"),
    "m": _metastasis,
    "stage": _stage,
    "pathological_stage": _stage,
    "edition": _edition,
    "site_code": site_code,
    "site": lambda key: known_site(key) or _own_words(key),
    **dict.fromkeys(("subsite", "race", "specimen", "timing"), _own_words),
}


def reader_for(name: str, present: Collection[str]) -> Reader | None:
    """The reader of a standard variable, given the column's known cells. None where cells are kept as recorded."""
    variable = standard_variable(name)
    if variable and variable.levels in (RESULTS, YES_NO):
        return partial(_two_way, "result" if variable.levels == RESULTS else "yes_no", variable.levels, present)
    return _READERS.get(name)
