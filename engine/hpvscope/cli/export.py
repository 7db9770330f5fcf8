"""`hpvscope export`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpvscope.cli.analysis_options import CohortOption, WhereOption, select
from hpvscope.cli.console import console, progress_bars
from hpvscope.cli.status import StudyArgument
from hpvscope.errors import InputError

if TYPE_CHECKING:
    from hpvscope.store.selection import Selection

Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def refuse_overwriting(paths: Iterable[Path], force: bool) -> None:
    if not force and (taken := next((path for path in paths if path.exists()), None)):
        raise InputError(f"{taken} exists. Choose another name, or replace it with --force.")


def export(
    directory: StudyArgument,
    out: Annotated[Path, typer.Option(help="An .xlsx, .csv or .parquet file; with --outlines or --cells, a folder.")],
    table: Annotated[str, typer.Option(metavar="NAME", help="Any table of results.duckdb.")] = "patient_markers",
    outlines: Annotated[bool, typer.Option("--outlines", help="Each slide's tumor outlines, for QuPath.")] = False,
    cells: Annotated[bool, typer.Option("--cells", help="Each slide's cells, for QuPath.")] = False,
    cohorts: CohortOption = None,
    where: WhereOption = None,
    force: Force = False,
) -> None:
    """Write patients with their markers, another table, or outlines and cells as GeoJSON."""
    from hpvscope.exports.tables import table_bytes
    from hpvscope.files import write_bytes

    selection = select(directory, cohorts, where)
    if outlines or cells:
        _export_slides(selection, out, ["tumor"] * outlines + ["cells"] * cells, force)
    else:
        refuse_overwriting([out], force)
        write_bytes(out, table_bytes(selection, table, out.suffix.lower()))
        console.print(f"Wrote {out}")


def _export_slides(selection: "Selection", out: Path, kinds: list[str], force: bool) -> None:
    from hpvscope.exports.qupath import slide_geojson
    from hpvscope.files import write_bytes
    from hpvscope.pipeline.matching import without_suffix
    from hpvscope.variables import KEYS

    study = selection.study
    slides = study.table("slides").filter(status="scored").join(selection.frame.select(KEYS), KEYS, "semi")
    if slides.is_empty():
        raise InputError("None of these patients has a scored slide. `hpvscope status` says why.")
    files = {
        out / f"{without_suffix(name)}.{kind}.geojson": (slide_id, kind)
        for name, slide_id in slides.select("name", "slide_id").rows()
        for kind in kinds
    }
    if len(files) < slides.height * len(kinds):
        raise InputError("Several slides have the same name. Export one --cohort at a time, each to its own folder.")
    refuse_overwriting(files, force)
    with progress_bars() as progress:
        for done, (path, (slide_id, kind)) in enumerate(files.items(), start=1):
            write_bytes(path, slide_geojson(study, slide_id, cells=kind == "cells"))
            progress("Writing GeoJSON", done, len(files))
    console.print(f"Wrote {len(files)} file{'s' * (len(files) > 1)} to {out}")
