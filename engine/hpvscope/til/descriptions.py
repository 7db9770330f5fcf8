"""Feature names in plain words."""

import re

from hpvscope.til.names import FEATURE_NAMES, RADII_PX, S8
from hpvscope.til.settings import FEATURE_MPP

_KINDS = {"til": "lymphocyte", "non": "non-lymphocyte"}
_STATISTICS = {
    "total": "sum",
    "mean": "average",
    "sd": "variability",
    "median": "median",
    "max": "highest",
    "min": "lowest",
    "kurt": "kurtosis",
    "skew": "skewness",
    "mode": "most common value",
    "minmax": "smallest over largest",
    "disorder": "irregularity",
}
FAMILIES = {
    "s1": "Cluster size and density",
    "s2": "Overlap of clusters",
    "s3": "Mixing of clusters",
    "s4": "Overlap of territories",
    "s5": "Layout of clusters",
    "s6": "Closeness of clusters",
    "s7": "Single lymphocytes",
}
_OVERLAP = {
    "area": "area",
    "over_til": "share of the lymphocyte {0}",
    "over_non": "share of the non-lymphocyte {0}",
    "over_avg": "share of the average {0}",
}
# A pattern for the name without its statistic, and its words. {a} and {b} are cell types.
_MEASURES = {
    "s1_n_clusters_(?P<a>...)": "number of {a} clusters",
    "s1_area_(?P<a>...)": "area of {a} clusters",
    "s1_density_(?P<a>...)": "cell density in {a} clusters",
    **{
        f"s2_overlap_{name}": f"overlap of lymphocyte and non-lymphocyte clusters, as {words.format('cluster')}"
        for name, words in _OVERLAP.items()
    },
    "s3_around_(?P<a>...)_k1_frac_(?P<b>...)": "whether the cluster nearest to each {a} cluster is a {b} cluster",
    r"s3_around_(?P<a>...)_k(?P<k>\d)_frac_(?P<b>...)": "share of {b} clusters among each {a} cluster's {k} nearest",
    **{
        f"s4_overlap_{name}": f"overlap of lymphocyte and non-lymphocyte territories, as {words.format('territory')}"
        for name, words in _OVERLAP.items()
    },
    "s4_n_(?P<a>...)_in_(?P<b>...)": "number of {a} clusters inside the {b} territory",
    "s5_(?P<a>...)_vor_area": "area of the zone around each {a} cluster",
    "s5_(?P<a>...)_vor_edge": "side length of the zone around each {a} cluster",
    "s5_(?P<a>...)_vor_chord": "width of the zone around each {a} cluster",
    "s5_(?P<a>...)_del_side": "distance between adjacent {a} clusters",
    "s5_(?P<a>...)_del_area": "area of the triangles between adjacent {a} clusters",
    "s5_(?P<a>...)_mst": "link length in the shortest network joining all {a} clusters",
    "s5_(?P<a>...)_vor_total_area": "total area of the zones around {a} clusters",
    "s5_(?P<a>...)_n_points": "number of {a} clusters, where one is surrounded by others",
    "s5_(?P<a>...)_point_density": "{a} clusters per area of their zones",
    r"s5_(?P<a>...)_knn(?P<k>\d)": "summed distance from each {a} cluster to its {k} nearest",
    r"s5_(?P<a>...)_rad(?P<radius>\d+)": "number of {a} clusters within {radius} µm of each",
    "s6_closeness_(?P<a>...)": "closeness of {a} clusters to one another",
    "s7_til_per_tissue": "lymphocytes per tissue area",
    "s7_til_area_per_tissue": "share of the tissue covered by lymphocyte nuclei",
    "s7_til_fraction": "share of all nuclei that are lymphocytes",
    "s7_group": "crowding of each lymphocyte by other lymphocytes",
    "s7_n_highly_grouped": "number of highly crowded lymphocytes",
    "s7_til_per_hull": "lymphocytes per area spanned by all nuclei",
    "s7_hull_ratio": "area spanned by lymphocytes, as share of that spanned by all nuclei",
    "s7_hull_overlap": "area spanned by both lymphocytes and other nuclei",
    "s7_grid": "lymphocytes per occupied square of a 5 × 5 grid",
}
_FIELDS = _KINDS | {str(px): f"{px * FEATURE_MPP:g}" for px in RADII_PX}


def describe_feature(name: str) -> str:
    """A tile or patient feature, as in "Area of lymphocyte clusters (highest in a tile; median across tiles)"."""
    feature, _, across = name.partition("__")
    if feature not in FEATURE_NAMES or (across and across not in S8):
        raise KeyError(name)
    measure, _, within = feature.rpartition("_")
    notes = []
    if within in _STATISTICS:
        notes.append(f"{_STATISTICS[within]} in a tile")
    else:
        measure = feature
    if across:
        notes.append(f"{_STATISTICS[across]} across tiles")
    words = next(
        template.format(**{field: _FIELDS.get(text, text) for field, text in match.groupdict().items()})
        for pattern, template in _MEASURES.items()
        if (match := re.fullmatch(pattern, measure))
    )
    return words[0].upper() + words[1:] + (f" ({'; '.join(notes)})" if notes else "")


def feature_family(name: str) -> str:
    return FAMILIES[name[:2]]
