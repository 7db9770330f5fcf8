"""A stored slide's outlines or cells as a file for QuPath."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from hpvscope.errors import InputError
from hpvscope.slides.masks import Mask
from hpvscope.slides.qupath import write_geojson
from hpvscope.slides.reader import open_slide
from hpvscope.slides.summary import SlideSummary
from hpvscope.store.study import Study


def slide_geojson(study: Study, slide_id: str, *, cells: bool = False) -> bytes:
    stored = study.slide(slide_id)
    if not (stored.mpp and stored.files and stored.files.complete()):
        raise InputError(f"{stored.name} has not been measured, or its files in cache/ are gone. Run the study.")
    with open_slide(stored.path, stored.mpp) as slide, TemporaryDirectory() as folder:
        path = Path(folder, "objects.geojson")
        if cells:
            write_geojson(path, cells=pq.read_table(stored.files.cells), mpp=stored.mpp, origin_px=slide.scan_origin_px)
        else:
            mask = Mask.load(stored.files.tumor, SlideSummary.load(stored.files.summary).mask_downsample or 1)
            write_geojson(path, outlines=mask.outlines(), origin_px=slide.scan_origin_px)
        return path.read_bytes()
