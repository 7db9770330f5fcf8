"""`hpvscope multitask`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from hpvscope.cli.console import console, printable
from hpvscope.cli.status import StudyArgument
from hpvscope.errors import InputError, NotEstimable
from hpvscope.exports.stamps import RESEARCH_ONLY

if TYPE_CHECKING:
    import polars as pl

    from hpvscope.multitask.explanation import Explanation
    from hpvscope.store.study import Study

_TABLES = ("groupings", "inclusion", "tasks", "task_relations", "scores", "effects", "importance", "link_stability")


def multitask(
    directory: StudyArgument,
    grouping: Annotated[str | None, typer.Option(help="Whose tables to show; by default the main one's.")] = None,
    new: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Predict for a new patient. Repeat for each value.")
    ] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="Explain a stored patient's prediction.")] = None,
    cohort: Annotated[str | None, typer.Option(help="That patient's cohort, where ids repeat.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the multitask study of five-year survival, or one patient's prediction with what drove it."""
    from hpvscope import open_study
    from hpvscope.cli.analysis_output import JSON_VERSION

    if new and patient:
        raise InputError("--new and --patient name two different patients. Give one of them.")
    study = open_study(directory)
    about = {"simulated": study.simulated, "notice": RESEARCH_ONLY, "format_version": JSON_VERSION}
    if new or patient:
        explanation = _explain_stored(study, patient, cohort) if patient else _explain_new(study, new or [])
        if as_json:
            print(json.dumps(asdict(explanation) | {"imputed": explanation.imputed} | about, indent=2))
            return
        _print_explanation(explanation)
    else:
        tables = _stored_tables(study, grouping)
        if as_json:
            print(json.dumps({name: table.to_dicts() for name, table in tables.items()} | about, indent=2))
            return
        _print_study(tables, study.complete)
    console.print(f"\n{'Simulated data: no evidence of accuracy. ' if study.simulated else ''}{RESEARCH_ONLY}")


def _explain_new(study: "Study", assignments: list[str]) -> "Explanation":
    from hpvscope.analysis.multitask import predict_patient

    values: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals or name.lower() in values:
            raise InputError(f"--new {assignment}: write each variable once, as NAME=VALUE, such as --new age=61.")
        values[name.lower()] = value
    return predict_patient(study, values)


def _explain_stored(study: "Study", patient_id: str, cohort: str | None) -> "Explanation":
    from hpvscope.analysis.multitask import explain_patient

    found = study.select(cohorts=cohort, ids=[patient_id]).frame
    if found.height != 1:
        remedy = f"Add --cohort {' or '.join(found['cohort'])}." if found.height else "Check the id."
        raise InputError(f"{found.height} patients have the id '{patient_id}'. {remedy}")
    return explain_patient(study, found["cohort"].item(), found["patient_id"].item())


def _print_explanation(explanation: "Explanation") -> None:
    import polars as pl

    console.print(f"Predicted five-year survival: {explanation.survival_5y:.0%}", style="bold")
    console.print(
        f"Task: {printable(explanation.task)}, where the average patient has {explanation.typical_survival_5y:.0%}"
    )
    console.print(f"Basis: {explanation.basis.replace('_', ' ')}")
    drivers = pl.DataFrame(explanation.drivers).select("label", "value", "log_odds", "imputed")
    _print_table("Associations, against the average patient (above 0: better survival)", drivers)


def _stored_tables(study: "Study", typed: str | None) -> dict[str, "pl.DataFrame"]:
    groupings = study.table("mtl_groupings")
    if groupings.is_empty():
        raise NotEstimable(f"The study has no five-year survival model. {study.models['multitask'].reason}")
    names = groupings["grouping"].to_list()
    name = next((name for name in names if typed is None or name.casefold() == typed.casefold()), None)
    if name is None:
        raise InputError(f"There is no grouping '{typed}'. Use one of: {', '.join(names)}.")
    return {table: study.table(f"mtl_{table}", grouping=name) for table in _TABLES}


def _print_study(tables: dict[str, "pl.DataFrame"], complete: bool) -> None:
    import polars as pl

    overview = tables["groupings"].row(0, named=True)
    console.print(
        f"{printable(overview['grouping'])}: {overview['n_tasks']} tasks, {overview['n']:,} patients", style="bold"
    )
    console.print(f"Predictors: {printable(overview['predictors'] or 'none')}\n{overview['note']}")
    _print_table("Inclusion", tables["inclusion"].select("label", "n", "excluded"))
    _print_table("Tasks, at five years", tables["tasks"].drop("grouping", "task_order"))
    if not overview["n_tasks"]:
        return
    matrix = tables["task_relations"].select(
        task=pl.format("{} {}", pl.col("order_a") + 1, "task_a"), other=pl.col("order_b") + 1, value="correlation"
    )
    _print_table("Correlation between tasks", matrix.pivot("other", index="task"), decimals=2)
    if tables["scores"].is_empty():
        why = "is switched off (`study` in study.toml)" if complete else "has not finished; `hpvscope run` completes it"
        console.print(f"\nThe comparison with baselines {why}.")
        return
    scores = tables["scores"].pivot("method", index=["task", "n"], values="brier")
    _print_table("IPCW Brier score, mean over the splits (lower is better)", scores, decimals=4)
    effects = tables["effects"].filter("overall").drop("grouping", "overall", "n")
    _print_table("Multitask against each baseline (above 0 favors multitask)", effects, decimals=4)
    console.print("The splits overlap, so effect sizes describe split noise. They are not significance tests.")
    importance = tables["importance"].filter(pl.col("method") == pl.col("method").first())
    by_task = importance.with_columns(pl.col("task_order") + 1).pivot(
        "task_order", index="predictor", values="importance"
    )
    _print_table("Importance in the multitask model, by task number", by_task, decimals=2)


def _print_table(title: str, table: "pl.DataFrame", decimals: int = 3) -> None:
    from hpvscope.cli.analysis_output import print_table

    console.print(f"\n{title}", style="bold", end="")
    print_table(table, decimals=decimals)
