"""The number of traits, seen and unseen, and how it moves with the prior on `rate`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from scipy.special import logsumexp, softmax

from bnp_models.inference.arviz_adapter import convergence_figures
from bnp_models.inference.hyperparameters import (
    check_hyperparameter,
    describe,
    is_learned,
    value_range,
)
from bnp_models.inference.summary import MIN_ESS
from bnp_models.intervals import interval_ends
from bnp_models.traits.answers.draws import condition, require_unseen, whole_interval
from bnp_models.traits.answers.sampling import poisson
from bnp_models.traits.prior import Prior

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

_NODES, _ZOOMS, _NEGLIGIBLE = 96, 4, 20.0
# Weights are not trusted if this many of the most extreme draws of P0 carry this share of them.
_EDGE_DRAWS, _EDGE_SHARE = 10, 0.025


def richness(fit: TraitFit, level: float = 0.95) -> pd.Series:
    """The total number of traits: those `observed`, the posterior `mean`, `lower` and `upper`."""
    require_unseen(fit, "it has no estimate of their number")
    observed = fit.data.seen.sum()
    totals = observed + np.ravel(fit.posterior["num_unseen"])
    figures = [observed, totals.mean(), *whole_interval(totals, level)]
    return pd.Series(figures, ["observed", "mean", "lower", "upper"], name="richness")


class _Rate(NamedTuple):
    """For each P0: log ∫ rate^k exp(-rate (1 - P0)) prior, up to a constant; E rate; a draw."""

    log_evidence: np.ndarray
    mean: np.ndarray
    drawn: np.ndarray


def _by_quadrature(rng: np.random.Generator, prior: Any, k: int, seen: np.ndarray) -> _Rate:
    """The midpoint rule in log(rate), on a grid that closes in on each draw's peak."""
    ends = np.log(np.clip(value_range(prior), 1e-30, 1e30))
    low, high = (np.full((len(seen), 1), end) for end in ends)
    log_prior = jax.jit(prior.log_prob)
    for _ in range(_ZOOMS):
        step = (high - low) / _NODES
        nodes = low + step * (np.arange(_NODES) + 0.5)
        rates = np.exp(nodes)
        with jax.enable_x64(True):
            logs = np.asarray(log_prior(rates)) + (k + 1) * nodes - rates * seen[:, None]
        near = np.where(logs >= logs.max(axis=1, keepdims=True) - _NEGLIGIBLE, nodes, np.nan)
        low = np.maximum(low, np.nanmin(near, axis=1, keepdims=True) - step)
        high = np.minimum(high, np.nanmax(near, axis=1, keepdims=True) + step)
    weights = softmax(logs, axis=1)
    chosen = rng.multinomial(1, weights).argmax(axis=1)
    jitter = step[:, 0] * rng.uniform(-0.5, 0.5, len(seen))
    return _Rate(
        logsumexp(logs, axis=1) + np.log(step[:, 0]),
        np.sum(weights * rates, axis=1),
        np.exp(nodes[np.arange(len(seen)), chosen] + jitter),
    )


def _integrate_rate(rng: np.random.Generator, prior: Any, k: int, seen: np.ndarray) -> _Rate:
    """`seen` is 1 - P0."""
    if not is_learned(prior):
        rate = np.full(len(seen), float(prior))
        return _Rate(-rate * seen, rate, rate)
    if type(prior) in (dist.Gamma, dist.Exponential):
        shape, rate = float(getattr(prior, "concentration", 1)) + k, float(prior.rate) + seen
        return _Rate(-shape * np.log(rate), shape / rate, rng.gamma(shape, 1 / rate))
    return _by_quadrature(rng, prior, k, seen)


def _rate_prior(prior: Any) -> Any:
    if isinstance(prior, Prior):
        if prior.rate is None or prior != Prior(rate=prior.rate):
            raise ValueError("Only the prior on `rate` can vary here. For another, fit again.")
        return prior.rate
    check_hyperparameter("rate", prior)
    return prior


def _named_priors(fit: TraitFit, priors: Any) -> dict[Any, Any]:
    if priors is None:
        k = max(int(fit.data.seen.sum()), 1)
        priors = {"paper": Prior.paper(k)} | {
            f"exponential, mean {times:g} k": dist.Gamma(1.0, 1 / (times * k))
            for times in (1.5, 3, 10)
        }
    if not isinstance(priors, Mapping):
        listed = map(_rate_prior, priors if isinstance(priors, list | tuple) else [priors])
        priors = {f"{place}: {describe(prior)}": prior for place, prior in enumerate(listed, 1)}
    return {"as fitted": fit.prior["rate"]} | {n: _rate_prior(p) for n, p in priors.items()}


def prior_sensitivity(fit: TraitFit, priors: Any = None, *, level: float = 0.95) -> pd.DataFrame:
    """The total number of traits under other priors on `rate`, without fitting again.

    The draws are reweighted, with `rate` integrated out. That fails for a prior whose posterior
    lies where this one has few draws: its row is marked, with a warning, and needs its own fit.

    Args:
        priors: Numbers, NumPyro distributions or priors, in a list or by name in a dict. By
            default the paper's, and exponentials with 1.5, 3 and 10 times k as the mean.
        level: The interval's probability.

    Returns:
        A row for the fit's own prior and for each other: `mean`, `lower` and `upper`; `ess`, the
        effective sample size after weighting and autocorrelation; and whether it is `reliable`.
    """
    require_unseen(fit, "it has no estimate of their number")
    interval_ends(level)
    priors, k, rng = _named_priors(fit, priors), int(fit.data.seen.sum()), np.random.default_rng(0)
    log_p0 = np.concatenate([batch.log_p0 for batch in condition(fit).batches()])
    p0, seen, order = np.exp(log_p0), -np.expm1(log_p0), np.argsort(log_p0)
    by_chain, efficiency = log_p0.reshape(fit.posterior.sizes["chain"], -1), 1.0
    if np.ptp(log_p0) > 0:
        efficiency = np.minimum(convergence_figures(by_chain)["ess_bulk"] / len(p0), 1)
    fitted, rows = _integrate_rate(rng, fit.prior["rate"], k, seen).log_evidence, {}
    for name, prior in priors.items():
        rate = _integrate_rate(rng, prior, k, seen)
        weights = softmax(rate.log_evidence - fitted)
        ess = efficiency / np.sum(weights**2)
        edge = max(weights[order[:_EDGE_DRAWS]].sum(), weights[order[-_EDGE_DRAWS:]].sum())
        interval = whole_interval(k + poisson(rng, rate.drawn * p0), level, weights)
        reliable = bool(ess >= MIN_ESS and edge <= _EDGE_SHARE)
        rows[name] = k + weights @ (rate.mean * p0), *interval, ess, reliable
    columns = ["mean", "lower", "upper", "ess", "reliable"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("prior")
    if doubtful := table.index[~table["reliable"]].tolist():
        warnings.warn(
            f"Too few draws support the figures for {', '.join(map(repr, doubtful))}. Do not "
            "report them: fit again with each of those priors, or with a larger `num_samples`.",
            RuntimeWarning,
            stacklevel=2,
        )
    return table
