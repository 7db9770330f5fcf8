"""Who is at risk at each event time: the one sort behind the log-rank test, Cox regression and their relatives."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hpvscope.stats.results import Codes, Floats


class RiskSets:
    """Follow-up cut into slots, one for each distinct event time of each stratum.

    A patient belongs to the last slot that they live to see, so the risk set of a slot is that slot and the later ones
    of its stratum. Each stratum also opens with a slot for those who leave before its first event.
    """

    def __init__(self, months: ArrayLike, event: ArrayLike, strata: Codes | None = None) -> None:
        self.months, self.event = np.asarray(months, np.float64), np.asarray(event, np.bool_)
        self.n = len(self.months)
        self.strata = np.zeros(self.n, np.int16) if strata is None else np.asarray(strata, np.int16)
        in_order = (self.months[1:] >= self.months[:-1]).all()
        order = np.arange(self.n) if in_order else np.argsort(self.months)
        if strata is not None:
            order = order[np.argsort(self.strata[order], kind="stable")]
        times, events = self.months[order], self.event[order]
        sizes = np.bincount(self.strata)
        stratum_starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        new_time = np.ones(self.n, np.bool_)
        new_time[1:] = times[1:] != times[:-1]
        new_time[stratum_starts] = True
        event_positions = np.flatnonzero(events)
        opens = np.zeros(self.n, np.bool_)
        opens[np.flatnonzero(new_time)[np.cumsum(new_time)[event_positions] - 1]] = True
        opens[stratum_starts] = True
        sorted_slots = np.cumsum(opens) - 1

        self.slot = np.empty(self.n, np.intp)
        self.slot[order] = sorted_slots
        self.slot_months = times[opens]
        self.n_slots = len(self.slot_months)
        self.stratum_slots = [slice(*ends) for ends in pairwise([*sorted_slots[stratum_starts], self.n_slots])]
        self.event_rows = order[event_positions]  # by stratum, then time
        self.event_slot = sorted_slots[event_positions]
        self.deaths = np.bincount(self.event_slot, minlength=self.n_slots)
        self.n_events = len(self.event_rows)

    @cached_property
    def tie_fraction(self) -> Floats:
        """For each event, the share of those tied with it that Efron's method counts as already gone."""
        first = np.cumsum(self.deaths) - self.deaths
        return (np.arange(self.n_events) - first[self.event_slot]) / self.deaths[self.event_slot]

    def at_risk(self, weights: Floats | None = None) -> Floats:
        """The sum of a value per patient over each slot's risk set."""
        return self.from_slot_on(np.bincount(self.slot, weights, self.n_slots).astype(np.float64, copy=False))

    def over_events(self, per_event: Floats) -> Floats:
        """The sum of a value per event in each slot."""
        return np.bincount(self.event_slot, per_event, self.n_slots).astype(np.float64, copy=False)

    def counts(self, groups: Codes, n_groups: int, rows: Codes | slice = slice(None)) -> Floats:
        """Patients of `rows` by group and slot."""
        cells = groups[rows].astype(np.intp) * self.n_slots + self.slot[rows]
        return np.bincount(cells, minlength=n_groups * self.n_slots).reshape(n_groups, -1).astype(np.float64)

    def from_slot_on(self, per_slot: Floats) -> Floats:
        sums = np.empty_like(per_slot)
        for slots in self.stratum_slots:
            np.cumsum(per_slot[..., slots][..., ::-1], axis=-1, out=sums[..., slots][..., ::-1])
        return sums

    def up_to_slot(self, per_slot: Floats) -> Floats:
        sums = np.empty_like(per_slot)
        for slots in self.stratum_slots:
            np.cumsum(per_slot[..., slots], axis=-1, out=sums[..., slots])
        return sums


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, and zero where nobody is left to divide by."""
    part, whole = np.broadcast_arrays(part, whole)
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
