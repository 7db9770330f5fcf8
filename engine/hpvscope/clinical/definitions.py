"""What an endpoint measures, in words that are the same for cohorts that measure the same thing."""

import re

from hpvscope.clinical.cells import fold_all
from hpvscope.clinical.headers import header_words
from hpvscope.clinical.labels import plain_label
from hpvscope.clinical.mapping import CohortTables, EventMapping
from hpvscope.clinical.vocabulary import level_in
from hpvscope.variables import Endpoint

DEATH = "death"
_LABELS = {
    "os": "Overall survival",
    "dfs": "Disease-free survival",
    "dss": "Disease-specific survival",
    "pfs": "Progression-free survival",
    "pfi": "Progression-free interval",
    "dfi": "Disease-free interval",
    "rfs": "Recurrence-free survival",
}
_RECURRENCES = {
    "locoregional recurrence": r"loco ?regional",
    "local recurrence": r"\blocal\b",
    "regional recurrence": r"regional|nodal",
    "distant recurrence": r"distant|metasta",
    "recurrence": r"recur|relaps|rezidiv",
}
_PARTS = {
    "locoregional recurrence": {"local recurrence", "regional recurrence"},
    "recurrence": set(_RECURRENCES) - {"recurrence"},
}
_EVENT_WORDS = {**_RECURRENCES, "progression": r"progress", "second cancer": r"(?:second|2nd) (?:primary|ca)"}


def includes(kind: str, other: str) -> bool:
    """Whether every event of the other kind is one of this kind: a local recurrence is a recurrence."""
    return other == kind or other in _PARTS.get(kind, ())


def event_name(cohort: CohortTables, endpoint: str, event: EventMapping) -> str | None:
    """None where neither the header nor the codes say what happened."""
    if event.name:
        return event.name.lower()
    overall = cohort.endpoints.get("os")
    death = overall.event if overall else None
    words = header_words(event.header)
    if death and words == header_words(death.header) and set(fold_all(event.yes)) == set(fold_all(death.yes)):
        return DEATH
    if re.search(r"free|specific|cause|\b(?:[dpr]f[si]|[cd]ss)\b", words) or endpoint in ("dss", "css"):
        return None
    codes = {side: {level_in("vital_status", key) for key in fold_all(getattr(event, side))} for side in ("yes", "no")}
    if "yes" not in codes["no"] and (codes["yes"] == {"yes"} or re.search(r"\b(?:death|dead|died|deceased)\b", words)):
        return DEATH
    return next((name for name, pattern in _EVENT_WORDS.items() if re.search(pattern, words)), None)


def describe(cohort: CohortTables, name: str) -> Endpoint:
    mapping = cohort.endpoints[name]
    events = {
        event_name(cohort, name, event) or f"the event recorded in {header_words(event.header)}"
        for event in mapping.events
    }
    nearby = {"local recurrence", "regional recurrence"}
    if nearby <= events:
        events = events - nearby | {"locoregional recurrence"}
    if "recurrence" in events or {"locoregional recurrence", "distant recurrence"} <= events:
        events = events - set(_RECURRENCES) | {"recurrence"}
    ordered = [*sorted(events - {DEATH}), *(["death from any cause"] if DEATH in events else [])]
    label = mapping.label or _LABELS.get(name) or plain_label(name)
    return Endpoint(cohort.name, name, label, mapping.origin, mapping.definition or " or ".join(ordered))
