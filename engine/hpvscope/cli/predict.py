"""`hpvscope predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hpvscope.cli.console import console, error_console, progress_bars
from hpvscope.errors import InputError, NotScorable
from hpvscope.exports.stamps import RESEARCH_ONLY


def predict(
    images: Annotated[list[Path], typer.Argument(help="H&E slides, or pictures such as PNG and JPEG.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    mpp: Annotated[float | None, typer.Option(help="µm per pixel. Overrides the file; pictures need it.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    cell_model: Annotated[Path | None, typer.Option(help="Weights from `hpvscope train cells`.")] = None,
    tumor_model: Annotated[Path | None, typer.Option(help="Weights from `hpvscope train tumor`.")] = None,
    macenko: Annotated[bool, typer.Option(help="Normalize the stain first.")] = False,
    threads: Annotated[int | None, typer.Option(min=1, help="By default, one for each core.")] = None,
) -> None:
    """Find the cells and the tumor in slides or pictures, without a study."""
    import loky

    from hpvscope.nets.devices import resolve_devices
    from hpvscope.pipeline.slide_networks import load_networks
    from hpvscope.pipeline.slide_predict import output_stems, predict_image
    from hpvscope.slides.settings import SlideSettings

    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be used as a folder ({error.strerror}). Give another --out.") from error
    settings = SlideSettings(cell_model=cell_model, tumor_model=tumor_model, stain="macenko" if macenko else "none")
    networks = load_networks(settings, resolve_devices(device)[0], encoder=False)
    stems, failed = output_stems(images), 0
    with progress_bars() as progress:
        for index, (image, stem) in enumerate(stems.items()):

            def report(_: str, done: float, total: float, before: int = index) -> None:
                progress("Images", before + done / total, len(stems))

            try:
                found = predict_image(image, out, stem, networks, settings, mpp, threads or loky.cpu_count(), report)
            except OSError:  # a full disk would fail every image
                raise
            except Exception as error:
                error_console.print(_explain(image, error))
                failed += 1
                continue
            quality = found.quality
            console.print(
                f"{image}: {found.n_cells:,} cells, {quality.tumor_mm2:.3g} of {quality.tissue_mm2:.3g} mm² is tumor"
                f" -> {out / stem}.*"
            )
            if problem := quality.problem(settings.min_focus):
                error_console.print(f"{image} would not be scored in a study. {problem}")
    if failed:
        raise InputError(f"{failed} of {len(stems)} images gave no result; the reasons are above.")
    console.print(RESEARCH_ONLY)


def _explain(image: Path, error: Exception) -> str:
    if isinstance(error, NotScorable):
        return f"{image} is not scorable. {error}"
    return str(error) if isinstance(error, InputError) else f"{image} failed ({type(error).__name__}: {error})."
