"""The [models.til] section of study.toml."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from hpvscope.settings import ModelSettings, Settings

FEATURE_MPP = 0.25  # tile features are defined in pixels of this size


class TileSettings(Settings):
    """How a slide is cut into tiles, and which of them count."""

    tile_um: float = Field(default=512.0, ge=64, le=2048)
    link_um: float = Field(default=23.75, ge=5, le=200)
    min_tissue: float = Field(default=0.65, gt=0, le=1)
    region: Literal["tumor", "tissue"] = "tumor"
    tumor_margin_um: float = Field(default=100.0, ge=0, le=2000)  # a tile this close to tumor is "beside" it

    @property
    def tile_px(self) -> float:
        return self.tile_um / FEATURE_MPP

    @property
    def link_px(self) -> float:
        return self.link_um / FEATURE_MPP


class TilSettings(ModelSettings):
    tiles: TileSettings = TileSettings()
    endpoints: tuple[str, ...] = Field(default=("dfs", "os"), min_length=1)
    folds: int = Field(default=5, ge=2, le=20)  # for out-of-fold scores
    inner_folds: int = Field(default=10, ge=3, le=20)  # for choosing the penalty
    model: Path | None = None  # fitted in another study; nothing is fitted here
