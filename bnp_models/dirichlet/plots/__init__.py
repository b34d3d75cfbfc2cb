"""Plots of Dirichlet estimates, mixtures and posteriors. Each takes and returns an axes."""

from bnp_models.dirichlet.plots.densities import marginal, ternary
from bnp_models.dirichlet.plots.estimates import alphas, convergence, criteria
from bnp_models.dirichlet.plots.pages import overview
from bnp_models.plotting.draws import trace

__all__ = ["alphas", "convergence", "criteria", "marginal", "overview", "ternary", "trace"]
