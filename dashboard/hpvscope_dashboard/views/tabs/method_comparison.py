"""Multitask: the comparison with simpler methods, over repeated splits of the patients."""

from typing import Any

import polars as pl

from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.colors import group_colors
from hpvscope_dashboard.figures.distributions import box_figure, scatter_figure
from hpvscope_dashboard.figures.figure import axis
from hpvscope_dashboard.figures.matrix import matrix_figure
from hpvscope_dashboard.state.context import Context

_SPLITS = (
    "Scores are of held-out patients. The splits overlap, so their spread is split noise and no significance test."
)


def is_ready(ctx: Context) -> bool:
    return not ctx.study.table("mtl_scores").is_empty()


def show(ctx: Context, tab: str, grouping: str, line: Any, fitted: str) -> None:
    """`line` is the page's row of controls, and `fitted` says whom the model was fitted on."""
    if not is_ready(ctx) or _table(ctx, "mtl_scores", grouping).is_empty():
        off = "It is turned off for this study: set study = true under [models.multitask] in study.toml, and run again."
        waiting = "It is the last and longest part of a run, and appears here when that run has finished."
        why = messages.why_no_model(ctx.study, "multitask_study", off) if ctx.study.complete else waiting
        messages.empty_state("The comparison of methods is not there yet", why)
    elif tab == "brier":
        _accuracy(ctx, grouping, fitted)
    elif tab == "gain":
        _gain(ctx, grouping, fitted)
    else:
        _importance(ctx, grouping, line, fitted)


def _table(ctx: Context, name: str, grouping: str) -> pl.DataFrame:
    return ctx.study.table(name).filter(pl.col("grouping") == grouping)


def _method_colors(ctx: Context) -> dict[str, str]:
    return group_colors(ctx.study.table("mtl_scores").get_column("method").unique(maintain_order=True))


def _accuracy(ctx: Context, grouping: str, fitted: str) -> None:
    scores = _table(ctx, "mtl_scores", grouping).rename({"minimum": "min", "maximum": "max"})
    axes = ("", "Brier score (lower is better)")
    title = "Error of the five-year prediction, by method and task"
    figure = box_figure(title, scores, name="task", group="method", axes=axes, colors=_method_colors(ctx))
    show_figure(ctx, figure.with_notes("Brier scores are weighted for censoring.", _SPLITS, fitted), "brier")
    means = [
        {"Task": task, "Patients": formats.count(rows.item(0, "n"))}
        | {method: formats.fixed(brier, 4) for method, brier in rows.select("method", "brier").rows()}
        for (task,), rows in scores.partition_by("task", as_dict=True).items()
    ]
    show_table(ctx, "Mean Brier score", scores, "brier_means", shown=means, provenance=(_SPLITS, fitted))
    effects = _table(ctx, "mtl_effects", grouping)
    sizes = [
        {"Task": task}
        | {
            f"Against {baseline.lower()}": f"d = {formats.number(d)}; wins {cles:.0%}"
            for baseline, d, cles in rows.select("baseline", "cohens_d", "cles").rows()
        }
        for (task,), rows in effects.partition_by("task", as_dict=True).items()
    ]
    reading = (
        "Cohen's d above zero favors the multitask model. Wins: the share of splits in which it scores better (CLES)."
    )
    show_table(ctx, "Effect sizes", effects, "effects", [reading], sizes, provenance=(_SPLITS, fitted))


def _gain(ctx: Context, grouping: str, fitted: str) -> None:
    effects = _table(ctx, "mtl_effects", grouping).filter(~pl.col("overall")).with_columns(point="task")
    sizes = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
    axes = (
        axis("Patients in the task", type="log", tickvals=sizes, tickformat=","),
        axis("Brier score improved by, %", grid=True, zeroline=True, zerolinecolor="#616E7C"),
    )
    title = "Gain of the multitask model over each method, by size of task"
    colors = _method_colors(ctx)
    figure = scatter_figure(title, effects, x="n", y="improvement_percent", group="baseline", colors=colors, axes=axes)
    reading = "Each dot is a task. Above zero, the multitask model does better. Small tasks have most to borrow."
    show_figure(ctx, figure.with_notes(reading, _SPLITS, fitted), "gain")


def _importance(ctx: Context, grouping: str, line: Any, fitted: str) -> None:
    table = _table(ctx, "mtl_importance", grouping)
    with line:
        methods = table.get_column("method").unique(maintain_order=True)
        method = controls.choice("Method", "method", {name: name for name in methods}, width=220)
    table = table.filter(pl.col("method") == method).sort("predictor_order", "task_order")
    title = f"{method}: importance of each predictor"
    figure = matrix_figure(
        title, table, row="predictor", column="task", value="importance", scale="Importance", signed=False
    )
    reading = "1 is a task's strongest predictor, averaged over splits. It shows association, not cause."
    show_figure(ctx, figure.with_notes(reading, fitted), "importance")
