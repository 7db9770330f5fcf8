"""The lines that every screen and export carries."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hpvscope.store.study import Study

RESEARCH_ONLY = "For research only. Not for diagnosis or treatment decisions."
SIMULATED = "Simulated data: these are not real patients, and the results are no evidence of accuracy."


def stamps(study: "Study") -> tuple[str, ...]:
    return (SIMULATED, RESEARCH_ONLY) if study.simulated else (RESEARCH_ONLY,)
