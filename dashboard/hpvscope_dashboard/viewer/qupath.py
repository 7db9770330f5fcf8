"""A slide's outlines and cells as files for QuPath."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq

from hpvscope.slides.masks import Mask
from hpvscope.slides.qupath import write_geojson
from hpvscope_dashboard.viewer.opened import OpenedSlide


def outlines_geojson(slide: OpenedSlide) -> bytes:
    assert slide.files and slide.mask_px
    return _geojson(slide, outlines=Mask.load(slide.files.tumor, slide.mask_px).outlines())


def cells_geojson(slide: OpenedSlide) -> bytes:
    assert slide.files
    return _geojson(slide, cells=pq.read_table(slide.files.cells), mpp=slide.image.mpp)


def _geojson(slide: OpenedSlide, **content: Any) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "objects.geojson")
        write_geojson(path, origin_px=slide.image.scan_origin_px, **content)
        return path.read_bytes()
