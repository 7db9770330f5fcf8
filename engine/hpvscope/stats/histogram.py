"""Histogram bins whose edges are fit to type into a filter."""

import math

from hpvscope.stats.results import Floats


def round_edges(values: Floats, bins: int) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from at or below the least value to above the greatest."""
    least, greatest = float(values.min()), float(values.max())
    rough = max((greatest - least) / max(bins - 2, 1), abs(greatest) * 1e-9) if greatest > least else abs(least) or 1.0
    if (values == values.round()).all():
        rough = max(rough, 1.0) if greatest > least else 1.0
    power = math.floor(math.log10(rough))
    factor = next(factor for factor in (1, 2, 5, 10) if factor * 10.0**power >= rough)
    first, last = (math.floor(end / (factor * 10.0**power)) for end in (least, greatest))
    edges = [float(f"{multiple * factor}e{power}") for multiple in range(first - 1, last + 3)]
    start = max(index for index, edge in enumerate(edges) if edge <= least)
    return edges[start : min(index for index, edge in enumerate(edges) if edge > greatest) + 1]
