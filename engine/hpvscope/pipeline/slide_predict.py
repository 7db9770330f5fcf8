"""Cells and tumor of single images, outside any study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.csv

from hpvscope.files import atomic_path
from hpvscope.nets.cells import LABELS
from hpvscope.progress import Progress, no_progress
from hpvscope.slides.formats import one_file_per_slide
from hpvscope.slides.grid import Grid
from hpvscope.slides.networks import Networks
from hpvscope.slides.quality import Quality, measure_quality
from hpvscope.slides.qupath import write_geojson
from hpvscope.slides.reader import open_slide
from hpvscope.slides.scan import scan_slide
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.tables import cell_table


@dataclass(frozen=True)
class Prediction:
    n_cells: int
    quality: Quality


def output_stems(images: Sequence[Path]) -> dict[Path, str]:
    """Each image's stem. A later image whose stem is taken, in any case, gets the first free `<stem>-2`, `-3`, ..."""
    reserved = {image.stem.casefold() for image in images}
    taken: set[str] = set()
    stems: dict[Path, str] = {}
    for image in one_file_per_slide({image.resolve(): image for image in images}.values()):
        stem, number = image.stem, 1
        while stem.casefold() in taken or (number > 1 and stem.casefold() in reserved):
            number += 1
            stem = f"{image.stem}-{number}"
        taken.add(stem.casefold())
        stems[image] = stem
    return stems


def predict_image(
    image: Path,
    folder: Path,
    stem: str,
    networks: Networks,
    settings: SlideSettings,
    mpp: float | None = None,
    threads: int = 1,
    progress: Progress = no_progress,
) -> Prediction:
    """Raises InputError for an unreadable image, and NotScorable for one without a usable scale or that is not H&E."""
    with open_slide(image, mpp) as slide:
        grid = Grid.of(slide)
        scan = scan_slide(grid, networks, settings, None, threads, progress)
    cells = scan.cells
    for name in ("x", "y", "area_um2"):
        cells[name] = cells[name].round(2)
    table = cell_table(cells, LABELS)
    with atomic_path(folder / f"{stem}.cells.csv") as partial:
        pyarrow.csv.write_csv(table, partial, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    scan.masks.tumor.fitted(slide.width_px, slide.height_px).save(folder / f"{stem}.tumor.png")
    write_geojson(
        folder / f"{stem}.tumor.geojson", outlines=scan.masks.tumor.outlines(), origin_px=slide.scan_origin_px
    )
    write_geojson(folder / f"{stem}.cells.geojson", cells=table, mpp=grid.slide_mpp, origin_px=slide.scan_origin_px)
    return Prediction(len(cells), measure_quality(scan.masks, grid.slide_mpp))
