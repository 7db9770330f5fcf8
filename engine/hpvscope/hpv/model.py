"""A fitted HPV model, and its form on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpvscope.hpv.head import Heads
from hpvscope.hpv.novelty import Reference
from hpvscope.model_files import ModelParts

KIND = "hpv"


def encoder_source(study_root: Path, written: str) -> str:
    """`encoder` in study.toml names a folder, relative to the study, or else a model on the hub."""
    folder = study_root / Path(written).expanduser()
    return str(folder) if folder.is_dir() else written


@dataclass(frozen=True)
class HpvModel:
    description: dict[str, Any]
    heads: Heads
    reference: Reference
    encoders: list[dict[str, np.ndarray]] = field(default_factory=list)  # one for each fold, if fine-tuned

    def parts(self) -> ModelParts:
        groups = {"heads": vars(self.heads), "reference": vars(self.reference)}
        groups |= {f"encoder{fold}": weights for fold, weights in enumerate(self.encoders)}
        return self.description, {f"{group}/{n}": a for group, arrays in groups.items() for n, a in arrays.items()}

    @classmethod
    def from_parts(cls, parts: ModelParts) -> Self:
        groups: dict[str, dict[str, np.ndarray]] = {}
        for key, array in parts[1].items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = array
        heads, reference = Heads(**groups.pop("heads")), Reference(**groups.pop("reference"))
        return cls(parts[0], heads, reference, [groups[f"encoder{fold}"] for fold in range(len(groups))])

    def tuned_folds(self, fold: int | None) -> list[int]:
        """The fine-tuned networks whose logits are averaged: all of them for a new patient."""
        return list(range(len(self.encoders))) if fold is None else [fold]
