"""Guessing which cells mean that a patient died, or had a recurrence."""

import re

from hpvscope.clinical.cells import CohortCells, Column, too_many
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.vocabulary import level_in
from hpvscope.study.guess.draft import Draft, Entry
from hpvscope.study.guess.variables import candidates, rank_in, words_of

_MOST_CODES = 12
_SAYS_DEAD = r"dead|death(?: event)?|died|deceased|verstorben|(?:os|overall survival) ?event"
_OPPOSITE = {"yes": "no", "no": "yes"}


def _flag(key: str, present: set[str]) -> str | None:
    return {"0": "no", "1": "yes"}.get(key) if key.isdigit() and "2" not in present else level_in("yes_no", key)


def _sorted_cells(column: Column, meanings: dict[str, str | None]) -> Entry | None:
    """The `yes` and `no` lists, unless more than a few cells have no meaning."""
    known = column.known
    unread = sum(count for key, count in known.select("key", "count").iter_rows() if meanings[key] is None)
    if too_many(unread, int(known["count"].sum())):
        return None
    cells = known.unique("key", keep="first", maintain_order=True).select("cell", "key").rows()
    return {"column": column.header, **{side: [c for c, key in cells if meanings[key] == side] for side in _OPPOSITE}}


def _death_codes(column: Column) -> Entry | None:
    """Words speak for themselves. Yes and 1 do only under a header that says what they affirm."""
    words, present = words_of(column), set(column.known["key"])
    if len(present) > 10 * _MOST_CODES:
        return None
    meanings = {key: level_in("vital_status", key) for key in present}
    for key in present:
        if meanings[key] is None and re.fullmatch(_SAYS_DEAD, words):
            meanings[key] = _flag(key, present)
        elif meanings[key] is None and words == "alive":
            meanings[key] = _OPPOSITE.get(_flag(key, present) or "")
    return _sorted_cells(column, meanings)


def guess_death(draft: Draft, cells: CohortCells, *, has_follow_up: bool) -> Entry | None:
    corrected = draft.correction("os_event")
    patterns = code_table("headers")["outcomes"]["vital_status"]
    columns = candidates(cells, patterns) if corrected is None else [cells.column(corrected, "os")] * bool(corrected)
    if evident := next(filter(None, map(_death_codes, columns)), None):
        return evident
    coded = [column for column in columns if corrected or column.known["key"].n_unique() <= _MOST_CODES]
    if not coded or not (has_follow_up or corrected):
        return None
    column = coded[0]
    codes = column.known.unique("key", keep="first")["cell"].sort().to_list()
    texts = [f"Which values of '{column.header}' mean that the patient {state}?" for state in ("died", "was alive")]
    yes, no = draft.ask_two_way("os_event", (texts[0], texts[1]), codes, "os.event")
    rest = [code for code in codes if code not in (*yes, *no)] if "os_event:no" in draft.answers else []
    return {"column": column.header, "yes": yes, "no": no, **({"missing": rest} if rest else {})}


def guess_recurrences(cells: CohortCells) -> list[Entry]:
    """Flags of recurrence. A blank means "no" only in a column that has no other way to say so."""
    flags = []
    patterns = code_table("headers")["outcomes"]["recurrence"]
    for column in cells.columns.values():
        if rank_in(patterns, flag_subject(column)) is None or not 0 < column.known.height <= _MOST_CODES:
            continue
        present = set(column.known["key"])
        if entry := _sorted_cells(column, {key: level_in("recurrence", key) or _flag(key, present) for key in present}):
            says_no = any(_flag(key, present) == "no" or key.startswith(("no", "0")) for key in present)
            flags.append(entry if says_no else entry | {"no": ["", *entry["no"]]})
    return flags


def flag_subject(column: Column) -> str:
    return re.sub(r" (?:status|event|y n|yes no)$", "", words_of(column))
