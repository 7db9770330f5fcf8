"""The [models.hpv] section of study.toml."""

from pathlib import Path

from pydantic import Field

from hpvscope.settings import ModelSettings, Settings


class FinetuneSettings(Settings):
    """End-to-end training of the encoder by SGD."""

    epochs: int = Field(default=5, ge=1, le=1000)
    patches_per_patient: int = Field(default=32, ge=1, le=10_000)
    batch_size: int = Field(default=32, ge=2, le=1024)
    learning_rate: float = Field(default=1e-3, gt=0, le=1)


class HpvSettings(ModelSettings):
    folds: int = Field(default=5, ge=2, le=20)  # for out-of-fold scores
    inner_folds: int = Field(default=5, ge=2, le=20)  # for choosing the penalty
    patches_per_patient: int = Field(default=128, ge=1, le=100_000)  # sampled for fitting; every patch is scored
    embedding_size: int | None = Field(
        default=None, ge=1
    )  # imported vectors hold several patches of this length, end to end
    finetune: FinetuneSettings | None = None
    model: Path | None = None  # fitted in another study; nothing is fitted here
