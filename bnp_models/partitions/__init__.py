"""Random partitions, and summaries of their draws."""

from bnp_models.partitions.coclustering import coclustering, least_squares_draw
from bnp_models.partitions.pitman_yor import PitmanYor
from bnp_models.partitions.point_estimate import expected_loss, point_estimate

__all__ = ["PitmanYor", "coclustering", "expected_loss", "least_squares_draw", "point_estimate"]
