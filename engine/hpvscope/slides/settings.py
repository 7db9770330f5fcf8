"""The [slides] section of study.toml."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hpvscope.settings import Settings


class SlideSettings(Settings):
    """How slides are measured. A model path of None means the shipped weights."""

    cell_model: Path | None = None
    tumor_model: Path | None = None
    encoder: str = "timm/densenet121.tv_in1k"
    patch_um: float = Field(default=256.0, ge=32, le=1024)
    stain: Literal["none", "macenko"] = "none"
    min_focus: float = Field(default=0.9, ge=0, le=1)
    # Classes of a pathologist's outlines that mean tumor. None means the usual names.
    tumor_classes: tuple[str, ...] | None = None
