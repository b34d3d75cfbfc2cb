"""Bayesian nonparametric models on NumPyro, JAX and ArviZ."""

from bnp_models import datasets, dirichlet, dpp, partitions, traits
from bnp_models.inference.many import fit_many
from bnp_models.loading import load
from bnp_models.messages import InputWarning
from bnp_models.reading import from_long, read_table

__version__ = "0.1.0"
__all__ = [
    "InputWarning",
    "datasets",
    "dirichlet",
    "dpp",
    "fit_many",
    "from_long",
    "load",
    "partitions",
    "read_table",
    "traits",
]
