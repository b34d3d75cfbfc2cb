"""Bayesian nonparametric models on NumPyro, JAX and ArviZ."""

from bnp_models import datasets, dirichlet, dpp, partitions, traits

__version__ = "0.1.0"
__all__ = ["datasets", "dirichlet", "dpp", "partitions", "traits"]
