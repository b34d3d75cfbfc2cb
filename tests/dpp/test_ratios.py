"""Each jump's log ratio is that of SciPy's posterior and proposal densities, to rounding."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from bnp_models.dpp.gaussians import factor
from bnp_models.dpp.moves.birth_death import birth_death
from bnp_models.dpp.moves.gibbs import Components
from bnp_models.dpp.moves.seeded_birth import _UNSEEDED, _frailty, seeded_birth
from bnp_models.dpp.moves.split_merge import _allocate, split_merge
from tests.dpp import densities
from tests.dpp.densities import BASE, COUNT, COVARIANCE_PRIOR, MEANS, ROWS, Z
from tests.monte_carlo import assert_frequencies, assert_mean

pytestmark = pytest.mark.usefixtures("float64")
KEYS = jax.random.split(jax.random.PRNGKey(0), 4000)
ORDER = np.arange(len(ROWS), dtype=np.int32)


def run(move):
    """`move(key, layout, parameters)` for every key, from the same state."""

    def every(layout, parameters):
        return jax.lax.map(lambda key: move(key, layout, parameters), KEYS)

    parameters = densities.parameters_of(densities.problem_for())
    return jax.device_get(jax.jit(every)(densities.small_layout(), parameters))


def some_accepted(outcomes, number=8):
    """The places of the first accepted jumps in each direction."""
    places = [np.flatnonzero(outcomes.accepted & (outcomes.up == up)) for up in (True, False)]
    assert min(map(len, places)) >= number
    return [place for direction in places for place in direction[:number]]


def smaller_and_larger(ends, place):
    """Labels and live means at both ends of a jump."""
    end = ends.z[place], ends.means[place, : ends.num_components[place]]
    return sorted([(Z, MEANS[:COUNT]), end], key=lambda state: len(state[1]))


def only_in(means, others):
    return np.flatnonzero(~(means[:, None] == others).all(axis=-1).any(axis=1))


def assert_ratio(outcomes, place, upward):
    expected = upward if outcomes.up[place] else -upward
    assert outcomes.log_ratio[place] == pytest.approx(expected, abs=1e-8)


def test_birth_ratio():
    ends, outcomes = run(birth_death)
    for place in some_accepted(outcomes):
        smaller, (z, means) = smaller_and_larger(ends, place)
        [newborn] = only_in(means, smaller[1])
        expected = (
            densities.log_posterior_with_labels(z, means)
            - densities.log_posterior_with_labels(*smaller)
            - np.log(len(means) - len(set(z)))
            - BASE.logpdf(means[newborn])
        )
        assert_ratio(outcomes, place, expected)

    # Each empty component's death has a ratio of its own, which tells how often it is proposed.
    deaths = np.unique(outcomes.log_ratio[~outcomes.up], return_counts=True)[1]
    assert len(deaths) == 2
    assert_frequencies([outcomes.up.sum(), *deaths], [1 / 2, 1 / 4, 1 / 4])
    assert_mean(outcomes.accepted[None] - np.exp(np.minimum(outcomes.log_ratio, 0)), 0)


def log_mean_proposal(rows, mean):
    residuals = rows - rows.mean(axis=0)
    typical = (densities.SCALE + residuals.T @ residuals) / (densities.DOF - 1 + len(rows))
    return stats.multivariate_normal.logpdf(mean, rows.mean(axis=0), typical / len(rows))


@pytest.mark.slow
def test_split_ratio(monkeypatch):
    """The allocation claims a known probability here. The next test checks its real one."""
    log_allocation = -0.7
    monkeypatch.setattr(
        "bnp_models.dpp.moves.split_merge._allocate",
        lambda *args: _allocate(*args)._replace(log_proposal=jnp.float64(log_allocation)),
    )
    ends, outcomes = run(
        lambda key, layout, parameters: split_merge(
            key, layout, jnp.asarray(ROWS), ORDER, parameters
        )
    )

    def log_weight(z, means, others):
        """The posterior over the density of proposing the means that the other state lacks."""
        proposal = sum(log_mean_proposal(ROWS[z == k], means[k]) for k in only_in(means, others))
        return densities.log_posterior_with_labels(z, means) - proposal

    for place in some_accepted(outcomes):
        smaller, larger = smaller_and_larger(ends, place)
        expected = log_weight(*larger, smaller[1]) - log_weight(*smaller, larger[1])
        assert_ratio(outcomes, place, expected - log_allocation)


@pytest.mark.slow
def test_allocation_probability():
    """A split draws each way of placing three rows as often as a merge's retracing says."""
    anchors, free = jnp.array([2, 4]), [0, 3, 5]
    ways = np.array(list(itertools.product([False, True], repeat=3)))
    labels = np.tile(np.int32([0, 1, 0, 0, 0, 0, 1]), (1 + len(ways), 1))
    labels[1:, 4], labels[1:, free] = 2, 2 * ways

    def draw_and_retrace(key, _, parameters):
        rows = jnp.asarray(ROWS)
        return jax.lax.map(lambda z: _allocate(key, z, anchors, rows, ORDER, parameters), labels)

    halves = run(draw_and_retrace)
    is_drawn = (halves.in_second[:, :1, free] == ways).all(axis=-1)
    claimed, retraced = np.exp(halves.log_proposal[:, 0]), np.exp(halves.log_proposal[:, 1:])
    np.testing.assert_allclose(retraced.sum(axis=1), 1)
    np.testing.assert_allclose(retraced[is_drawn], claimed)
    assert_frequencies(is_drawn.sum(axis=0), retraced.mean(axis=0))


