"""Ordinary pictures such as PNG and JPEG, decoded whole."""

import warnings
from pathlib import Path

from PIL import Image

from hpvscope.slides.sources.base import (
    CONVERT_ADVICE,
    MAX_UNTILED_PX,
    Level,
    Pixels,
    Source,
    Unsupported,
    check_size,
    on_white,
    stored_levels,
)


class PlainSource(Source):
    """A picture's dots per inch describe a printer, not a microscope, so it never states a scale."""

    name = "pillow"

    def __init__(self, path: Path) -> None:
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                image = Image.open(path, formats=("PNG", "JPEG", "BMP", "WEBP", "TIFF"))
        except Image.DecompressionBombError as error:
            raise Unsupported(
                f"has no tiles and is over the limit of {MAX_UNTILED_PX:,} pixels. {CONVERT_ADVICE}"
            ) from error
        with image:
            check_size(*image.size, tiled=False)
            self.has_icc_profile = "icc_profile" in image.info
            self.levels = stored_levels([image.size])
            self._pixels = on_white(image)

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        return self._pixels[y : y + height, x : x + width].copy()

    def close(self) -> None:
        self._pixels = self._pixels[:0].copy()
