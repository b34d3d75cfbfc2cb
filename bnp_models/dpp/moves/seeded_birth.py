"""The birth, death or replacement of a whole component, with the labels summed out.

Small clusters that overlap large ones come and go by this move, since it allocates no rows. Take a
mixture of k components with density g. Giving a newcomer of density f the weight w, and the others
1 - w, multiplies the target by

    intensity · p(mean) · room(mean) · p(covariance) · Beta(w; delta, k delta) · Π (1 - w + w f / g)

Divided by the density of proposing the newcomer and the chance of a birth, and multiplied by the
chance of picking it to die, that is the newcomer's ratio. A birth draws several candidates, and is
accepted on their mean ratio. A death counts its victim among them, and is accepted on the
reciprocal. If the larger mixture results, one candidate is kept, in proportion to its ratio.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from bnp_models.dpp.gaussians import Factored, features, log_densities
from bnp_models.dpp.linalg import times
from bnp_models.dpp.moves.gibbs import Components
from bnp_models.dpp.moves.layout import Outcome, Parameters, decide
from bnp_models.dpp.randomness import draw_noise
from bnp_models.loops import as_index
from bnp_models.numerics import as_float

# The share of the means that is drawn from the base density. The rest are drawn around rows.
_UNSEEDED = 0.1


def _frailty(relative_weights: Array) -> Array:
    """The odds of picking a component to die, against a birth. Light ones are likelier to go."""
    return 1 / (0.25 + 16 * relative_weights**2)


def _pick(cumulative: Array, targets: Array) -> Array:
    return jnp.sum(cumulative < targets[..., None], axis=-1, dtype=jnp.int32)


def _log_weighted_sum(logs: Array, weights: Array) -> Array:
    """log(exp(logs) @ weights). On a CPU, this takes a fraction of the time of `logsumexp`."""
    top = logs.max(axis=1)
    return top + jnp.log(jnp.exp(logs - top[:, None]) @ weights)


def _sum_of_softplus(x: Array) -> Array:
    """Σ log(1 + exp(x)) over the last axis, with one logarithm for 16 terms."""
    terms = jnp.pad(jnp.exp(-jnp.abs(x)), [(0, 0), (0, -x.shape[1] % 16)])
    products = math.prod(1 + part for part in jnp.split(terms, 16, axis=1))
    return jnp.maximum(x, 0).sum(axis=1) + jnp.log(products).sum(axis=1)


def _log_choice_ratio(weights: Array, rest: Array, others: Array) -> Array:
    """The chance of picking each newcomer to die, over that of a birth in the smaller mixture."""
    count = others.sum()
    smaller = jnp.where(others & (count > 1), _frailty(count * rest), 0.0).sum()
    own = _frailty((count + 1) * weights)
    shrunk = _frailty((count + 1) * (1 - weights[:, None]) * rest)
    return jnp.log(own * (1 + smaller) / (1 + own + jnp.where(others, shrunk, 0.0).sum(axis=1)))


def seeded_birth(
    key: Array,
    components: Components,
    count: Array,
    spares: tuple[Array, Factored],
    rows: Array,
    parameters: Parameters,
) -> tuple[Components, Array, Outcome]:
    """The components and their number. The labels must be drawn afresh after this.

    `spares` holds prior covariances for three or more candidates, and their factors.
    """
    (num_rows, dimension), (repulsion, _, delta) = rows.shape, parameters
    capacity, tries = len(components.means), len(spares[0])
    slots, row_features = jnp.arange(capacity, dtype=jnp.int32), features(rows)
    uniforms, normals = draw_noise(key, (tries,), 4, dimension)
    direction, threshold, choice = uniforms[:3, 3]

    frailties = _frailty(count * jnp.exp(components.log_weights))
    cumulative = jnp.cumsum(jnp.where((slots < count) & (count > 1), frailties, 0.0))
    victim = jnp.minimum(_pick(cumulative, direction * (1 + cumulative[-1])), count)
    is_birth, others = victim == count, (slots < count) & (slots != victim)
    log_rest = jax.nn.log_softmax(jnp.where(others, components.log_weights, -jnp.inf))
    smaller = components._replace(log_weights=log_rest)
    log_mixture = _log_weighted_sum(smaller.log_joints().at(row_features).T, as_float(others))

    # Means are drawn around rows that the smaller mixture fits badly, with the covariance as noise.
    appeal = jnp.exp((log_mixture.min() - log_mixture) / 2)
    appeals = jnp.cumsum(appeal)
    seeds = rows[_pick(appeals, uniforms[:, 0] * appeals[-1])]
    means = jnp.where(
        uniforms[:, 1:2] <= _UNSEEDED,
        repulsion.center + repulsion.spread * normals,
        seeds + times(spares[0], times(spares[1].whiteners.mT, normals)),
    )
    # The weight plus `floor` is log-uniform.
    floor = delta / num_rows
    span = jnp.log1p(1 / floor)
    drawn = Components(jnp.log(floor * jnp.expm1(span * uniforms[:, 2])), means, *spares)
    is_victim = (np.arange(tries) == 0) & ~is_birth
    candidates = drawn.replace(is_victim, components.at(victim))

    log_weights, weights = candidates.log_weights, jnp.exp(candidates.log_weights)
    log_remainders, log_base = jnp.log1p(-weights), repulsion.log_base(candidates.means)
    logs = log_densities(candidates.means, candidates.factored, jnp.zeros(tries)).at(row_features)
    log_seeded = _log_weighted_sum(logs, appeal * (1 - _UNSEEDED) / appeals[-1])
    log_proposals = jnp.logaddexp(math.log(_UNSEEDED) + log_base, log_seeded)
    log_proposals -= jnp.log((weights + floor) * span)
    rest_delta = others.sum() * delta
    log_ratios = (
        jnp.log(repulsion.intensity)
        + log_base
        + repulsion.log_room(candidates.means, components.means, others)
        + gammaln(jnp.stack([delta + rest_delta, delta, rest_delta])) @ np.array([1.0, -1, -1])
        + (delta - 1) * log_weights
        + (rest_delta - 1 + num_rows) * log_remainders
        + _sum_of_softplus(logs - log_mixture + (log_weights - log_remainders)[:, None])
        + _log_choice_ratio(weights, jnp.exp(log_rest), others)
        - log_proposals
    )
    # Where rounding leaves no ratio, as with a weight of 1, a candidate is neither born nor lost.
    log_ratios = jnp.where(
        jnp.isfinite(log_ratios),
        log_ratios,
        jnp.where(is_victim, jnp.finfo(log_ratios.dtype).max, -jnp.inf),
    )
    ratios = jnp.cumsum(jnp.exp(log_ratios - log_ratios.max()))
    log_mean = log_ratios.max() + jnp.log(ratios[-1] / tries)
    log_ratio = jnp.where(is_birth, log_mean, -log_mean)
    outcome = decide(is_birth, log_ratio, jnp.log(threshold), count == capacity)

    chosen = _pick(ratios, choice * ratios[-1])
    is_larger = is_birth == outcome.accepted
    kept = candidates.at(chosen)
    larger = smaller._replace(log_weights=log_rest + log_remainders[chosen])
    new_count = as_index(others.sum() + is_larger)
    # After a death the last component fills the gap.
    filler = jax.tree.map(lambda x, y: jnp.where(is_larger, x, y), kept, smaller.at(count - 1))
    result = larger.replace(~is_larger, smaller).replace(slots == victim, filler)
    result = result._replace(log_weights=jnp.where(slots < new_count, result.log_weights, -jnp.inf))
    return result.replace(is_larger & is_victim[chosen], components), new_count, outcome
