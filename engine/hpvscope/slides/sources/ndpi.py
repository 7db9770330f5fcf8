"""Hamamatsu NDPI: OpenSlide first, and tifffile for the files that it refuses, such as some above 4 GB."""

from pathlib import Path

import openslide
from tifffile import TiffFile

from hpvscope.slides.sources.base import Source
from hpvscope.slides.sources.openslide import OpenSlideSource


def open_ndpi(path: Path) -> Source:
    # OpenSlide shows a fluorescence channel as RGB and does not report the filter.
    with TiffFile(path) as tiff:
        tags = tiff.pages.first.ndpi_tags or {}
    source: Source
    try:
        source = OpenSlideSource(path)
    except openslide.OpenSlideError:
        from hpvscope.slides.sources.tiff import TiffSource

        source = TiffSource(path)
    source.fluorescence = bool(tags.get("Fluorescence")) and bool(tags.get("Wavelength"))
    return source
