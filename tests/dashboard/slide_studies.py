"""Studies whose slide products are written out directly, so that the right picture is known."""

import json
from dataclasses import asdict
from datetime import datetime

import numpy as np
import polars as pl

from hpvscope.pipeline.slide_keys import SlideFiles
from hpvscope.slides.formats import fingerprint
from hpvscope.slides.masks import QUALITY_PALETTE, Mask
from hpvscope.slides.summary import SlideSummary
from hpvscope.slides.writer import write_pyramid
from hpvscope.store.schema import FORMAT_VERSION
from hpvscope.store.write import write_results
from hpvscope.til.settings import TileSettings
from hpvscope.variables import Variable

SLIDE_ID = "0123456789ab"
PATIENT = "<img src=x>**7**"
MPP = 0.5
SIZE = (4099, 3001)  # odd, so that no level of the pyramid divides evenly
TISSUE = (512, 512, 3584, 2560)
LANDMARK = (2560, 1536, 3072, 2048)  # the only dark square, tumor, high patch and lymphocytes
INK = (640, 640, 768, 704)
SPACING_PX = 32  # one lymphocyte in every 16 x 16 µm: 3,906 per mm²


def box(edges, downsample=1):
    left, top, right, bottom = (edge // downsample for edge in edges)
    return np.s_[top:bottom, left:right]


def landmark_study(folder):
    rgb = np.full((SIZE[1], SIZE[0], 3), 255, np.uint8)
    rgb[box(TISSUE)], rgb[box(LANDMARK)] = (235, 180, 205), (40, 20, 60)
    write_pyramid(folder / "slide.tif", rgb, MPP, "hpvscope simulated")
    tissue, tumor, quality = np.zeros((3, -(-SIZE[1] // 8), -(-SIZE[0] // 8)), np.uint8)
    tissue[box(TISSUE, 8)], tumor[box(LANDMARK, 8)], quality[box(INK, 8)] = 255, 255, 2
    steps = np.arange(SPACING_PX / 2, 512, SPACING_PX) - 0.5
    x, y = (axis.ravel() for axis in np.meshgrid(LANDMARK[0] + steps, LANDMARK[1] + steps))
    cells = pl.DataFrame({"x": x, "y": y}).with_columns(label=pl.lit("lymphocyte"), area_um2=30.0)
    patches = pl.DataFrame({"x_px": [1024, 1536, LANDMARK[0]], "y_px": LANDMARK[1], "logit": [-9.0, 0.0, 9.0]})
    tiles = pl.DataFrame({"x_px": [2048], "y_px": [1024], "size_px": [1024], "used": [True]})
    write_study(folder, SIZE, MPP, 8, (tissue, tumor, quality), cells, patches.with_columns(size_px=512), tiles)
    return folder


def write_study(folder, size, mpp, mask_px, masks, cells, patches, tiles):
    """Results for folder/slide.tif, and for a second patient whose slide was refused."""
    cache = folder / "cache" / "slides" / fingerprint(folder / "slide.tif")
    names = ("cells.parquet", "tissue.png", "tumor.png", "quality.png", "patches.parquet", "tiles.parquet", "s.json")
    files = SlideFiles(*(cache / name for name in names))
    for pixels, path in zip(masks, (files.tissue, files.tumor, files.quality), strict=True):
        Mask(pixels, mask_px).save(path, QUALITY_PALETTE if path == files.quality else ())
    for frame, path in ((cells, files.cells), (patches, files.patches), (tiles, files.tiles)):
        frame.write_parquet(path)
    summary = SlideSummary(
        status="scored", width_px=size[0], height_px=size[1], mpp=mpp, mpp_source="file", reader="tiffslide",
        simulated=True, has_icc_profile=False, icc_policy="not applied", stain="none", tumor_source="network",
        mask_downsample=mask_px, n_cells=len(cells), focus_share=1,
    )  # fmt: skip
    summary.save(files.summary)
    (folder / "broken.tif").write_bytes(b"not a slide")
    keys = {"cohort": "A", "patient_id": PATIENT}
    products = json.dumps({name: str(path.relative_to(folder)) for name, path in asdict(files).items()})
    scored = {"slide_id": SLIDE_ID, "name": "slide.tif", "path": "slide.tif", "products": products}
    refused = {"slide_id": "f" * 12, "name": "broken.tif", "path": "broken.tif", "status": "refused"}
    variables = [
        Variable("cohort", "Cohort", "category", levels=("A",)),
        Variable("hpv_ps", "HPV-ps", "number", "marker"),
    ]
    settings = json.dumps({"models": {"til": {"tiles": TileSettings().model_dump()}}})
    rows = {
        "meta": [
            {"format_version": FORMAT_VERSION, "build_id": "build", "name": "Landmarks", "simulated": True}
            | {"description": "", "inputs": "{}", "complete": True}
        ],
        "cohorts": [{"cohort": "A", "role": "training"}],
        "patients": [keys, keys | {"patient_id": "P2"}],
        "variables": [json.loads(json.dumps(asdict(variable))) for variable in variables],
        "slides": [
            summary.model_dump() | keys | scored,
            keys | refused | {"patient_id": "P2", "reason": "The file is damaged."},
        ],
        "markers": [keys | {"marker": "hpv_ps", "value": 9.0, "basis": "external", "flag": "Only 3 patches"}],
        "models": [{"name": "hpv", "status": "fitted", "reason": "", "details": json.dumps({"color_limit": 3.04})}],
        "runs": [{"started": datetime(2026, 1, 1), "settings": settings}],
    }
    tables = {name: [pl.DataFrame(listed)] for name, listed in rows.items()}
    tables["patch_scores"] = [
        patches.with_columns(slide_id=pl.lit(SLIDE_ID), **{k: pl.lit(v) for k, v in keys.items()})
    ]
    write_results(folder / "results.duckdb", tables, ["hpv_ps"])
