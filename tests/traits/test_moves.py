"""Each move on its own keeps the exact posterior."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import sparse, stats
from scipy.special import softmax

from bnp_models.inference.slice_sampling import initial_axes
from bnp_models.loops import as_index, as_one_routine, loop
from bnp_models.traits.families import FAMILIES
from bnp_models.traits.moves import sweep
from bnp_models.traits.moves.clusters import gather_clusters, log_unseen_probability
from bnp_models.traits.moves.hyperparameters import update_hyperparameters
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.split_merge import split_merge
from bnp_models.traits.problem import make_problem
from tests.enumeration import count_partitions
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.traits import exact

pytestmark = pytest.mark.usefixtures("float64")
MOVES = {"sweep": sweep.gibbs_sweep, "split_merge": split_merge}
VALUES = {
    "bernoulli": {"rate": 9.0, "a": 0.4, "b": 1.5, "concentration": 1.3, "discount": 0.2},
    "poisson": {"rate": 8.0, "a": 0.5, "b": 1.2, "concentration": -0.1, "discount": 0.4},
    "negative_binomial": {
        "rate": 12.0,
        "a": 0.6,
        "b": 3.0,
        "r": 1.7,
        "concentration": 2.0,
        "discount": 0.1,
    },
}


def problem_for(family, counts, prior):
    return make_problem(sparse.csr_array(counts.astype(float)), None, prior, FAMILIES[family])


@partial(jax.jit, static_argnums=(0, 1))
def repeat_move(move, capacity, starts, problem):
    """Twelve moves from each start, and whether the statistics still match the labels."""

    def run(key, z, problem):
        parameters = parameters_at(problem.family, problem.prior)

        def once(i, clusters):
            return move(jax.random.fold_in(key, i), clusters, problem.rows, parameters, capacity)[0]

        end = loop(0, 12, once, gather_clusters(z, problem.rows, capacity))
        fresh = gather_clusters(end.z, problem.rows, capacity)
        return end.z, jnp.stack([jnp.all(x == y) for x, y in zip(end, fresh, strict=True)])

    keys = jax.random.split(jax.random.key(0), len(starts))
    return jax.vmap(as_one_routine(run), (0, 0, None))(keys, starts, problem)


def check_move(move, family, values, capacity=6):
    counts = exact.BINARY if family == "bernoulli" else exact.COUNTS
    partitions, probabilities = exact.posterior(family, counts, **values)
    probabilities = np.where(partitions.max(axis=1) < capacity, probabilities, 0)
    probabilities /= probabilities.sum()
    starts = np.random.default_rng(0).choice(partitions, 40_000, p=probabilities).astype(np.int32)
    ends, consistent = repeat_move(
        MOVES[move], capacity, starts, problem_for(family, counts, values)
    )
    assert np.all(consistent)
    assert np.mean(np.max(ends, axis=1) != starts.max(axis=1)) > 0.2
    assert_frequencies(count_partitions(ends, partitions), probabilities)


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("family", FAMILIES)
def test_partition_move(move, family):
    check_move(move, family, VALUES[family])


@pytest.mark.parametrize("move", MOVES)
def test_partition_move_in_the_naive_model_with_little_room(move):
    check_move(move, "bernoulli", without_rate(VALUES["bernoulli"]), capacity=3)


def test_a_sweep_in_which_each_move_changes_p0_greatly():
    values = {"rate": 15.0, "a": 0.3, "b": 0.3, "concentration": 10.0, "discount": 0.2}
    check_move("sweep", "bernoulli", values)


def test_a_merge_undoes_its_split_with_the_reciprocal_ratio():
    problem = problem_for("poisson", exact.COUNTS, VALUES["poisson"])
    rows, parameters = problem.rows, parameters_at(problem.family, problem.prior)
    whole = gather_clusters(jnp.array([0, 0, 0, 0, 0, 1], jnp.int32), rows, 6)

    def there_and_back(key):
        def propose(clusters, _):
            clusters, outcome, log_ratio = split_merge(key, clusters, rows, parameters, 6)
            return clusters, (outcome.split, log_ratio)

        return jax.lax.scan(propose, whole, length=2)[1]

    split, log_ratios = map(
        np.array, jax.lax.map(there_and_back, jax.random.split(jax.random.key(0), 500))
    )
    retraced = log_ratios[split[:, 0] & np.isfinite(log_ratios[:, 1])]
    assert len(retraced) > 50
    np.testing.assert_allclose(retraced[:, 0], -retraced[:, 1], atol=1e-12)


def without_rate(values):
    return {name: value for name, value in values.items() if name != "rate"}


@jax.jit
def log_odds_of_every_move(z, problem):
    """Subjects by slots, as the sweep computes them."""
    rows, parameters = problem.rows, parameters_at(problem.family, problem.prior)
    clusters = gather_clusters(z, rows, len(z))
    stale = jnp.ones_like(clusters.sizes, bool)
    tables = sweep.tabulate(sweep.blank_tables(clusters), stale, clusters, rows, parameters)
    log_p0 = log_unseen_probability(clusters, parameters.family)

    def odds(subject):
        out = jnp.zeros_like(clusters.sizes)
        return sweep.log_odds_of_moving(subject, out, tables, clusters, log_p0, rows, parameters)[0]

    return jax.lax.map(odds, jnp.arange(len(z), dtype=jnp.int32))


def many_clusters(family):
    """More clusters than one block of slots, and longer rows than one chunk."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.choice([0.3, 4.0], size=(26, 1)), (26, 20))
    z = np.concatenate([np.arange(18), [0, 0, 0, 3, 17, 17, 16, 3]]).astype(np.int32)
    return np.minimum(counts, 1) if family == "bernoulli" else counts, z


