"""How a marker's hazard ratio depends on where it is cut."""

from dataclasses import dataclass, field

import polars as pl

from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.groups import require_markers
from hpvscope.analysis.sample import Sample
from hpvscope.errors import NotEstimable
from hpvscope.stats.sweep import SWEEP, BestCut, CutSearch
from hpvscope.store.selection import Selection


@dataclass(frozen=True, eq=False)
class ThresholdSweep(Result):
    table: pl.DataFrame = field(default_factory=empty(SWEEP))
    best: BestCut | None = None
    locked: tuple[float, ...] = ()


def threshold_sweep(
    selection: Selection,
    marker: str,
    endpoint: str = "os",
    *,
    cuts: int = 200,
    stratify: bool = True,
    basis: Basis = "auto",
) -> ThresholdSweep:
    """High against low from the 10th to the 90th percentile. The best cut is sought among all, not only `cuts`."""
    sample = Sample(selection, basis, endpoint)
    variable = sample.variables.find(marker)
    require_markers(sample, variable)
    sample.describe(cutoff="exploratory")
    try:
        sets = sample.risk_sets(stratify)
        search = CutSearch(sets, sample.numbers(variable))
    except NotEstimable as error:
        return ThresholdSweep(sample.context(), str(error), locked=variable.cutoffs)
    sample.note(
        "The best cut was chosen on these patients: its hazard ratio is overstated. Quote the corrected p-value."
    )
    if len(sets.stratum_slots) > 1:
        sample.note("The ratios and the search are stratified by cohort.")
    return ThresholdSweep(sample.context(), None, search.table(max(cuts, 1)), search.best(), variable.cutoffs)
