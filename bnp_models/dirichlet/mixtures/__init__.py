"""Finite mixtures of Dirichlets or of Dirichlet-multinomials, fitted by EM."""
