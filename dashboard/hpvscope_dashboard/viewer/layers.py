"""What can be drawn over the tissue, and in which colors. The browser and the still pictures draw the same layers."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from hpvscope.store.study import Study
from hpvscope_dashboard.figures.colors import DIVERGING
from hpvscope_dashboard.viewer.opened import OpenedSlide

NAMES = {"hpv": "HPV heatmap", "til": "TIL density", "tumor": "Tumor", "quality": "Quality"}
OPACITY = 0.6
MAX_RASTER_PX = 4096  # browsers draw a larger picture slowly, or not at all
DENSITY_SIGMA_UM = 30.0
DENSITY_LIMIT = 8000  # lymphocytes per mm²; colors follow the square root, as most tissue has far fewer
SHADES = 64


@dataclass(frozen=True)
class Legend:
    """A continuous legend spreads its colors and its labels evenly, low to high. Otherwise they pair up."""

    title: str
    colors: tuple[str, ...]
    labels: tuple[str, ...]
    continuous: bool = False


@dataclass(frozen=True)
class Raster:
    """A picture of the whole slide from its top left corner, clear where there is nothing to show."""

    image: Image.Image
    pixel_px: float


CELLS = Legend("Cells", ("#00E5FF", "#FFE600", "#FFFFFF"), ("Lymphocyte", "Tumor", "Other"))
CLUSTERS = Legend("Clusters", ("#00E5FF", "#FF8A00"), ("Lymphocytes", "Other cells"))
_FIXED_LEGENDS = {
    "til": Legend(
        "Lymphocytes per mm²",
        ("#FFFFE5", "#D9F0A3", "#78C679", "#238443", "#004529"),
        (*(f"{DENSITY_LIMIT * (step / 4) ** 2:,.0f}" for step in range(4)), f"{DENSITY_LIMIT:,}+"),
        continuous=True,
    ),
    "tumor": Legend("Tumor mask", ("#D55E00",), ("Tumor",)),
    "quality": Legend("Left out of the analysis", ("#E69F00", "#0072B2", "#009E73"), ("Blurred", "Ink", "Blood")),
}


def legend(study: Study, layer: str) -> Legend:
    if layer != "hpv":
        return _FIXED_LEGENDS[layer]
    limit = hpv_limit(study)
    labels = (f"−{limit:g} unlike HPV", "0", f"like HPV +{limit:g}")
    return Legend("Patch score (one scale for all cases)", tuple(str(c) for _, c in DIVERGING), labels, continuous=True)


def hpv_limit(study: Study) -> float:
    """The patch score at which the colors saturate. It is stored with the model, so no new case recolors another."""
    model = study.models.get("hpv")
    return float(f"{(model.details.get('color_limit') if model else None) or 4:.2g}")


def available(slide: OpenedSlide) -> list[str]:
    # On a slide that could not be scored, an empty mask would read as "no tumor".
    has_tumor = slide.mask_px and slide.stored.status == "scored"
    has = {"hpv": len(slide.patches), "til": slide.has_cells, "tumor": has_tumor, "quality": slide.mask_px}
    return [name for name in NAMES if has[name]]


def shades(colors: tuple[str, ...], positions: np.ndarray) -> np.ndarray:
    """RGB rows for positions from 0 to 1 along a color scale."""
    stops = _rgb(colors)
    channels = [np.interp(positions, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def patch_squares(slide: OpenedSlide) -> list[tuple[int, int, int, float, str]]:
    """x, y, size, score and color of each patch."""
    positions = 0.5 + slide.patches["logit"].to_numpy() / (2 * hpv_limit(slide.study))
    colors = shades(legend(slide.study, "hpv").colors, positions)
    return [
        (x, y, size, round(logit, 2), f"#{color.tobytes().hex()}")
        for (x, y, size, logit), color in zip(slide.patches.iter_rows(), colors, strict=True)
    ]


def raster_pixel_px(slide: OpenedSlide) -> float:
    return (slide.mask_px or 1) * _thinning(slide)


def raster(slide: OpenedSlide, layer: str) -> Raster:
    """Any available layer but the HPV heatmap, whose patches need not lie on a grid."""
    assert slide.files
    colors = _FIXED_LEGENDS[layer].colors
    if layer == "til":
        codes, palette = _density_codes(slide), shades(colors, np.linspace(0, 1, SHADES))
    elif layer == "tumor":
        codes, palette = _mask(slide, slide.files.tumor) > 0, _rgb(colors)
    else:
        codes, palette = _mask(slide, slide.files.quality), _rgb(colors)
    image = Image.fromarray(codes.astype(np.uint8))
    image.putpalette(b"\xff\xff\xff" + palette.tobytes())
    image.info["transparency"] = 0
    return Raster(image, raster_pixel_px(slide))


def _rgb(colors: tuple[str, ...]) -> np.ndarray:
    return np.array([list(bytes.fromhex(color[1:])) for color in colors], np.uint8)


def _thinning(slide: OpenedSlide) -> int:
    return math.ceil(max(slide.image.width_px, slide.image.height_px) / (slide.mask_px or 1) / MAX_RASTER_PX)


def _mask(slide: OpenedSlide, path: Path) -> np.ndarray:
    step = _thinning(slide)
    with Image.open(path) as stored:
        size = math.ceil(stored.width / step), math.ceil(stored.height / step)
        return np.asarray(stored.transform(size, Image.Transform.AFFINE, (step, 0, 0, 0, step, 0)))


def _density_codes(slide: OpenedSlide) -> np.ndarray:
    """Lymphocytes over tissue area, both smoothed, so that density does not fade toward the edge of the tissue."""
    assert slide.files and slide.image.mpp
    tissue = _mask(slide, slide.files.tissue) > 0
    pixel_px = raster_pixel_px(slide)
    pixel_um = pixel_px * slide.image.mpp
    x, y = (slide.cells[slide.cells[:, 3] == 0, :2] / pixel_px).astype(int).T
    counts = np.zeros(tissue.shape, np.float32)
    np.add.at(counts, (y.clip(0, tissue.shape[0] - 1), x.clip(0, tissue.shape[1] - 1)), 1)
    cells, area = (
        cv2.GaussianBlur(grid, (0, 0), DENSITY_SIGMA_UM / pixel_um, borderType=cv2.BORDER_CONSTANT)[tissue]
        for grid in (counts, tissue.astype(np.float32))
    )
    per_mm2 = cells / area * (1000 / pixel_um) ** 2
    codes = np.zeros(tissue.shape, np.uint8)
    codes[tissue] = 1 + np.round(np.sqrt((per_mm2 / DENSITY_LIMIT).clip(0, 1)) * (SHADES - 1))
    return codes
