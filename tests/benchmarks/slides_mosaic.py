"""Benchmark slides: a round section of real H&E fields on glass, as a JPEG pyramid written tile by tile."""

import math
from functools import cache, lru_cache

import cv2
import numpy as np
import pyarrow.csv
import tifffile
from PIL import Image

from tests.conftest import SHARED_DATA

FIELD_PX = 448  # at 0.5 µm/px; most BRCA-M2C images are a little larger
TILE_PX = 256
GLASS = 243


@cache
def fields():
    """BRCA-M2C images, from the fewest labeled tumor cells to the most."""
    folder = SHARED_DATA / "imaging" / "brca-m2c"
    nuclei = pyarrow.csv.read_csv(folder / "nuclei.csv")
    names, labels = (np.array(nuclei[column].to_pylist()) for column in ("image", "label"))
    ranked = sorted(np.unique(names), key=lambda name: (labels[names == name] == "tumour_epithelial").mean())
    images = (np.asarray(Image.open(folder / "images" / name).convert("RGB")) for name in ranked)
    return [image[:FIELD_PX, :FIELD_PX] for image in images if min(image.shape[:2]) >= FIELD_PX]


def write_mosaic(path, tissue_mm2, mpp, side_px=None, seed=0):
    """The left half of the section has the fields with least tumor, the right half those with most."""
    radius = math.sqrt(tissue_mm2 / math.pi) * 1000 / (FIELD_PX * 0.5)  # in fields
    side_px = side_px or math.ceil(3 * radius) * round(FIELD_PX * 0.5 / mpp)
    middle = side_px * mpp / 0.5 / FIELD_PX / 2
    third = len(fields()) // 3

    @cache
    def choice(row, column):
        if math.hypot(row + 0.5 - middle, column + 0.5 - middle) > radius:
            return None
        pick = int(np.random.default_rng([seed, row, column]).integers(third))
        return pick if column < middle else -1 - pick

    @lru_cache(len(fields()))
    def scaled(index, size):
        return cv2.resize(
            fields()[index], (size, size), interpolation=cv2.INTER_CUBIC if size > FIELD_PX else cv2.INTER_AREA
        )

    glass = _jpeg(np.full((TILE_PX, TILE_PX, 3), GLASS, np.uint8))

    def tile(x, y, size):
        rows, columns = (range(at // size, (at + TILE_PX - 1) // size + 1) for at in (y, x))
        parts = [(row * size - y, column * size - x, choice(row, column)) for row in rows for column in columns]
        if all(index is None for *_, index in parts):
            return glass
        pixels = np.full((TILE_PX, TILE_PX, 3), GLASS, np.uint8)
        for top, left, index in parts:
            if index is not None:
                part = scaled(index, size)[max(0, -top) : TILE_PX - top, max(0, -left) : TILE_PX - left]
                pixels[max(0, top) :, max(0, left) :][: part.shape[0], : part.shape[1]] = part
        return _jpeg(pixels)

    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            side, size = side_px // downsample, round(FIELD_PX * 0.5 / mpp / downsample)
            starts = range(0, side, TILE_PX)
            tiff.write(
                (tile(x, y, size) for y in starts for x in starts),
                shape=(side, side, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                photometric="ycbcr",
                compression="jpeg",
                subfiletype=int(downsample > 1),
                resolution=(1e4 / mpp / downsample,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )
    return path


def _jpeg(rgb):
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
