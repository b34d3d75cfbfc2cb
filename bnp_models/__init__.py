"""Bayesian nonparametric models on NumPyro, JAX and ArviZ."""

from bnp_models import datasets, dirichlet, dpp, partitions, traits
from bnp_models.loading import load
from bnp_models.many import fit_many

__version__ = "0.1.0"
__all__ = ["datasets", "dirichlet", "dpp", "fit_many", "load", "partitions", "traits"]
