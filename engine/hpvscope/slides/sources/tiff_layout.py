"""Which of the images in a TIFF file is the scan, and at what scale."""

import re
from typing import Any

import numpy as np
import tiffslide
from lxml import etree
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPageSeries

from hpvscope.slides.sources.base import Unsupported

_LENGTH_UM = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3}
_NOT_THE_SCAN = re.compile(r"(^|[-#] ?)(label|macro|overview|thumbnail)( image)?$", re.IGNORECASE)


def find_scan(tiff: TiffFile) -> int:
    """The index of its series. Scanners put the scan first; a converted OME-TIFF may start with the label."""
    index = _largest_ome_scan(tiff) if tiff.is_ome else 0
    series = tiff.series[index]
    page = series.keyframe
    if page.parent is not tiff:
        raise Unsupported("keeps its pixels in another file. Export it as one file.")
    if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or page.samplesperpixel not in (3, 4):
        raise Unsupported(
            "holds gray or separate channels, as a fluorescence scan or a mask does, and is not an RGB brightfield "
            "scan. If it is H&E, export it as 8-bit RGB."
        )
    if series.dtype != np.uint8:
        raise Unsupported(f"has {series.dtype} pixels, not the 8 bits of a brightfield scan. Export it as 8-bit RGB.")
    if series.ndim != 3:
        raise Unsupported("holds a stack of images, such as focal planes. Export the sharpest one alone.")
    return index


def pyramid_pages(series: TiffPageSeries) -> list[Any]:
    """A label or a macro photograph is not tiled like the scan, or has another shape, so it never passes as a level."""
    full, *smaller = (level.keyframe for level in series.levels)
    aspect = full.imagewidth / full.imagelength
    return [full] + [
        page for page in smaller if page.is_tiled and abs(page.imagewidth / page.imagelength / aspect - 1) < 0.02
    ]


def stated_mpp(slide: tiffslide.TiffSlide, index: int) -> tuple[float, float] | None:
    tiff = slide.ts_tifffile
    page = tiff.series[index].keyframe
    if tiff.is_ome and (stated := _ome_mpp(tiff)[index]):
        return stated
    if unit_um := _LENGTH_UM.get((tiff.imagej_metadata or {}).get("unit", "")):
        return unit_um / page.resolution[0], unit_um / page.resolution[1]
    if index > 0 or tiff.series[index].axes == "SYX":  # which tiffslide does not describe
        per_um = page.get_resolution(RESUNIT.MICROMETER) if page.resolutionunit != RESUNIT.NONE else None
        return per_um and (1 / per_um[0], 1 / per_um[1])
    # Scanners set to a European locale write a decimal comma.
    x, y = (str(slide.properties.get(f"tiffslide.mpp-{axis}") or "").replace(",", ".") for axis in "xy")
    return (float(x), float(y)) if x and y else None


def _largest_ome_scan(tiff: TiffFile) -> int:
    scans = [index for index, series in enumerate(tiff.series) if not _NOT_THE_SCAN.search(series.name)]
    if not scans:
        raise Unsupported("holds only a label or an overview photograph. Export the scan itself.")
    largest, scales = max(scans, key=lambda index: tiff.series[index].size), _ome_mpp(tiff)
    alike = [index for index in scans if scales[index] and scales[index] == scales[largest]]
    if len(alike) > 1:
        raise Unsupported(f"holds {len(alike)} scans. Export each as its own file; a patient may have several.")
    return largest


def _ome_mpp(tiff: TiffFile) -> list[tuple[float, float] | None]:
    """Of each image."""
    parser = etree.XMLParser(resolve_entities=False, encoding="utf-8")
    scales = []
    for pixels in etree.fromstring((tiff.ome_metadata or "").encode(), parser).iterfind(".//{*}Pixels"):
        unit_um = _LENGTH_UM.get(pixels.get("PhysicalSizeXUnit", "µm"))
        x, y = pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeY")
        scales.append((float(x) * unit_um, float(y) * unit_um) if unit_um and x and y else None)
    return scales