def chances(weights):
    """Of picking each component to die and, last, of a birth."""
    odds = np.append(_frailty(len(weights) * weights) * (len(weights) > 1), 1)
    return odds / odds.sum()


def with_newcomer(smaller, weight, mean, covariance):
    weights, means, covariances = smaller
    return (
        np.append((1 - weight) * weights, weight),
        np.array([*means, mean]),
        np.array([*covariances, covariance]),
    )


def log_newcomer_ratio(smaller, weight, mean, covariance):
    larger = with_newcomer(smaller, weight, mean, covariance)
    appeal, floor = densities.mixture_density(*smaller) ** -0.5, densities.DELTA / len(ROWS)
    seeded = np.average(stats.multivariate_normal.pdf(ROWS, mean, covariance), weights=appeal)
    return (
        densities.log_posterior_without_labels(*larger)
        - densities.log_posterior_without_labels(*smaller)
        + (len(smaller[0]) - 1) * np.log1p(-weight)  # the Jacobian of shrinking the other weights
        + np.log(chances(larger[0])[-2] / chances(smaller[0])[-1])
        - stats.loguniform.logpdf(weight + floor, floor, 1 + floor)
        - np.log(_UNSEEDED * BASE.pdf(mean) + (1 - _UNSEEDED) * seeded)
        - COVARIANCE_PRIOR.logpdf(covariance)
    )


@pytest.mark.slow
def test_seeded_birth_ratio(monkeypatch):
    weights, count = np.array([0.55, 0.1, 0.35]), 3
    covariances = COVARIANCE_PRIOR.rvs(len(MEANS) + 3, random_state=0)
    covariances, spares = np.split(covariances, [len(MEANS)])
    start = weights, MEANS[:count], covariances[:count]
    log_weights = np.append(np.log(weights), [-np.inf] * (len(MEANS) - count))

    def move(key, _, parameters):
        drawn = []

        def record(*fields):
            drawn.append(Components(*fields))
            return drawn[0]

        monkeypatch.setattr("bnp_models.dpp.moves.seeded_birth.Components", record)
        arrays = map(jnp.asarray, (log_weights, MEANS, covariances))
        components, rows = Components(*arrays, factor(covariances)), jnp.asarray(ROWS)
        options = jnp.int32(count), (jnp.asarray(spares), factor(spares)), rows, parameters
        return *seeded_birth(key, components, *options), drawn[0]

    def unpack(components, place, number):
        log_weights, means, covariances, _ = components.at((place, slice(number)))
        return np.exp(log_weights), means, covariances

    ends, counts, outcomes, drawn = run(move)
    for place in some_accepted(outcomes):
        end = unpack(ends, place, counts[place])
        candidates = list(zip(*unpack(drawn, place, 3), strict=True))
        smaller = start if outcomes.up[place] else end
        if not outcomes.up[place]:
            [victim] = only_in(start[1], end[1])
            candidates[0] = [field[victim] for field in start]
        log_ratios = [log_newcomer_ratio(smaller, *candidate) for candidate in candidates]
        assert_ratio(outcomes, place, special.logsumexp(log_ratios, b=1 / 3))
    assert_mean(outcomes.up[None], chances(weights)[-1])
