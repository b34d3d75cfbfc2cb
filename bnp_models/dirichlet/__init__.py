"""Dirichlet and Dirichlet-multinomial distributions, their estimation, and their mixtures."""

from bnp_models.dirichlet import plots
from bnp_models.dirichlet.distributions import Dirichlet, DirichletMultinomial
from bnp_models.dirichlet.estimate import Estimate
from bnp_models.dirichlet.extrapolation import mpe
from bnp_models.dirichlet.fitting import fit
from bnp_models.dirichlet.mixtures.comparison import MixtureComparison
from bnp_models.dirichlet.mixtures.fitting import compare_mixtures, fit_mixture
from bnp_models.dirichlet.mixtures.result import Mixture
from bnp_models.dirichlet.posterior import DirichletFit, fit_bayesian
from bnp_models.dirichlet.program import Prior, model
from bnp_models.dirichlet.solvers import solve
from bnp_models.dirichlet.statistics import Statistics

__all__ = [
    "Dirichlet",
    "DirichletFit",
    "DirichletMultinomial",
    "Estimate",
    "Mixture",
    "MixtureComparison",
    "Prior",
    "Statistics",
    "compare_mixtures",
    "fit",
    "fit_bayesian",
    "fit_mixture",
    "model",
    "mpe",
    "plots",
    "solve",
]
