"""TILs: what the risk model chose, in plain words and as tiles."""

import io
from typing import Any

import polars as pl
import streamlit as st

from hpvscope.store.selection import Selection
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_table
from hpvscope_dashboard.state import navigation
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.viewer.pictures import region

_NEEDS = "A risk model needs a training cohort of p16-positive patients with slides and outcomes."
_READING = (
    "The weight is the change in log hazard for one standard deviation of the feature. Many features measure nearly "
    "the same thing, so one that few of the resampled fits keep may stand in for another."
)
_TILES, _TILE_PX = 5, 180


def show(ctx: Context, *, with_tiles: bool) -> None:
    models = {row["marker"]: row for row in ctx.study.table("til_models").to_dicts()}
    fitted = {name: ctx.label(name) for name, row in models.items() if not row["reason"]}
    if not fitted:
        reasons = " ".join(dict.fromkeys(formats.sentence(row["reason"]) for row in models.values()))
        why = reasons or messages.why_no_model(ctx.study, "til", _NEEDS)
        messages.empty_state("There is no TIL risk model", f"{why} TIL density is still a marker on the other pages.")
        return
    with controls.row():
        marker = controls.choice("Model", "til_model", fitted, ctx.marker, width=280)
        features = ctx.study.table("til_selected").filter(pl.col("marker") == marker, "chosen")
        feature = (
            controls.choice("Feature", "feature", dict(features.select("feature", "label").rows()))
            if with_tiles
            else ""
        )
    if with_tiles:
        _tiles(ctx, features.row(by_predicate=pl.col("feature") == feature, named=True))
    else:
        _features(ctx, features, models[marker])


def _features(ctx: Context, features: pl.DataFrame, model: dict[str, Any]) -> None:
    shown = [
        {
            "Feature": formats.capital(row["label"]),
            "More of it goes with": "higher risk" if row["coefficient"] > 0 else "lower risk",
            "Weight": f"{row['coefficient']:+.3f}",
            "Kept in resampled fits": f"{row['stability']:.0%}",
        }
        for row in features.to_dicts()
    ]
    fitted = (
        f"Fitted on {model['n']:,} training patients with {model['events']:,} events; the selection does not change it."
    )
    title = f"{ctx.label(model['marker'])}: {formats.counted(features.height, 'chosen feature')}"
    show_table(ctx, title, features, "til_features", (fitted, _READING), shown)


def _tiles(ctx: Context, feature: dict[str, Any]) -> None:
    examples = ctx.study.table("til_examples").filter(pl.col("feature") == feature["feature"], pl.col("rank") < _TILES)
    for end in ("low", "high"):
        risk = "higher" if (end == "high") == (feature["coefficient"] > 0) else "lower"
        st.markdown(f"**{end.title()} values**, which go with {risk} risk")
        tiles = examples.filter(pl.col("end") == end).sort("rank").to_dicts()
        with st.container(horizontal=True):
            for tile in tiles:
                with st.container(width=_TILE_PX, gap=None), messages.explained():
                    _tile(ctx, tile)
    messages.note(
        "From the whole study. Cyan dots are lymphocytes, and lines outline clusters. Click a name for its slide."
    )


def _tile(ctx: Context, tile: dict[str, Any]) -> None:
    size = tile["size_px"]
    st.image(ctx.cached(_picture, tile["slide_id"], tile["x_px"], tile["y_px"], size), width=_TILE_PX)
    st.button(
        text.markdown(f"{tile['patient_id']}, value {tile['value']:.3g}"),
        key=f"tile_{tile['end']}_{tile['rank']}",
        icon=":material/open_in_full:",
        type="tertiary",
        on_click=_open,
        args=(tile,),
    )


def _open(tile: dict[str, Any]) -> None:
    size = tile["size_px"]
    place = {"x_px": tile["x_px"] + size / 2, "y_px": tile["y_px"] + size / 2, "size_px": size, "layer": "til"}
    navigation.open_slides(tile["cohort"], tile["patient_id"], tile["slide_id"], **place)


def _picture(selection: Selection, slide_id: str, x_px: int, y_px: int, size_px: int) -> bytes:
    encoded = io.BytesIO()
    region(selection.study, slide_id, x_px, y_px, size_px, out_px=2 * _TILE_PX, cells=True).convert("RGB").save(
        encoded, "JPEG", quality=88
    )
    return encoded.getvalue()
