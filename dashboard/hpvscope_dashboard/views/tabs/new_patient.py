"""Multitask: the prediction for a patient who is typed in, with what drove it. Nothing typed is kept or linked."""

from dataclasses import asdict

import polars as pl
import streamlit as st

from hpvscope.analysis.multitask import model_inputs, predict_patient
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.figures.distributions import bar_figure
from hpvscope_dashboard.state.context import Context


def show(ctx: Context) -> None:
    inputs = model_inputs(ctx.study)
    typed = {}
    with controls.row():
        for each in inputs:
            label, key = text.markdown(each.label), f"new_patient_{each.name}"
            if each.levels:
                typed[each.name] = st.selectbox(label, each.levels, None, key=key, placeholder="unknown", width=180)
            else:
                look = {"format": "%g", "step": 1.0, "placeholder": "unknown", "width": 150}
                typed[each.name] = st.number_input(label, each.low, each.high, None, key=key, **look)  # type: ignore[call-overload]
    given = {name: value for name, value in typed.items() if value is not None}
    if inputs[0].name not in given or len(given) < 2:
        wanted = f"Choose {inputs[0].label}, and fill in what else is known. The rest takes a typical value."
        messages.empty_state("Describe a patient", wanted)
        return
    result = predict_patient(ctx.study, given)
    drivers = pl.DataFrame(
        [asdict(driver) | {"driver": f"{driver.label}: {driver.value}"} for driver in result.drivers]
    )
    figure = bar_figure(
        f"Predicted five-year survival: {result.survival_5y:.0%}",
        drivers,
        name="driver",
        value="log_odds",
        value_axis="← worse survival   |   better survival →   (log-odds against the typical patient)",
        texts=[f"{driver.log_odds:+.2f}" for driver in result.drivers],
    )
    notes = (
        f"The typical patient in {result.task} has {formats.percent(result.typical_survival_5y)}.",
        "The bars are associations under the treatments given, not effects of changing anything.",
        f"Not given, so imputed: {', '.join(result.imputed)}." if result.imputed else "",
    )
    show_figure(ctx, figure.with_notes(*notes), "new_patient")