@pytest.mark.parametrize("family", FAMILIES)
def test_the_sweeps_odds_are_ratios_of_the_joint_density(family):
    (counts, z), values = many_clusters(family), VALUES[family]
    odds = np.asarray(log_odds_of_every_move(z, problem_for(family, counts, values)))
    now = exact.log_joint(family, counts, z, **values)
    for subject in (0, 1, 17, 25):
        for slot in range(19):
            moved = np.where(np.arange(len(z)) == subject, slot, z)
            is_move = slot != z[subject] and not (slot == 18 and np.sum(z == z[subject]) == 1)
            expected = exact.log_joint(family, counts, moved, **values) - now
            assert odds[subject, slot] == pytest.approx(expected if is_move else -np.inf, abs=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_naive_model_gives_higher_odds_to_a_new_cluster(family):
    """The proposition of Ghilotti et al., for every subject and every existing cluster."""
    counts = exact.BINARY if family == "bernoulli" else exact.COUNTS
    z = np.array([0, 0, 1, 1, 2, 2], np.int32)

    def new_against_existing(values):
        odds = np.array(log_odds_of_every_move(z, problem_for(family, counts, values)))
        odds[np.arange(6), z] = 0
        return odds[:, 3:4] - odds[:, :3]

    values = VALUES[family]
    assert np.all(new_against_existing(without_rate(values)) > new_against_existing(values))


def update_only_hyperparameters(family, z, prior, start):
    problem = problem_for(family, exact.BINARY if family == "bernoulli" else exact.COUNTS, prior)

    def step(values, i, problem):
        clusters, axes = gather_clusters(z, problem.rows, 6), initial_axes(len(problem.learned))
        return update_hyperparameters(jax.random.key(i), values, clusters, problem, axes, i)[
            0
        ].values

    def scan(values, i):
        return (as_one_routine(step)(values, i, problem),) * 2

    start = {name: jnp.array(value, float) for name, value in start.items()}
    draws = jax.lax.scan(scan, start, as_index(np.arange(101_000)))[1]
    return {name: values[None, 1000:] for name, values in draws.items()}


def check_against_quadrature(draws, laws, log_likelihood, points):
    """The grid has equal prior mass in each cell, so its weights are the likelihood."""
    quantiles = (np.arange(points) + 0.5) / points
    axes = np.meshgrid(*(law.ppf(quantiles) for law in laws.values()), indexing="ij", sparse=True)
    grid = dict(zip(laws, axes, strict=True))
    weights = softmax(log_likelihood(grid))
    for name, law in laws.items():
        for power in (1, 2):
            expected = np.sum(weights * law.cdf(grid[name]) ** power)
            assert_mean(law.cdf(draws[name]) ** power, expected, reference_error=1 / points**2)


def test_hyperparameter_move_for_the_negative_binomial():
    z, values = jnp.array([0, 0, 1, 2, 0, 1], jnp.int32), VALUES["negative_binomial"]
    priors = {
        "rate": dist.Gamma(4.0, 0.4),
        "a": dist.Gamma(3.0, 4.0),
        "b": dist.LogNormal(1.0, 0.5),
        "r": dist.Uniform(0.5, 4.0),
    }
    laws = {
        "rate": stats.gamma(4, scale=2.5),
        "a": stats.gamma(3, scale=0.25),
        "b": stats.lognorm(0.5, scale=np.e),
        "r": stats.uniform(0.5, 3.5),
    }
    draws = update_only_hyperparameters("negative_binomial", z, values | priors, values)
    check_against_quadrature(
        draws, laws, lambda grid: exact.log_peppf("negative_binomial", exact.COUNTS, z, **grid), 50
    )


def test_hyperparameter_move_for_pitman_yor_and_a_bounded_rate():
    z, values = np.array([0, 0, 1, 2, 0, 1], np.int32), VALUES["bernoulli"]
    priors = {
        "rate": dist.Uniform(3.0, 10.0),
        "b": dist.Gamma(3.0, 1.0),
        "concentration": dist.Gamma(2.0, 1.0),
        "discount": dist.Beta(2.0, 3.0),
    }
    laws = {
        "rate": stats.uniform(3, 7),
        "b": stats.gamma(3),
        "concentration": stats.gamma(2),
        "discount": stats.beta(2, 3),
    }
    draws = update_only_hyperparameters("bernoulli", jnp.asarray(z), values | priors, values)
    check_against_quadrature(
        draws, laws, lambda grid: exact.log_joint("bernoulli", exact.BINARY, z, **values | grid), 50
    )
