"""OP-TIL: the spatial arrangement of tumor-infiltrating lymphocytes, and a risk score from it."""

from hpvscope.til.clusters import cluster_outlines
from hpvscope.til.descriptions import describe_feature
from hpvscope.til.features import patient_vector, tile_features
from hpvscope.til.names import FEATURE_NAMES, PATIENT_FEATURE_NAMES

__all__ = [
    "FEATURE_NAMES",
    "PATIENT_FEATURE_NAMES",
    "cluster_outlines",
    "describe_feature",
    "patient_vector",
    "tile_features",
]
