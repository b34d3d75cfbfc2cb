"""Each move on its own keeps the exact posterior."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import sparse, stats
from scipy.special import softmax

from bnp_models.inference.slice_sampling import Axes, initial_axes, slice_update
from bnp_models.loops import as_index, as_one_routine, loop
from bnp_models.partitions import anchors
from bnp_models.traits.families import FAMILIES
from bnp_models.traits.moves import sweep
from bnp_models.traits.moves.blocked_sweep import blocked_sweep
from bnp_models.traits.moves.clusters import gather_clusters, log_unseen_probability
from bnp_models.traits.moves.hyperparameters import update_hyperparameters
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.shift import Shift
from bnp_models.traits.moves.split_merge import split_merge
from bnp_models.traits.problem import make_problem
from tests.enumeration import all_partitions, count_partitions
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.traits import exact

pytestmark = pytest.mark.usefixtures("float64")


def one_sweep(key, clusters, problem, capacity):
    parameters = parameters_at(problem.family, problem.prior)
    return sweep.gibbs_sweep(key, clusters, problem.rows, parameters, capacity)[0]


def jump(key, clusters, values, problem, capacity=6, shift=None):
    pair = anchors.any_pair(jax.random.uniform(key, (2,)), problem.rows.num_subjects)
    return split_merge(jax.random.fold_in(key, 7), pair, clusters, values, problem, capacity, shift)


def one_split_or_merge(key, clusters, problem, capacity):
    return jump(key, clusters, problem.prior, problem, capacity).clusters


def one_blocked_sweep(key, clusters, problem, capacity):
    return blocked_sweep(key, clusters, problem.rows, parameters_at(problem.family, problem.prior))


MOVES = {"sweep": one_sweep, "split_merge": one_split_or_merge}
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
        def once(i, clusters):
            return move(jax.random.fold_in(key, i), clusters, problem, capacity)

        end = loop(0, 12, once, gather_clusters(z, problem.rows, capacity))
        fresh = gather_clusters(end.z, problem.rows, capacity)
        return end.z, jnp.stack([jnp.all(x == y) for x, y in zip(end, fresh, strict=True)])

    keys = jax.random.split(jax.random.key(0), len(starts))
    if problem.rows.at_once:
        return jax.lax.map(lambda each: run(*each, problem), (keys, starts))
    return jax.vmap(as_one_routine(run), (0, 0, None))(keys, starts, problem)


def check_move(move, family, values, capacity=6, at_once=False):
    counts = exact.BINARY if family == "bernoulli" else exact.COUNTS
    partitions, probabilities = exact.posterior(family, counts, **values)
    probabilities = np.where(partitions.max(axis=1) < capacity, probabilities, 0)
    probabilities /= probabilities.sum()
    rng, problem = np.random.default_rng(0), problem_for(family, counts, values)
    starts = rng.choice(partitions, 8000 if at_once else 40_000, p=probabilities).astype(np.int32)
    if at_once:
        problem = replace(problem, rows=problem.rows.all_at_once())
    ends, consistent = repeat_move(move, capacity, starts, problem)
    assert np.all(consistent)
    pairs = [z[:, :, None] == z[:, None] for z in (starts, np.asarray(ends))]
    assert np.mean(np.any(pairs[0] != pairs[1], axis=(1, 2))) > 0.3
    assert_frequencies(count_partitions(ends, partitions), probabilities)


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
@pytest.mark.parametrize("family", FAMILIES)
def test_partition_move(move, family):
    check_move(move, family, VALUES[family])


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_partition_move_in_the_naive_model_with_little_room(move):
    check_move(move, "bernoulli", without_rate(VALUES["bernoulli"]), capacity=3)


@pytest.mark.slow
@pytest.mark.parametrize("move", [one_blocked_sweep, one_split_or_merge], ids=MOVES)
@pytest.mark.parametrize("family", FAMILIES)
def test_move_that_takes_all_rows_at_once(move, family):
    check_move(move, family, VALUES[family], at_once=True)


def test_a_sweep_in_which_each_move_changes_p0_greatly():
    values = {"rate": 15.0, "a": 0.3, "b": 0.3, "concentration": 10.0, "discount": 0.2}
    check_move(one_sweep, "bernoulli", values)


@pytest.mark.slow
def test_a_blocked_sweep_with_a_large_discount_and_many_unseen_traits():
    """Two clusters, so that most subjects are free to move, and P0 turns on their sizes."""
    values = {"rate": 40.0, "a": 0.3, "b": 0.3, "concentration": 1e4, "discount": 0.5}
    check_move(one_blocked_sweep, "bernoulli", values, capacity=2, at_once=True)


@pytest.mark.slow
def test_a_uniform_of_zero_does_not_pass_a_hopeless_merge(monkeypatch):
    """In float32 one in eight million is zero, and a run makes hundreds of thousands of jumps."""
    monkeypatch.setattr(jax.random, "uniform", lambda key, shape=(): jnp.zeros(shape))
    with jax.enable_x64(False):
        z = as_index([0, 0, 0, 1, 1, 1])
        problem = problem_for("bernoulli", np.eye(2)[z].repeat(20, axis=1), VALUES["bernoulli"])
        clusters = gather_clusters(z, problem.rows, 6)
        done = split_merge(jax.random.key(0), as_index([0, 3]), clusters, problem.prior, problem, 6)
    assert done.log_ratio < -50
    assert not done.outcome.merged


LEARNED = {"rate": dist.Gamma(6.0, 0.6), "a": dist.Gamma(4.0, 8.0), "b": dist.Gamma(4.0, 3.0)}
# Any axes keep the target. These give shifts of about one posterior standard deviation.
DIRECTIONS = np.array([[0.6, 0.2, 0], [0, 0.5, -0.2], [0, 0, 0.4]])
SHIFT = Shift(Axes(np.array([-0.7, 0.2, 1.5]), DIRECTIONS.T @ DIRECTIONS, DIRECTIONS), 1.0)


@pytest.mark.parametrize("shift", [None, SHIFT], ids=["in_place", "shifted"])
def test_a_merge_undoes_its_split_with_the_reciprocal_ratio(shift):
    problem = problem_for("poisson", exact.COUNTS, VALUES["poisson"] | LEARNED)
    whole = gather_clusters(jnp.array([0, 0, 0, 0, 0, 1], jnp.int32), problem.rows, 6)
    start = whole, jax.tree.map(jnp.array, VALUES["poisson"])

    def there_and_back(key):
        def propose(state, _):
            done = jump(key, *state, problem, shift=shift)
            return done[:2], (done.outcome, done.log_ratio, done.values["b"])

        return jax.lax.scan(propose, start, length=2)[1]

    keys = jax.random.split(jax.random.key(0), 500)
    outcomes, log_ratios, b = jax.device_get(jax.lax.map(there_and_back, keys))
    undone = outcomes.split[:, 0] & outcomes.merged[:, 1]
    assert undone.sum() > 30
    np.testing.assert_allclose(log_ratios[undone, 0], -log_ratios[undone, 1], atol=1e-11)
    np.testing.assert_allclose(b[undone, 1], start[1]["b"])
    assert np.all((b[undone, 0] == start[1]["b"]) == (shift is None))


def test_shifted_jumps_keep_the_joint_law_of_the_partition_and_the_hyperparameters():
    """Starts are drawn from the priors, and weighted by their likelihood."""
    rng, fixed, each = np.random.default_rng(0), VALUES["bernoulli"], 300
    partitions = all_partitions(6)
    z = np.repeat(partitions, each, axis=0).astype(np.int32)
    drawn = {
        name: rng.gamma(law.concentration, 1 / law.rate, (len(partitions), each))
        for name, law in LEARNED.items()
    }
    logs = [
        exact.log_joint("bernoulli", exact.BINARY, p, **fixed | {n: x[i] for n, x in drawn.items()})
        for i, p in enumerate(partitions)
    ]
    values = {n: drawn[n].ravel() if n in drawn else np.full(len(z), x) for n, x in fixed.items()}
    problem = problem_for("bernoulli", exact.BINARY, fixed | LEARNED)

    def describe(clusters, values):
        counts = jnp.array([1, clusters.num_clusters - 3, clusters.sizes.max() - 3])
        logs = jnp.log(jnp.array([np.e, values["rate"] / 8, 2 * values["a"], values["b"]]))
        return jnp.concatenate([(counts[:, None] * logs).ravel()[1:], logs[1:] ** 2])

    def change(key, z, values, problem, shift):
        def once(i, state):
            return jump(jax.random.fold_in(key, i), *state, problem, shift=shift)[:2]

        start = gather_clusters(z, problem.rows, 6), values
        return describe(*loop(0, 8, once, start)) - describe(*start)

    keys = jax.random.split(jax.random.key(0), len(z))
    many = jax.jit(jax.vmap(as_one_routine(change), (0, 0, 0, None, None)))
    changes, weights = np.array(many(keys, z, values, problem, SHIFT)), softmax(logs).ravel()
    assert weights @ np.abs(changes[:, 2]) > 0.05
    assert_mean(rng.permutation(len(z) * weights[:, None] * changes)[None], 0, reference_error=0)


def test_favourites_are_kept_in_proportion_to_their_promise():
    promises = np.array([0.0, 2.0, 0.5, 0.0, 1.5])

    def first_kept(uniforms):
        favourites = anchors.no_favourites()
        for subject, promise in enumerate(promises):
            pair = as_index([subject, 9])
            favourites = anchors.remember(favourites, pair, promise, uniforms[subject])
        return anchors.favourite_pair(uniforms[-1], favourites)[0]

    kept = jax.jit(jax.vmap(first_kept))(np.random.default_rng(0).random((10_000, 6)))
    assert_mean(np.asarray(kept)[None, :, None] == np.arange(5), promises / promises.sum())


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


def test_slice_updates_keep_a_skewed_law_on_a_narrow_axis():
    """The interval's placement matters only where it cuts the slice."""
    axes = initial_axes(1)._replace(directions=jnp.full((1, 1), 0.2))

    def update(key, x):
        return slice_update(key, x, lambda x: (jnp.where(x > 0, -x, -jnp.inf)[0], ()), axes, 0, 8)

    starts = np.random.default_rng(0).exponential(size=(20_000, 1))
    ends = jax.jit(jax.vmap(update))(jax.random.split(jax.random.key(0), len(starts)), starts)[0]
    assert np.all(ends != starts)
    tenths = (10 * stats.expon.cdf(ends[:, 0])).astype(int)
    assert_frequencies(np.bincount(tenths), np.full(10, 0.1))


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
