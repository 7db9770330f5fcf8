"""The slide viewer as a Streamlit element. Its controls act in the browser, so none of them redraws the page."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

import streamlit as st

from hpvscope.store.study import Study
from hpvscope_dashboard.viewer import cells, layers, pictures
from hpvscope_dashboard.viewer.opened import OpenedSlide, opened_slide

EXTREME_PATCHES = 4

_LOADER = """
export default function ({ data, parentElement }) {
  const source = `${location.origin}/viewer/static/viewer.js`;
  parentElement.hpvscopeViewer ??= import(source).then(({ create }) => create(parentElement));
  const viewer = parentElement.hpvscopeViewer;
  viewer.then((ready) => ready.show(data));
  return () => {
    delete parentElement.hpvscopeViewer;
    viewer.then((ready) => ready.destroy());
  };
}
"""
_mount = st.components.v2.component("hpvscope_slide_viewer", js=_LOADER, isolate_styles=False)


@dataclass(frozen=True)
class Place:
    """A square of a slide, by its top left corner. Each new Place moves the viewer, even to the same square."""

    x_px: float
    y_px: float
    size_px: float
    request: str = field(default_factory=lambda: uuid.uuid4().hex)


def slide_viewer(
    study: Study,
    slide_id: str,
    *,
    key: str,
    height: int | str = 600,
    layer: str | None = "hpv",
    place: Place | None = None,
    compact: bool = False,
    patches: bool = False,
) -> None:
    """`height` is in pixels, or a CSS length. `compact` leaves out the locator map and leaves the keyboard to the page.

    `patches` adds the highest and lowest patches. Raises InputError if the slide cannot be opened.
    """
    slide = opened_slide(study, slide_id)
    view = {
        "height": f"{height}px" if isinstance(height, int) else height,
        "layer": layer,
        "opacity": layers.OPACITY,
        "place": asdict(place) if place else None,
        "compact": compact,
        "extremes": _extremes(slide) if patches else None,
    }
    _mount(key=key, data=_describe(slide) | view)


def _describe(slide: OpenedSlide) -> dict[str, Any]:
    return {
        "url": f"/viewer/{slide.study.build_id}/{slide.stored.slide_id}",
        "widthPx": slide.image.width_px,
        "heightPx": slide.image.height_px,
        "mpp": slide.image.mpp,
        "tilePx": pictures.TILE_PX,
        "halvings": pictures.coarsest_zoom(slide),
        "rasterPx": layers.raster_pixel_px(slide),
        "blockPx": cells.block_px(slide),
        "layers": [
            {"name": name, "title": layers.NAMES[name], "legend": asdict(layers.legend(slide.study, name))}
            for name in layers.available(slide)
        ],
        "marks": {
            "cells": asdict(layers.CELLS) if slide.has_cells else None,
            "clusters": asdict(layers.CLUSTERS) if len(slide.til_tiles) else None,
        },
    }


def _extremes(slide: OpenedSlide) -> dict[str, list[dict[str, Any]]] | None:
    ranked = slide.patches.with_row_index("rank")
    if ranked.is_empty():
        return None
    n_lowest = min(EXTREME_PATCHES, len(ranked) // 2)
    highest = ranked[n_lowest:].reverse().head(EXTREME_PATCHES)
    return {"Highest": highest.to_dicts(), "Lowest": ranked.head(n_lowest).to_dicts()}
