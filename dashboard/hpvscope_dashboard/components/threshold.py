"""The marker, its threshold and its basis: the lower half of the sidebar."""

import streamlit as st

from hpvscope.analysis.grouping import Cut
from hpvscope.errors import InputError
from hpvscope.store.study import Study
from hpvscope.variables import Variable
from hpvscope_dashboard.components import controls
from hpvscope_dashboard.state import options

MEDIAN = Cut("percentile", (50.0,))
_KINDS = {
    "locked": "Locked with the model",
    "two": "Two groups, by percentile",
    "three": "Three groups, by percentiles",
    "value": "Typed value",
}
_BASES = {
    "auto": "Validation, or else training",
    "external": "Validation (external) only",
    "out_of_fold": "Training (out-of-fold) only",
    "pooled": "Both, pooled",
}
_BASIS_HELP = (
    "A training patient is scored by a model fitted without them (out-of-fold). Anyone else is scored by the final "
    "model (external). The two kinds of score are pooled only if you choose so."
)
_THRESHOLD_HELP = "A locked threshold was fixed on the training patients. Any other is exploratory, and is marked so."


def threshold_controls(study: Study, marker: Variable) -> Cut:
    cut = _stored_cut(marker)
    kinds = {kind: label for kind, label in _KINDS.items() if kind != "locked" or marker.cutoffs}

    def start(kind: str) -> None:
        typed = marker.cutoffs or (float(f"{study.patients.get_column(marker.name).median():.3g}"),)  # type: ignore[str-bytes-safe]
        starts = {"locked": Cut("locked"), "two": MEDIAN, "three": Cut("percentile", (30.0, 70.0))}
        _store(starts.get(kind) or Cut("value", tuple(typed)))

    kind = cut.kind if cut.kind != "percentile" else ("two", "three")[len(cut.values) - 1]
    binding = controls.bound("cut_kind", kind, start)
    st.selectbox("Threshold", list(kinds), format_func=kinds.__getitem__, help=_THRESHOLD_HELP, **binding)
    if cut.kind == "percentile":
        _percentile_slider(cut)
    elif cut.kind == "value":
        _typed_values(cut)
    return cut


def basis_control(marker: Variable) -> str:
    return controls.choice("Whose scores", "basis", _BASES, help=_BASIS_HELP) if marker.modeled else "auto"


def _stored_cut(marker: Variable) -> Cut:
    default = Cut("locked") if marker.cutoffs else MEDIAN
    try:
        cut = Cut.parse(options.one("cut", str(default)))
    except InputError:
        return default
    return default if cut.kind == "locked" else cut


def _store(cut: Cut) -> None:
    options.put("cut", str(cut))


def _store_values(kind: str, values: list[float | None]) -> None:
    distinct = sorted({float(value) for value in values if value is not None})
    if distinct:
        _store(Cut(kind, tuple(distinct)))  # type: ignore[arg-type]


def _percentile_slider(cut: Cut) -> None:
    shown = tuple(min(max(round(value), 1), 99) for value in cut.values)
    if len(shown) == 1:
        binding = controls.bound("percentile", shown[0], lambda moved: _store_values("percentile", [moved]))
        st.slider("Percentile (50 is the median)", 1, 99, **binding)
    else:
        binding = controls.bound("percentiles", shown, lambda moved: _store_values("percentile", list(moved)))
        st.slider("Percentiles", 1, 99, **binding)


def _typed_values(cut: Cut) -> None:
    low, high = (None, *cut.values)[-2:]
    for label, name, value, other in (
        ("High above", "high", high, low),
        ("Low below, for three groups", "low", low, high),
    ):

        def store(typed: float | None, other: float | None = other) -> None:
            _store_values("value", [typed, other])

        binding = controls.bound(f"typed_{name}", value, store)
        st.number_input(label, value=None, step=0.1, format="%g", placeholder="optional", **binding)
