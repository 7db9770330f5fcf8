"""Coarse maps over a whole slide."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image

from hpvscope.files import atomic_path
from hpvscope.slides.sources.base import Pixels

# In the order of Artifact: none, blur, ink, blood.
QUALITY_PALETTE = (255, 255, 255, 230, 159, 0, 0, 158, 115, 213, 94, 0)
_MAX_FULL_SIZE_PX = 25_000_000


@dataclass(frozen=True)
class Mask:
    """One pixel stands for `downsample` pixels a side of the slide, starting at its top left corner."""

    pixels: Pixels
    downsample: float

    @classmethod
    def load(cls, path: Path, downsample: float) -> "Mask":
        with Image.open(path) as image:
            return cls(np.array(image), downsample)

    def save(self, path: Path, palette: tuple[int, ...] = ()) -> None:
        image = Image.fromarray(self.pixels)
        if palette:
            image.putpalette(palette)
        with atomic_path(path) as partial:
            image.save(partial, compress_level=3)

    def share(self, x_px: float, y_px: float, size_px: float, value: int = 255) -> float:
        """How much of a square of the slide has this value. What lies beyond the slide has not."""
        left, top, right, bottom = (round(at / self.downsample) for at in (x_px, y_px, x_px + size_px, y_px + size_px))
        marked = np.count_nonzero(self.pixels[max(top, 0) : bottom, max(left, 0) : right] == int(value))
        return int(marked) / max(1, (right - left) * (bottom - top))

    def holds(self, x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        height, width = self.pixels.shape
        rows = np.clip((y_px + 0.5) / self.downsample, 0, height - 1).astype(np.int32)
        columns = np.clip((x_px + 0.5) / self.downsample, 0, width - 1).astype(np.int32)
        return np.asarray(self.pixels[rows, columns] > 0)

    def fill_holes(self, max_area_px: float, within: "Mask") -> None:
        """Mark enclosed gaps of up to this many slide pixels, as far as they lie in `within`."""
        contours, hierarchy = cv2.findContours(self.pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for contour, (*_, parent) in zip(contours, hierarchy[0] if contours else (), strict=True):
            if parent >= 0 and cv2.contourArea(contour) * self.downsample**2 <= max_area_px:
                cv2.drawContours(self.pixels, [contour], 0, (255,), cv2.FILLED)
        np.bitwise_and(self.pixels, within.pixels, out=self.pixels)

    def fitted(self, width_px: int, height_px: int) -> "Mask":
        """Without the overhang at the far edges, and at the image's own size unless that is huge."""
        downsample = 1.0 if width_px * height_px <= _MAX_FULL_SIZE_PX else self.downsample
        width, height = max(1, round(width_px / downsample)), max(1, round(height_px / downsample))
        columns = ((np.arange(width) + 0.5) * width_px / width / self.downsample).astype(int)
        rows = ((np.arange(height) + 0.5) * height_px / height / self.downsample).astype(int)
        return Mask(self.pixels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip"), downsample)

    def filled(self, region: shapely.Geometry) -> "Mask":
        """A mask of this shape that marks the pixels whose centers lie in `region`."""
        height, width = self.pixels.shape
        region = shapely.transform(region, lambda xy: xy / self.downsample - 0.5)
        region = shapely.intersection(region, shapely.box(-2, -2, width + 2, height + 2))
        outlines = shapely.get_rings(shapely.get_parts(region))
        rings = [np.round(shapely.get_coordinates(ring)).astype(np.int32) for ring in outlines]
        pixels, border = np.zeros_like(self.pixels), np.zeros_like(self.pixels)
        if rings:
            # OpenCV fills quickly but rounds the edges, so pixels near an edge are tested exactly.
            cv2.fillPoly(pixels, rings, (255,))
            cv2.polylines(border, rings, True, (255,))
            rows, columns = np.nonzero(cv2.dilate(border, np.ones((3, 3), np.uint8)))
            shapely.prepare(region)
            pixels[rows, columns] = 255 * shapely.contains_xy(region, columns, rows)
        return Mask(pixels, self.downsample)

    def outlines(self) -> shapely.MultiPolygon:
        """Polygons with holes, in slide pixels. Filling them gives this mask again."""
        polygons = []
        # Traced at twice the size, since OpenCV follows pixel centers; each then rounds to the corner beside it.
        doubled = self.pixels.repeat(2, axis=0).repeat(2, axis=1)
        contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        rings = [(contour[:, 0] + 1) // 2 * float(self.downsample) for contour in contours]
        for ring, (_, _, child, parent) in zip(rings, hierarchy[0] if rings else (), strict=True):
            if parent < 0:
                holes = []
                while child >= 0:
                    holes.append(rings[child])
                    child = hierarchy[0][child][0]
                polygons.append(shapely.Polygon(ring, holes))
        return polygons_of(shapely.make_valid(shapely.remove_repeated_points(polygons)))


def polygons_of(geometry: shapely.Geometry | np.ndarray) -> shapely.MultiPolygon:
    """Without the points and lines that repairs and overlays leave behind."""
    parts = shapely.get_parts(shapely.get_parts(geometry)) if np.size(geometry) else ()
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])
