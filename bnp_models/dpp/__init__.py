"""A Gaussian mixture with a determinantal prior on its means (Xu, Müller and Telesca, 2016)."""

from bnp_models.dpp import plots
from bnp_models.dpp.fitting import fit
from bnp_models.dpp.kernel import ReversibleJump
from bnp_models.dpp.prior import Prior
from bnp_models.dpp.program import model
from bnp_models.dpp.repulsion import GaussianDPP
from bnp_models.dpp.result import MixtureFit
from bnp_models.dpp.simulation import simulate_clusters

__all__ = [
    "GaussianDPP",
    "MixtureFit",
    "Prior",
    "ReversibleJump",
    "fit",
    "model",
    "plots",
    "simulate_clusters",
]
