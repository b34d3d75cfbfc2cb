"""Random partitions, and summaries of their draws."""

from bnp_models.partitions.coclustering import coclustering, least_squares_draw
from bnp_models.partitions.pitman_yor import PitmanYor
from bnp_models.partitions.point_estimate import expected_loss, point_estimate
from bnp_models.partitions.uncertainty import certainty, compare_labels, credible_ball

__all__ = [
    "PitmanYor",
    "certainty",
    "coclustering",
    "compare_labels",
    "credible_ball",
    "expected_loss",
    "least_squares_draw",
    "point_estimate",
]
