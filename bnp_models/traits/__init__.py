"""Trait allocation with unseen traits (Ghilotti, Camerlenghi, Rigon and Guindani, 2025)."""

from bnp_models.traits import plots
from bnp_models.traits.distributions import LatentClass, TraitAllocation
from bnp_models.traits.families import Bernoulli, Family, NegativeBinomial, Poisson
from bnp_models.traits.fitting import fit
from bnp_models.traits.kernel import CollapsedGibbs
from bnp_models.traits.prior import Prior
from bnp_models.traits.program import model
from bnp_models.traits.result import TraitFit

__all__ = [
    "Bernoulli",
    "CollapsedGibbs",
    "Family",
    "LatentClass",
    "NegativeBinomial",
    "Poisson",
    "Prior",
    "TraitAllocation",
    "TraitFit",
    "fit",
    "model",
    "plots",
]
