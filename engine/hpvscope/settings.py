"""Bases of the sections of study.toml."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A misspelled key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(Settings):
    """Whom a model is fitted on. None means the model's own default."""

    enabled: bool = True
    cohorts: tuple[str, ...] | None = None
    where: tuple[str, ...] | None = None
    seed: int = 0
