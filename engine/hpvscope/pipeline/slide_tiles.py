"""Cutting a slide's cells into OP-TIL tiles and measuring each."""

import numpy as np
import pyarrow as pa

from hpvscope.nets.cells import LABELS
from hpvscope.slides.grid import Grid, square_starts
from hpvscope.slides.masks import Mask
from hpvscope.slides.scan import SlideMasks
from hpvscope.til import FEATURE_NAMES, tile_features
from hpvscope.til.settings import FEATURE_MPP, TileSettings

LYMPHOCYTE = LABELS.index("lymphocyte")
TILE = np.dtype(
    [
        ("x_px", np.int32),
        ("y_px", np.int32),
        ("size_px", np.int32),
        ("tissue_fraction", np.float32),
        ("tumor_fraction", np.float32),
        ("used", np.bool_),
    ]
)
# A nest of some twenty cells. A stray speck of mask must not make normal tonsil count.
_MIN_NEARBY_TUMOR_UM2 = 2500


def measure_tiles(grid: Grid, masks: SlideMasks, cells: np.ndarray, settings: TileSettings) -> pa.Table:
    """One row for each whole tile with enough tissue. Those that count are `used`, and have features."""
    size_px = round(settings.tile_um / grid.slide_mpp)
    rows, features = [], []
    for y in square_starts(grid.slide.height_px, size_px).tolist():
        band = None
        for x in square_starts(grid.slide.width_px, size_px).tolist():
            tissue = masks.tissue.share(x, y, size_px)
            if tissue < settings.min_tissue:
                continue
            if band is None:
                band = cells[(cells["y"] >= y - 0.5) & (cells["y"] < y + size_px - 0.5)]
            inside = band[(band["x"] >= x - 0.5) & (band["x"] < x + size_px - 0.5)]
            counts = settings.region == "tissue" or _beside_tumor(masks.tumor, x, y, size_px, grid.slide_mpp, settings)
            used = counts and len(inside) > 0
            rows.append((x, y, size_px, tissue, masks.tumor.share(x, y, size_px), used))
            features.append(_features(inside, x, y, tissue, grid.slide_mpp, settings) if used else _NO_FEATURES)
    return tile_table(np.array(rows, TILE), np.array(features))


_NO_FEATURES = np.full(len(FEATURE_NAMES), np.nan)


def tile_table(tiles: np.ndarray, features: np.ndarray) -> pa.Table:
    columns = {name: np.ascontiguousarray(tiles[name]) for name in TILE.names or ()}
    by_feature = np.ascontiguousarray(features.reshape(len(tiles), len(FEATURE_NAMES)).T)
    return pa.table(columns | dict(zip(FEATURE_NAMES, by_feature, strict=True)))


def _beside_tumor(tumor: Mask, x_px: int, y_px: int, size_px: int, mpp: float, settings: TileSettings) -> bool:
    margin_px = settings.tumor_margin_um / mpp
    side_px = size_px + 2 * margin_px
    return tumor.share(x_px - margin_px, y_px - margin_px, side_px) * (side_px * mpp) ** 2 >= _MIN_NEARBY_TUMOR_UM2


def _features(cells: np.ndarray, x_px: int, y_px: int, tissue: float, mpp: float, settings: TileSettings) -> np.ndarray:
    xy = (np.column_stack([cells["x"], cells["y"]]).astype(float) + 0.5 - (x_px, y_px)) * (mpp / FEATURE_MPP)
    is_til = cells["label"] == LYMPHOCYTE
    values = tile_features(
        xy[is_til],
        xy[~is_til],
        cells["area_um2"][is_til].astype(float) / FEATURE_MPP**2,
        tissue * settings.tile_px**2,
        link_px=settings.link_px,
        tile_px=settings.tile_px,
    )
    return np.array([values[name] for name in FEATURE_NAMES])
