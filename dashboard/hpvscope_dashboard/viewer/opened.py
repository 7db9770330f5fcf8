"""A study's slide, opened for viewing, with what the run stored about it."""

import json
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from hpvscope.errors import InputError
from hpvscope.slides.formats import fingerprint
from hpvscope.slides.reader import open_slide
from hpvscope.slides.summary import SlideSummary
from hpvscope.store.study import Study
from hpvscope.til.settings import TileSettings

CELL_LABELS = ("lymphocyte", "tumor", "other")


class OpenedSlide:
    def __init__(self, study: Study, slide_id: str) -> None:
        self.study = study
        self.stored = stored = study.slide(slide_id)
        if not stored.path.is_file():
            raise InputError(f"The slide file {stored.path} is not there. Connect its drive, or move it back.")
        # Results drawn over other tissue would look right and be wrong.
        if stored.files and fingerprint(stored.path) != stored.files.fingerprint:
            raise InputError(f"The slide file {stored.name} has changed since it was analyzed. Run the study again.")
        self.image = open_slide(stored.path, stored.mpp)
        self.files = stored.files if stored.files and stored.files.complete() else None
        self.summary = SlideSummary.load(self.files.summary) if self.files else None

    @property
    def mask_px(self) -> float | None:
        """The side of a mask pixel, in pixels of the slide. None where the slide has no masks."""
        return self.summary.mask_downsample if self.summary and self.image.mpp else None

    @property
    def has_cells(self) -> bool:
        return bool(self.mask_px and self.summary and self.summary.n_cells)

    @cached_property
    def patches(self) -> pl.DataFrame:
        """Scored patches, lowest first."""
        scores = self.study.table("patch_scores", slide_id=self.stored.slide_id)
        return scores.select("x_px", "y_px", "size_px", "logit").drop_nans().drop_nulls().sort("logit", "y_px", "x_px")

    @cached_property
    def cells(self) -> np.ndarray:
        """Rows of x, y, radius (all in pixels) and index into CELL_LABELS, from top to bottom."""
        if not (self.has_cells and self.files and self.image.mpp):
            return np.empty((0, 4), np.float32)
        radius = (pl.col("area_um2") / np.pi).sqrt() / self.image.mpp
        label = pl.col("label").cast(pl.Enum(CELL_LABELS)).to_physical()
        cells = pl.read_parquet(self.files.cells, glob=False).select("x", "y", radius, label)
        # Stored positions count from the center of the first pixel, and pictures from its corner.
        cells = cells.with_columns(pl.col("x", "y") + 0.5)
        return cells.cast(pl.Float32).sort("y").to_numpy(order="fortran")

    def cells_in(self, x_px: float, y_px: float, size_px: float) -> np.ndarray:
        top, bottom = np.searchsorted(self.cells[:, 1], np.array([y_px, y_px + size_px], np.float32))
        band = self.cells[top:bottom]
        return np.asarray(band[(band[:, 0] >= x_px) & (band[:, 0] < x_px + size_px)])

    @cached_property
    def til_tiles(self) -> np.ndarray:
        """Rows of x, y and size of the tiles that enter the TIL risk."""
        if not (self.has_cells and self.files):
            return np.empty((0, 3))
        tiles = pl.read_parquet(self.files.tiles, columns=["x_px", "y_px", "size_px", "used"], glob=False)
        return tiles.filter("used").drop("used").to_numpy().astype(float)

    @cached_property
    def tile_settings(self) -> TileSettings:
        """Those of the run, which study.toml may have left behind."""
        settings = json.loads(self.study.table("runs").sort("started")["settings"][-1])
        return TileSettings(**settings["models"]["til"]["tiles"])


@lru_cache(maxsize=4)  # each holds decoded tiles
def opened_slide(study: Study, slide_id: str) -> OpenedSlide:
    return OpenedSlide(study, slide_id)
