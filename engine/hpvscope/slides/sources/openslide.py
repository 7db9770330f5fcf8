"""Formats that need a vendor's stitching or layout rules: NDPI, BIF, SCN, MIRAX, DICOM."""

from pathlib import Path

import openslide

from hpvscope.slides.sources.base import Level, Pixels, Source, check_size, on_white, stored_levels


class OpenSlideSource(Source):
    name = "openslide"

    def __init__(self, path: Path) -> None:
        self._slide = openslide.OpenSlide(path)
        check_size(*self._slide.dimensions, tiled=True)
        properties = self._slide.properties
        if properties["openslide.vendor"] == "generic-tiff":  # which could be a vendor's file with its layout lost
            raise ValueError("no scanner's layout was found in it")
        self.levels = stored_levels(list(self._slide.level_dimensions))
        self.description = properties.get("openslide.comment", "")
        self.has_icc_profile = "openslide.icc-size" in properties
        self.scan_origin_px = int(properties.get("openslide.bounds-x", 0)), int(properties.get("openslide.bounds-y", 0))
        self.fluorescence = any(
            "Illumination" in name and "fluorescence" in value.lower() for name, value in properties.items()
        )
        if "openslide.mpp-x" in properties and "openslide.mpp-y" in properties:
            self.stated_mpp = float(properties["openslide.mpp-x"]), float(properties["openslide.mpp-y"])

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        downsample = self._slide.level_downsamples[level.index]
        corner = round(x * downsample), round(y * downsample)
        return on_white(self._slide.read_region(corner, level.index, (width, height)))

    def close(self) -> None:
        self._slide.close()
