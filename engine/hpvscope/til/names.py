"""The names of the 369 tile features and the 2,952 patient features, in order."""

S8 = ("total", "mean", "sd", "median", "max", "min", "kurt", "skew")
TYPES = ("til", "non")
NEIGHBORHOOD_SIZES = (1, 2, 3, 4, 5)
NEAREST_COUNTS = (3, 5, 7)
RADII_PX = (10, 20, 30, 40, 50)

_SIX = ("max", "min", "mean", "sd", "median", "mode")
_OVERLAPS = ("area", "over_til", "over_non", "over_avg")

GRAPH_NAMES = (
    *(f"vor_{of}_{stat}" for of in ("area", "edge", "chord") for stat in ("sd", "mean", "minmax", "disorder")),
    *(f"del_{of}_{stat}" for of in ("side", "area") for stat in ("minmax", "sd", "mean", "disorder")),
    *(f"mst_{stat}" for stat in ("mean", "sd", "minmax", "disorder")),
    "vor_total_area",
    "n_points",
    "point_density",
    *(f"knn{k}_{stat}" for stat in ("mean", "sd", "disorder") for k in NEAREST_COUNTS),
    *(f"rad{radius}_{stat}" for stat in ("mean", "sd", "disorder") for radius in RADII_PX),
)

NUCLEUS_NAMES = (
    "til_per_tissue",
    "til_area_per_tissue",
    "til_fraction",
    *(f"group_{stat}" for stat in _SIX),
    "n_highly_grouped",
    "til_per_hull",
    "hull_ratio",
    "hull_overlap",
    *(f"grid_{stat}" for stat in _SIX),
)

FEATURE_NAMES = (
    *(f"s1_n_clusters_{kind}" for kind in TYPES),
    *(f"s1_{of}_{kind}_{stat}" for kind in TYPES for of in ("area", "density") for stat in S8),
    *(f"s2_overlap_{of}_{stat}" for of in _OVERLAPS for stat in S8),
    *(
        f"s3_around_{focal}_k{k}_frac_{neighbor}_{stat}"
        for focal in TYPES
        for stat in S8
        for k in NEIGHBORHOOD_SIZES
        for neighbor in TYPES
    ),
    *(f"s4_overlap_{of}" for of in _OVERLAPS),
    "s4_n_til_in_non",
    "s4_n_non_in_til",
    *(f"s5_{kind}_{name}" for kind in TYPES for name in GRAPH_NAMES),
    *(f"s6_closeness_{kind}_{stat}" for kind in TYPES for stat in S8),
    *(f"s7_{name}" for name in NUCLEUS_NAMES),
)

PATIENT_FEATURE_NAMES = tuple(f"{feature}__{stat}" for feature in FEATURE_NAMES for stat in S8)


def tile_feature_of(patient_feature: str) -> str:
    return patient_feature.partition("__")[0]
