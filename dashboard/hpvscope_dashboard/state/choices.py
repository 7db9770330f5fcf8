"""What a study offers in each menu, as names with their labels in plain words."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

from hpvscope.store.study import Study
from hpvscope.variables import Variable
from hpvscope_dashboard.figures.colors import group_colors

MAX_GROUPS = 20  # ten colors, solid and dashed
_SOURCES = ("marker", "mapped", "derived", "unmapped")
_LEADING = ("hpv_ps", "til_risk_dfs", "til_risk_os", "til_density", "survival_5y", "hpv", "p16", "age", "sex", "site")


class Choices:
    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def endpoints(self) -> dict[str, str]:
        labels = {endpoint.name: endpoint.label for endpoint in self._study.endpoints}
        return dict(sorted(labels.items(), key=lambda item: item[0] != "os"))

    @cached_property
    def variables(self) -> dict[str, str]:
        """Every variable that some patient has, the most used first."""
        patients = self._study.patients
        bounds = {f"{name}_{end}" for name in self._study.variables for end in ("min", "max")}
        held = [
            variable
            for name, variable in self._study.variables.items()
            if not (name in bounds and variable.source == "derived")
            and patients.get_column(name).null_count() < patients.height
        ]
        held.sort(key=lambda v: (_LEADING.index(v.name) if v.name in _LEADING else 99, _SOURCES.index(v.source)))
        uses = Counter(variable.label for variable in held)
        return {v.name: v.label if uses[v.label] == 1 else f"{v.label} [{v.name}]" for v in held}

    @cached_property
    def identifying(self) -> frozenset[str]:
        """Free text, and a user's own categories with about one value a patient, as names are in a small study."""
        patients = self._study.patients
        return frozenset(
            v.name
            for v in self._study.variables.values()
            if v.kind == "text" or (v.source == "unmapped" and 2 * len(v.levels) > patients.get_column(v.name).count())
        )

    @cached_property
    def predictors(self) -> dict[str, str]:
        """What can be charted or put in a model: nothing that names a patient, and no part of an endpoint."""
        outcomes = {f"{name}_{part}" for name in self.endpoints for part in ("months", "event", "first_event")}
        return self._those(lambda v: v.name not in self.identifying | outcomes, self.variables)

    @cached_property
    def markers(self) -> dict[str, str]:
        return self._those(lambda v: v.kind == "number", self.predictors)

    @cached_property
    def categories(self) -> dict[str, str]:
        """Those that split patients into a few groups."""
        return self._those(lambda v: v.kind == "category" and 1 < len(v.levels) <= MAX_GROUPS, self.predictors)

    @cached_property
    def with_slides(self) -> frozenset[tuple[str, str]]:
        slides = self._study.table("slides")
        return frozenset(slides.select("cohort", "patient_id").iter_rows()) if slides.height else frozenset()

    def among(self, *names: str) -> list[str]:
        """Those of `names` that the study has."""
        return [name for name in names if name in self.predictors]

    def colors(self, name: str, groups: Iterable[str] = ()) -> dict[str, str]:
        """The colors of a variable's levels, and of any other `groups` made from it."""
        levels = self._study.cohorts if name == "cohort" else self._study.variables[name].levels
        return group_colors([*levels, *groups])

    def _those(self, test: Callable[[Variable], bool], offered: dict[str, str]) -> dict[str, str]:
        return {name: label for name, label in offered.items() if test(self._study.variables[name])}
