"""What a reader of a fit should know: how it departs from the paper, and where tuning fell short."""

import numpy as np

from hpvscope.model_files import ModelParts
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.multitask.tuning import multitask_method

_NEGLIGIBLE_DEPARTURE = 0.1


def fit_notes(parts: ModelParts, settings: MultitaskSettings) -> list[str]:
    description, arrays = parts
    precision = arrays["precision"]
    notes = []
    if settings.shares_coefficients:
        notes.append(
            "Unlike in the published method, the tasks start from one shared set of coefficients, "
            "so a small task looks like all the others until its own patients show otherwise."
        )
    if settings.loss == "sum":
        notes.append("Each patient counts equally, where the published method counts each task equally.")
    if len(precision) > 1 and np.count_nonzero(precision) == len(precision):
        notes.append("The data support no link between any two tasks.")
    coefficients = arrays["coefficients"][-1]
    departures = np.linalg.norm(coefficients - coefficients.mean(axis=0))
    if len(precision) > 1 and departures < _NEGLIGIBLE_DEPARTURE * np.linalg.norm(coefficients):
        notes.append(
            "Letting the tasks differ did not improve predictions, so they have nearly the same coefficients. "
            "High correlations then mean that no difference was found, not that none exists."
        )
    grid = multitask_method(settings).grid
    for name in ("lambda1", "lambda2"):
        tried, chosen = {getattr(strength, name) for strength in grid}, description["strength"][name]
        if len(tried) > 1 and chosen in (min(tried), max(tried)):
            notes.append(
                f"The best {name}, {chosen:g}, is the {'smallest' if chosen == min(tried) else 'largest'} tried."
            )
    if not description["converged"]:
        notes.append("The fit stopped before it had fully converged.")
    return notes
