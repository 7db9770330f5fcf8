"""What SEER's labels and codes mean. Each function takes a lower-case cell and gives the standard value.

A cell that SEER uses for "not known" gives None. One that is not understood is given back, for the reader of all
tables to report with its row.
"""

import re
from bisect import bisect_right

_NOT_KNOWN = re.compile(r"blank\(s\)|n/?a\b|unk|not applicable|.*\bunknown race")
_ROMAN = {"0": "0", "1": "I", "2": "II", "3": "III", "4": "IV"}
_SIZE_CODES_MM = {888: None, 990: 0.5, 991: 5, 992: 15, 993: 25, 994: 35, 995: 45}
_HISTOLOGY_FROM = {
    8000: "unspecified neoplasm",
    8010: "epithelial neoplasm, NOS",
    8050: "squamous cell neoplasm",
    8090: "basal cell neoplasm",
    8120: "transitional cell neoplasm",
    8140: "adenocarcinoma",
    8390: "adnexal neoplasm",
    8430: "mucoepidermoid neoplasm",
    8440: "cystic, mucinous or serous neoplasm",
    8500: "ductal or lobular neoplasm",
    8550: "acinar cell neoplasm",
    8560: "complex epithelial neoplasm",
    8580: "other neoplasm",
    8720: "melanoma",
    8800: "other neoplasm",
    9590: "lymphoma",
    9730: "other neoplasm",
}
_NODE_SURGERY = {
    "none": "none",
    "biopsy": "biopsy",
    "sentinel node biopsy and": "sentinel biopsy and removal",
    "sentinel": "sentinel biopsy",
    "number": "removed, number unknown",
    "1 to 3": "1 to 3 removed",
    "4 or more": "4 or more removed",
}


def is_not_known(cell: str) -> bool:
    return bool(_NOT_KNOWN.match(cell))


def _number(cell: str) -> int | None:
    match = re.match(r"(\d{1,9})(?:[.,]00?)?(?:$| \()", cell)
    return int(match[1]) if match else None


def age(cell: str) -> str | None:
    """An age group gives its middle, and an open one ("85+ years") its start."""
    if cell.startswith("<1"):
        return "0"
    if not (match := re.fullmatch(r"(\d{1,3})(?:[.,]0+)?(?:[-–](\d{1,3})|\+)?(?: years?)?", cell)):
        return cell
    return None if match[1] == "999" else f"{(int(match[1]) + int(match[2] or match[1])) / 2:g}"


def year(cell: str) -> str | None:
    if (number := _number(cell)) is None:
        return cell
    return str(number + 1800 if 170 <= number < 300 else number)  # SEER*Stat's own code for a year


def months(cell: str) -> str | None:
    number = _number(cell)
    return cell if number is None else None if number == 9999 else str(number)


def topography(cell: str) -> str | None:
    if not (match := re.match(r"c(\d\d)\.?(\d)|(\d{1,3})(?:\.0+)?$", cell)):
        return cell
    digits = match[3].zfill(3) if match[3] else match[1] + match[2]
    return f"C{digits[:2]}.{digits[2]}"


def subsite(cell: str) -> str | None:
    return cell.partition("-")[2].strip() or None


def histology(cell: str) -> str | None:
    if not (match := re.match(r"[89]\d{3}", cell)):
        return cell
    starts = list(_HISTOLOGY_FROM)
    return _HISTOLOGY_FROM[starts[bisect_right(starts, int(match[0])) - 1]]


def in_situ(cell: str) -> str | None:
    return "yes" if re.match(r"in situ|2$|\d{4}/2", cell) else None


def grade(cell: str) -> str | None:
    if match := re.search(r"grade (iv|i{1,3})\b|^g?([1-4])$", cell):
        return f"G{match[2] or list(_ROMAN.values()).index(match[1].upper())}"
    return None  # the other codes are lymphoid cell types, or grades on other scales


def category(letter: str, cell: str) -> str | None:
    """T, N or M, as in "T1a", "T4NOS" or, for 2016 and 2017, "c2" and "p1B"."""
    match = re.fullmatch(
        rf"[cp]?{letter.lower()}?(?:(is).*|(a)|([0-4])(?:nos|mic?|([a-d])\d?(?:nos)?)? ?(?:\(.*\))?)", cell
    )
    return letter + "".join(filter(None, match.groups())) if match else None


def stage(cell: str) -> str | None:
    if not (match := re.fullmatch(r"(?:stage )?(iv|i{1,3}|[0-4])(?:nos|is|([a-c])\d?)?", cell)):
        return None
    group = _ROMAN.get(match[1], match[1].upper())
    return group if group == "0" else group + (match[2] or "").upper()


def size_mm(cell: str) -> str | None:
    """From 990 on the numbers are codes; those for a range give its middle."""
    if (number := _number(cell)) is None:
        return cell if re.fullmatch(r"[\d.,]+", cell) else None
    size = _SIZE_CODES_MM.get(number, number if number < 990 else None)
    return None if size is None else str(size)


def primary_surgery(cell: str) -> str | None:
    code = _number(re.sub(r"^[ab](\d\d)\d$", r"\1", cell))  # "A200" from 2023 on
    if code is None or code > 90:
        return None
    return "none" if code == 0 else "destruction" if code < 20 else "resection" if code < 90 else "unspecified surgery"


def node_surgery(cell: str) -> str | None:
    return next((level for start, level in _NODE_SURGERY.items() if cell.startswith(start)), cell)


def sequence(cell: str) -> str | None:
    """The tumor's place among the patient's malignant tumors."""
    if cell.startswith("one primary"):
        return "1"
    match = re.match(r"(\d\d?)(?:$|(?:st|nd|rd|th) of .*primaries)", cell)
    return str(max(1, int(match[1]))) if match and int(match[1]) < 60 else None


def cancer_death(cell: str) -> str | None:
    return "no" if cell.startswith("alive") else "yes" if "attributable" in cell else None


def hpv(cell: str) -> str | None:
    return next((result for result in ("negative", "positive") if result in cell), None)


def hpv_factor(cell: str) -> str | None:
    """Low-risk types alone (010) count as negative."""
    code = _number(cell)
    return "negative" if code in (0, 10) else "positive" if code in range(20, 71, 10) else None


def race(cell: str) -> str | None:
    return "other" if cell.startswith("other") else cell


def registry(cell: str) -> str | None:
    return re.sub(r" \(.*\)| smsa| - \d{4}.*", "", cell).title()
