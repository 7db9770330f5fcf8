"""`hpvscope train hpv`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hpvscope.cli.console import console, progress_bars
from hpvscope.cli.status import StudyArgument
from hpvscope.errors import InputError, NotEstimable
from hpvscope.exports.stamps import RESEARCH_ONLY
from hpvscope.files import atomic_path, write_text

if TYPE_CHECKING:
    from hpvscope.store.study import Study


def train_hpv(
    directory: StudyArgument,
    out: Annotated[Path | None, typer.Option(help="Copy the model to this file or folder.")] = None,
    finetune: Annotated[
        bool, typer.Option("--finetune", help="Train the encoder too. This is recorded in study.toml.")
    ] = False,
    epochs: Annotated[int | None, typer.Option(min=1, max=1000, help="Of fine-tuning; implies --finetune.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto uses a GPU if there is one.")] = "auto",
) -> None:
    """Fit HPV-ps on a study's training cohorts, and report its out-of-fold accuracy."""
    from hpvscope import open_study
    from hpvscope.pipeline.run import run_study
    from hpvscope.study.config import load_config
    from hpvscope.study.folder import StudyFolder

    folder = StudyFolder.at(directory)
    config = load_config(folder.config)
    if config.models.hpv.model:
        raise InputError(f"{folder.config} imports a model. Remove `model` under [models.hpv] to train one.")
    target = out and (out if out.suffix == ".safetensors" else out / "hpv.safetensors")
    if target and target.exists():
        raise InputError(f"{target} exists, and a study may be using it. Name another file, or remove that one.")
    if finetune or epochs:
        if any(cohort.embeddings and cohort.role == "training" for cohort in config.cohort):
            raise InputError(f"Fine-tuning needs slides, and {folder.config} names embeddings. Leave out --finetune.")
        _record_finetuning(folder.config, epochs)
    with progress_bars() as progress:
        run_study(directory, device=device, progress=progress)
    study = open_study(directory)
    if study.models["hpv"].status == "not fitted":
        raise NotEstimable(f"No HPV model was fitted. {study.models['hpv'].reason}")
    _report(study)
    model = study.model_path("hpv")
    if target:
        with atomic_path(target) as partial:
            shutil.copyfile(model, partial)
    console.print(f"To use it in another study, set model = '{(target or model).resolve()}' under [models.hpv].")
    console.print(RESEARCH_ONLY)


def _record_finetuning(path: Path, epochs: int | None) -> None:
    """study.toml is the only configuration: without this, the next run would go back to the frozen encoder."""
    import tomlkit

    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    section = document.setdefault("models", {}).setdefault("hpv", {}).setdefault("finetune", {})
    if epochs:
        section["epochs"] = epochs
    write_text(path, tomlkit.dumps(document))
    console.print(f"Fine-tuning is now set under [models.hpv.finetune] in {path}.")


def _report(study: "Study") -> None:
    import polars as pl

    from hpvscope.hpv.labels import training_labels
    from hpvscope.stats.roc import auc

    details = study.models["hpv"].details
    fitted = study.patients.filter(pl.col("hpv_ps_basis") == "out_of_fold")
    area = auc(fitted["hpv_ps"].to_numpy(), training_labels(fitted)["positive"].to_numpy())
    low, high = details["cutoffs"]
    console.print(f"HPV-ps{' (SIMULATED data)' * study.simulated}", style="bold")
    console.print(f"  Fitted on {details['n']} patients, {details['positives']} positive ({details['population']})")
    console.print(f"  Out-of-fold AUC {area.value:.3f} (approximate 95% interval {area.low:.3f} to {area.high:.3f})")
    console.print(f"  Locked cut-offs: low below {low:.3f}, high above {high:.3f}")
    for note in details["notes"]:
        console.print(f"  {note}")
