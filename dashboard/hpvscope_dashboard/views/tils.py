"""TILs: the features behind the risk score, tiles that show them, and a map for spotting batch effects."""

import polars as pl

from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.figures.distributions import scatter_figure
from hpvscope_dashboard.figures.figure import axis
from hpvscope_dashboard.state import navigation
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs import til_features

_TABS = {"features": "Chosen features", "tiles": "Example tiles", "map": "Batch effects"}
_MAP = (
    "Each dot is a patient, and near dots have similar TIL features. Cohorts that form islands of their own point to "
    "differences of scanner, stain or specimen. The axes have no meaning. Click a dot to open the slides."
)


def show(ctx: Context) -> None:
    if not ctx.choices.with_slides:
        needs = "TILs (tumor-infiltrating lymphocytes) are counted on H&E slides. Name a folder of slides"
        messages.empty_state("This study has no slides", f"{needs} on the Setup page or in study.toml, and run again.")
        return
    tab = controls.tabs("tils_tab", _TABS)
    if tab == "map":
        _map(ctx)
    else:
        til_features.show(ctx, with_tiles=tab == "tiles")


def _map(ctx: Context) -> None:
    everyone = ctx.study.table("til_tsne")
    if everyone.is_empty():
        messages.empty_state(
            "There is no map yet", "It needs several patients whose slides have a usable tile of tumor."
        )
        return
    with controls.row():
        offered = {"cohort": "Cohort"} | ctx.choices.categories
        color = controls.choice("Color by", "color", offered, width=220)
    groups = ctx.selection.frame.select("cohort", "patient_id").with_columns(
        group=ctx.selection.frame.get_column(color).cast(pl.String).fill_null("unknown")
    )
    table = everyone.join(groups, on=["cohort", "patient_id"], maintain_order="left")
    table = table.with_columns(point="patient_id", clicked=pl.concat_list("cohort", "patient_id"))
    axes = (axis("t-SNE 1", showticklabels=False, ticks=""), axis("t-SNE 2", showticklabels=False, ticks=""))
    colors = ctx.choices.colors(color, ["unknown"])
    figure = scatter_figure(
        f"TIL features by {offered[color]}", table, x="x", y="y", group="group", colors=colors, axes=axes
    )
    drawn = f"n = {table.height:,}; left out: {len(ctx.selection) - table.height:,} with no TIL features."
    show_figure(
        ctx, figure.with_notes(_MAP, drawn, ctx.selected()), "tsne", lambda patient: navigation.open_slides(*patient)
    )
