"""The figures stored for each slide."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from hpvscope.files import check_format, write_text

FORMAT_VERSION = 1


class SlideSummary(BaseModel):
    """A figure that was not measured is None, never zero. Only a "scored" slide may enter a marker."""

    format_version: int = FORMAT_VERSION
    status: Literal["scored", "not scorable"]
    reason: str | None = None
    no_patches_reason: str | None = None
    no_tiles_reason: str | None = None

    width_px: int
    height_px: int
    mpp: float | None
    mpp_source: str
    reader: str
    simulated: bool
    has_icc_profile: bool
    icc_policy: str
    stain: str
    tumor_source: Literal["network", "outlines"]
    mask_downsample: float | None = None

    section_mm2: float | None = None  # all tissue found
    tissue_mm2: float | None = None  # what is left of it after blur, ink and blood are masked
    tumor_mm2: float | None = None
    focus_share: float | None = None
    ink_share: float | None = None
    blood_share: float | None = None
    n_cells: int | None = None
    n_lymphocytes: int | None = None
    n_lymphocytes_in_tumor: int | None = None
    n_tiles: int | None = None
    n_patches: int | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = json.loads(path.read_bytes())
        check_format(path, fields["format_version"], FORMAT_VERSION)
        return cls.model_validate(fields)

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1))
