"""Survival: how well the marker tells who will have had the event by a given time."""

from hpvscope.analysis.prognosis import time_roc
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.figures.roc import Line, roc_figure
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs.detection import auc_remark

_HORIZONS = {"12": "1 year", "24": "2 years", "36": "3 years", "60": "5 years"}


def show(ctx: Context) -> None:
    if ctx.marker is None:
        messages.empty_state("There is no marker", "A ROC curve needs a number per patient, such as a score.")
        return
    months = controls.choice("Event within", "horizon", _HORIZONS, "60", width=180)
    results = {
        name: part.analyze(time_roc, ctx.marker, ctx.endpoint, months=float(months))
        for name, part in ctx.panels("cohort").items()
    }
    drawn, reasons = messages.estimable_panels(results)
    if drawn:
        colors = ctx.choices.colors("cohort")
        lines = [Line(name, colors[name], result.curve, auc_remark(result)) for name, result in drawn.items()]
        title = (
            f"{ctx.label(ctx.marker)} against {ctx.choices.endpoints[str(ctx.endpoint)].lower()} at {_HORIZONS[months]}"
        )
        notes = ctx.notes_by_panel({name: result.context for name, result in drawn.items()}, *reasons)
        show_figure(ctx, roc_figure(title, lines).with_notes(*notes), "time_roc")
