"""A group of patients, and the steps by which it was picked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from hpvscope.conditions import Condition

if TYPE_CHECKING:
    from hpvscope.store.study import Study


@dataclass(frozen=True)
class Step:
    label: str
    n: int
    excluded: int
    variable: str | None = None  # the one that a condition tested


@dataclass(frozen=True, eq=False)
class Selection:
    study: "Study"
    frame: pl.DataFrame
    steps: tuple[Step, ...]

    def __len__(self) -> int:
        return self.frame.height

    def __repr__(self) -> str:
        return f"Selection({'; '.join(f'{step.label}: {step.n}' for step in self.steps)})"

    def keep(self, test: pl.Expr, label: str, variable: str | None = None) -> "Selection":
        """The patients for whom `test` is true, with one more step, which `label` names."""
        kept = self.frame.filter(test)
        return Selection(self.study, kept, (*self.steps, Step(label, kept.height, len(self) - kept.height, variable)))

    def where(self, *tests: str | Condition) -> "Selection":
        selection, variables = self, self.study.variables
        for condition in map(Condition.parse, tests):
            test = condition.expression(variables, self.frame.schema)
            selection = selection.keep(test, condition.describe(variables), variables.find(condition.name).name)
        return selection
