"""The [models.multitask] section of study.toml."""

from itertools import combinations
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from hpvscope.settings import ModelSettings

HORIZON_MONTHS = 60.0
# Enough to leave both outcomes in every inner fold of every training part.
MIN_PER_OUTCOME = 5
MAX_TASKS = 50

TopographyCode = Annotated[str, StringConstraints(pattern=r"^[Cc]\d\d(\.\d)?$", to_upper=True)]
Penalties = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1, max_length=20)]


class MultitaskSettings(ModelSettings):
    preset: Literal["default", "paper"] = "default"
    endpoint: str = "os"
    task: str | None = None  # a grouping or any variable
    groupings: dict[str, dict[str, tuple[TopographyCode, ...]]] = Field(default_factory=dict)  # name, task, codes
    predictors: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    min_task_size: int = Field(default=30, ge=2 * MIN_PER_OUTCOME)

    shared_coefficients: bool | None = None  # None: on, except in the paper preset
    loss: Literal["sum", "task_mean"] = "sum"
    scaling: Literal["pooled", "per_task"] = "pooled"
    lambda1: Penalties | None = None
    lambda2: Penalties | None = None
    folds: int = Field(default=5, ge=3, le=20)

    study: bool = True
    splits: int = Field(default=30, ge=2, le=1000)
    test_share: float = Field(default=0.3, ge=0.1, le=0.5)

    @field_validator("groupings")
    @classmethod
    def _one_task_a_code(cls, groupings: dict[str, dict[str, tuple[str, ...]]]) -> object:
        for name, tasks in groupings.items():
            for (task, codes), (other, others) in combinations(tasks.items(), 2):
                if both := [max(a, b) for a in codes for b in others if a.startswith(b) or b.startswith(a)]:
                    raise ValueError(f"'{name}' puts {both[0]} in both '{task}' and '{other}'; keep it in one")
        return groupings

    @property
    def shares_coefficients(self) -> bool:
        return self.preset != "paper" if self.shared_coefficients is None else self.shared_coefficients
