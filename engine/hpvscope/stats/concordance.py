"""Harrell's concordance with the infinitesimal-jackknife variance of R's `concordance`, in n log n time."""

import numpy as np
from numpy.typing import ArrayLike

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Codes, Estimate, Floats
from hpvscope.stats.risk_sets import RiskSets


def concordance(months: ArrayLike, event: ArrayLike, risk: ArrayLike, strata: Codes | None = None) -> Estimate:
    """How often the patient with the higher risk has the event first. Pairs are formed within strata."""
    return _estimate(*_with_influence(RiskSets(months, event, strata), np.asarray(risk)))


def compare_concordance(sets: RiskSets, before: Floats, after: Floats) -> tuple[Estimate, Estimate, Estimate]:
    """The concordance of two risk scores of the same patients, and the change from the first to the second."""
    (first, first_influence), (second, second_influence) = _with_influence(sets, before), _with_influence(sets, after)
    change = Estimate.wald(second - first, float(np.linalg.norm(second_influence - first_influence)))
    return _estimate(first, first_influence), _estimate(second, second_influence), change


def _estimate(value: float, influence: Floats) -> Estimate:
    return Estimate.wald(value, float(np.linalg.norm(influence)), (0, 1))


def _with_influence(sets: RiskSets, risk: Floats) -> tuple[float, Floats]:
    """Each patient's influence comes in an order that depends on `sets` alone."""
    # In this order, those who outlive an event follow it without a gap, and the events that precede a patient too.
    place = 2 * sets.slot + ~sets.event
    order = np.argsort(place)
    place, event = place[order], sets.event[order]
    ranks = np.unique(risk, return_inverse=True)[1].astype(np.int32)[order]
    ends = np.cumsum(np.bincount(place, minlength=2 * sets.n_slots))
    lengths = [slots.stop - slots.start for slots in sets.stratum_slots]
    first_slot = np.repeat([slots.start for slots in sets.stratum_slots], lengths)
    last_slot = np.repeat([slots.stop - 1 for slots in sets.stratum_slots], lengths)
    events_before = np.append(0, np.cumsum(sets.deaths))
    later = ends[place[event]], ends[2 * last_slot[place[event] // 2] + 1]
    earlier = events_before[first_slot[place // 2]], events_before[(place + 1) // 2]

    pairs = (earlier[1] - earlier[0]).astype(np.float64)
    total = pairs.sum()
    if not total:
        raise NotEstimable("no two patients can be ordered by outcome")
    agreeing = pairs - _count_lower(ranks[event], *earlier, ranks)
    value = agreeing.sum() / total
    agreeing[event] += _count_lower(ranks, *later, ranks[event])
    pairs[event] += later[1] - later[0]
    return float(value), (agreeing - value * pairs) / total


def _count_lower(values: Codes, start: Codes, stop: Codes, limits: Codes) -> Floats:
    """For each limit, the entries of `values[start:stop]` below it, counting equal ones half.

    A wavelet matrix: each pass splits the values by one bit, and every range follows its limit's bit.
    """
    n = len(values)
    lower = np.zeros(len(limits), np.int32)
    start, stop = start.astype(np.int32), stop.astype(np.int32)
    moves = np.zeros((2, n + 1), np.int32)  # a position's place among the zeros, and among the ones
    positions = np.arange(n + 1, dtype=np.int32)
    for bit in reversed(range(int(max(values.max(), limits.max())).bit_length())):
        zero = (values & (1 << bit)) == 0
        np.cumsum(zero, out=moves[0, 1:])
        moves[1] = positions - moves[0] + moves[0, -1]
        is_one = (limits >> bit) & 1
        row, width = is_one * np.int32(n + 1), stop - start
        start, stop = moves.take(row + start), moves.take(row + stop)
        lower += is_one * (width - (stop - start))
        values = np.concatenate([values.compress(zero), values.compress(~zero)])
    return lower + (stop - start).astype(np.float64) / 2
