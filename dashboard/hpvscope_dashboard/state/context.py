"""What every page is given: the study, and the one selection with its endpoint, marker and threshold."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from hpvscope.analysis.context import Context as Provenance
from hpvscope.analysis.grouping import Cut
from hpvscope.store.selection import Selection
from hpvscope.store.study import Study
from hpvscope_dashboard.state.choices import Choices
from hpvscope_dashboard.state.study import Scope

Result = TypeVar("Result")


@dataclass(frozen=True)
class Context:
    study: Study
    choices: Choices
    scope: Scope
    endpoint: str | None
    marker: str | None
    cut: Cut
    basis: Any  # the engine's name for which scores of a modeled marker are used

    @property
    def selection(self) -> Selection:
        return self.scope.selection

    def cached(self, function: Callable[..., Result], /, *args: Hashable, **options: Hashable) -> Result:
        """`function(selection, *args, **options)`, remembered for this selection."""
        result: Result = self.scope.compute(function, *args, **options)
        return result

    def analyze(self, function: Callable[..., Result], /, *args: Hashable, **options: Hashable) -> Result:
        """As `cached`, for the engine's analyses, which take the basis."""
        return self.cached(function, *args, basis=self.basis, **options)

    def panels(self, by: str) -> dict[str, "Context"]:
        """The selection split by a variable, to show side by side."""
        return {name: replace(self, scope=scope) for name, scope in self.scope.panels(by).items()}

    def label(self, name: str) -> str:
        return self.choices.variables.get(name) or self.study.variables[name].label

    def selected(self) -> str:
        """Who is in the selection, and how many each filter left out."""
        everyone, *steps = self.selection.steps
        if not steps:
            return f"Selection: all {everyone.n:,} patients."
        filters = "; ".join(f"{step.label} ({step.excluded:,} left out)" for step in steps)
        return f"Selection: {len(self.selection):,} of {everyone.n:,} patients. {filters}."

    def notes(self, provenance: Provenance, *more: str) -> tuple[str, ...]:
        """What a result must say about itself: n, the marker's basis, the kind of cut-off, and who was left out."""
        return self.notes_by_panel({"": provenance}, *more)

    def notes_by_panel(self, provenances: Mapping[str, Provenance], *more: str) -> tuple[str, ...]:
        """As `notes`, for several results. What they share is said once."""
        facts = {name: replace(each, excluded=(), simulated=False).caption() for name, each in provenances.items()}
        left_out = {name: _left_out(each) for name, each in provenances.items() if each.excluded}
        notes = [
            note if all(note in other.notes for other in provenances.values()) else f"{name}: {note}"
            for name, each in provenances.items()
            for note in each.notes
        ]
        lines = (*_by_name(facts), *more, *notes, *_by_name(left_out), self.selected())
        return tuple(dict.fromkeys(filter(None, lines)))


def _left_out(provenance: Provenance) -> str:
    """A reason's further sentences are its remedy, which the Slides page gives."""
    reasons: Counter[str] = Counter()
    for exclusion in provenance.excluded:
        reasons[re.split(r"\. (?=[A-Z])", exclusion.reason)[0].rstrip(".")] += exclusion.n
    return f"Left out: {'; '.join(f'{n:,} ({reason})' for reason, n in reasons.items())}."


def _by_name(lines: Mapping[str, str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, line in lines.items():
        names.setdefault(line, []).append(name)
    return [f"{' and '.join(sharing)}: {line}" if any(sharing) else line for line, sharing in names.items()]
