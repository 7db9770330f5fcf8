"""One multitask fit and the full study, beside one pooled lasso: 29,768 patients, 50 predictors, ten tasks."""

from collections.abc import Iterator
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from hpvscope.multitask.comparison import compare_methods
from hpvscope.multitask.logistic import Design
from hpvscope.multitask.mssl import Strength, fit_mssl
from hpvscope.multitask.population import TrainingSet
from hpvscope.multitask.predictors import Encoding, Predictor
from hpvscope.multitask.settings import MultitaskSettings
from tests.benchmarks.measure import Row, best_of
from tests.engine.multitask.simulate import REGISTRY_SIZES, gaussian_tasks

BESIDE = "One pooled liblinear lasso fit"


def run(scratch: Path) -> Iterator[Row]:
    x, outcomes = gaussian_tasks(REGISTRY_SIZES, 50)
    weights = outcomes.weights()
    # The lasso is spared the censored rows, though the multitask fit is timed with weighting and dropping them.
    known_x, survived, known_weights = (array[weights > 0] for array in (x, outcomes.survived, weights))
    lasso = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    with threadpool_limits(1):
        beside = best_of(lambda: lasso.fit(known_x, survived, sample_weight=known_weights), 5)
        for form, shared in (("default", True), ("without shared coefficients", False)):
            strength = Strength(1.0, 0.01, shared=shared)
            seconds = best_of(lambda s=strength: fit_mssl(Design.build(x, outcomes, outcomes.weights()), s), 5)
            yield Row(f"One multitask fit, {form}", seconds, BESIDE, beside, "aim: at most 2 times")
        training = TrainingSet(Encoding([Predictor(str(j), str(j), "number") for j in range(50)]), x, outcomes)
        seconds = best_of(lambda: compare_methods(training, MultitaskSettings()), 1)
        yield Row("The full study: 30 splits, five methods, tuned", seconds, BESIDE, beside, "aim: at most 5,000 times")
