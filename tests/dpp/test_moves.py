"""Each move alone keeps the target.

Parameters and data drawn together from the model are an exact posterior draw for those data. So
after a valid move they still follow the model, and any statistic of them keeps its mean.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer import Predictive
from scipy import special, stats

from bnp_models.dpp import Prior, model
from bnp_models.dpp.blocks import block_size, sums_of_features
from bnp_models.dpp.covariances import InverseWishart
from bnp_models.dpp.distributions import covariance_sums
from bnp_models.dpp.gaussians import factor, features, sum_by_component
from bnp_models.dpp.moves.birth_death import birth_death
from bnp_models.dpp.moves.gibbs import (
    Components,
    impute,
    log_joint_by_row,
    update_labels,
    update_means,
)
from bnp_models.dpp.moves.hyperparameters import parameters_at
from bnp_models.dpp.moves.layout import Layout
from bnp_models.dpp.moves.seeded_birth import _sum_of_softplus, seeded_birth
from bnp_models.dpp.moves.split_merge import exchange_means, split_merge
from bnp_models.dpp.moves.swap import swap_slots
from bnp_models.dpp.pooling import PooledCovariance
from bnp_models.dpp.problem import find_incomplete, make_problem
from bnp_models.dpp.randomness import draw_noise
from tests.monte_carlo import assert_mean

pytestmark = [pytest.mark.usefixtures("float64"), pytest.mark.xdist_group("dpp_moves")]
PRIOR = Prior(theta=2.0, center=0.3, spread=1.3, intensity=5.0, delta=1.5, a0=2.5, b0=1.0)
SHAPE, CAPACITY, NUM_DRAWS = (9, 2), 12, 10_000
KEYS = jax.random.split(jax.random.PRNGKey(1), NUM_DRAWS)


@pytest.fixture(scope="module")
def exact():
    with jax.enable_x64(True):
        options = {"prior": PRIOR, "covariance": "full", "shape": SHAPE, "max_components": CAPACITY}
        return Predictive(model, num_samples=NUM_DRAWS)(jax.random.PRNGKey(0), **options)


def parameters():
    problem = make_problem(np.full(SHAPE, np.nan), "full", PRIOR, None, {})
    return parameters_at(problem.prior, problem)


def layout_of(draw):
    z = draw["z"].astype(jnp.int32)
    sums = sum_by_component(features(draw["X"]), z, CAPACITY)
    return Layout(z, draw["num_components"].astype(jnp.int32), draw["means"], sums)


def components_of(draw):
    return Components(
        jnp.log(draw["weights"]), draw["means"], draw["covariances"], factor(draw["covariances"])
    )


def statistics(layout, rows):
    """Bounded, and free of the components' order."""
    squares = ((layout.means[:, None] - layout.means) ** 2).sum(axis=-1)
    pairs = layout.live[:, None] & layout.live
    residuals = rows - layout.means[layout.z]
    return jnp.array(
        [
            layout.num_components,
            layout.num_components == 1,
            len(rows) - jnp.sum(jnp.bincount(layout.z, length=CAPACITY) > 0),
            jnp.mean(layout.z[:, None] == layout.z),
            jnp.where(pairs, jnp.exp(-squares / 2), 0).sum() - layout.num_components,
            jnp.where(layout.live, jnp.tanh(layout.means[:, 0]), 0).sum(),
            jnp.where(layout.live, jnp.exp(-(layout.means**2).sum(axis=1) / 4), 0).sum(),
            jnp.exp(-(residuals**2).sum(axis=1)).mean(),
            jnp.exp(-(residuals.mean(axis=0) ** 2).sum() * 9),
            jnp.tanh(residuals[:, 0] * residuals[:, 1]).mean(),
        ]
    )


def assert_kept(exact, move):
    """`move(key, draw)` gives a layout and rows."""

    def change(each):
        return statistics(*move(*each)) - statistics(layout_of(each[1]), each[1]["X"])

    changes = np.asarray(jax.lax.map(change, (KEYS, exact)))
    assert changes.any(axis=1).mean() > 0.5
    assert_mean(changes[None], 0, reference_error=0)


def propose_split_or_merge(key, layout, rows):
    return split_merge(key, layout, rows, jnp.arange(len(rows), dtype=jnp.int32), parameters())


@pytest.mark.parametrize(
    "jump",
    [propose_split_or_merge, lambda key, layout, rows: birth_death(key, layout, parameters())],
    ids=["split_merge", "birth_death"],
)
def test_jump(exact, jump):
    def move(key, draw):
        def once(i, layout):
            return jump(jax.random.fold_in(key, i), layout, draw["X"])[0]

        return jax.lax.fori_loop(0, 20, once, layout_of(draw)), draw["X"]

    assert_kept(exact, move)


def propose_seeded_birth(key, components, count, rows, tries=3):
    spare_key, key = jax.random.split(key)
    spares = parameters().covariance.draw(spare_key, jnp.zeros((tries, 2, 2)), jnp.zeros(tries))
    return seeded_birth(key, components, count, (spares, factor(spares)), rows, parameters())


def test_seeded_birth(exact):
    def describe(components, count, rows):
        live, weights = jnp.arange(CAPACITY) < count, jnp.exp(components.log_weights)
        nearest = ((components.means[:, None] - rows) ** 2).sum(axis=-1).min(axis=1)
        squares = ((components.means[:, None] - components.means) ** 2).sum(axis=-1)
        each = [
            jnp.ones(CAPACITY),
            weights**2,
            weights < 0.05,
            jnp.exp(-nearest),
            jnp.exp(-(components.means**2).sum(axis=1) / 4),
            jnp.tanh(components.factored.log_dets + 1.5),
            (jnp.exp(-squares / 2) * live).sum(axis=1) - 1,
        ]
        logits = log_joint_by_row(components, rows, features(rows), None)
        fit = jax.nn.logsumexp(logits, axis=0).mean()
        return jnp.array([*jnp.where(live, jnp.array(each), 0).sum(axis=1), count == 1, fit])

    def change(each):
        key, draw = each

        def once(i, carry):
            return propose_seeded_birth(jax.random.fold_in(key, i), *carry, draw["X"])[:2]

        start = components_of(draw), draw["num_components"].astype(jnp.int32)
        end = jax.lax.fori_loop(0, 12, once, start)
        return describe(*end, draw["X"]) - describe(*start, draw["X"]), end[0]

    changes, ends = jax.lax.map(change, (KEYS, exact))
    assert np.mean(changes[:, 0] != 0) > 0.3
    assert_mean(changes[None], 0, reference_error=0)
    np.testing.assert_allclose(np.exp(ends.log_weights).sum(axis=1), 1)


def test_blocks_take_each_row_once(exact):
    draw = jax.tree.map(lambda x: x[np.argmax(exact["num_components"] == 3)], exact)
    rows, components = np.tile(draw["X"], (800, 1))[1:], components_of(draw)
    observed = np.random.default_rng(0).random(rows.shape) > 0.1
    incomplete = find_incomplete(observed)
    assert len(rows) % block_size(*rows.shape) > 0

    @jax.jit
    def passes(rows):
        labels = update_labels(KEYS[0], components, 3, rows, incomplete)
        logits = log_joint_by_row(components, rows, features(rows), incomplete)
        whole = sum_by_component(features(rows), labels.z, CAPACITY)
        return labels, logits[:3], sums_of_features(rows, labels.z, CAPACITY), whole

    labels, logits, sums, whole = jax.device_get(passes(rows))
    np.testing.assert_allclose(sums, whole)
    assert labels.log_joint == pytest.approx(logits[labels.z, np.arange(len(rows))].sum())
    assert labels.log_likelihood == pytest.approx(special.logsumexp(logits, axis=0).sum())
    surprises = (labels.z[:, None] == np.arange(3)) - special.softmax(logits, axis=0).T
    assert_mean(surprises[None], 0)
    size = block_size(*rows.shape)
    assert_mean((surprises[size:] * surprises[:-size])[None], 0)  # no block repeats another's noise


def test_means(exact):
    def move(key, draw):
        layout = layout_of(draw)
        means, _ = update_means(key, layout, factor(draw["covariances"]), parameters().repulsion)
        return layout._replace(means=means), draw["X"]

    assert_kept(exact, move)


def test_labels_and_missing_cells(exact):
    observed = np.ones(SHAPE, bool)
    observed[:3, 0] = observed[2:6, 1] = False
    incomplete = find_incomplete(observed)

    def move(key, draw):
        label_key, fill_key = jax.random.split(key)
        rows, components = jnp.where(observed, draw["X"], 0), components_of(draw)
        z = update_labels(label_key, components, CAPACITY, rows, incomplete).z
        filled = rows.at[incomplete.rows].set(impute(fill_key, components, z, rows, incomplete))
        return layout_of(draw)._replace(z=z), filled

    assert_kept(exact, move)


@pytest.mark.parametrize("floor", [1e-4, 0.3], ids=["slack_bound", "binding_bound"])
def test_pooled_covariance(monkeypatch, floor):
    monkeypatch.setattr("bnp_models.dpp.pooling._FLOOR", floor)
    law, dof = PooledCovariance(jnp.array([1.0, 4.0])), 5.0

    def change(key):
        keys = jax.random.split(key, 3)
        before = law.sample(keys[0])
        covariances = InverseWishart(dof, dof * before).draw(
            keys[1], jnp.zeros((3, 2, 2)), jnp.zeros(3)
        )
        count, precision_sum, _ = covariance_sums(factor(covariances), jnp.ones(3, bool))

        def describe(pooled):
            logs = jnp.log(
                jnp.array(
                    [*jnp.diag(pooled), jnp.linalg.det(pooled), jnp.sum(pooled * precision_sum)]
                )
            )
            return jnp.concatenate([logs, logs**2, jnp.tanh(pooled[0, 1:])])

        return describe(law.update(keys[2], before, count, dof, precision_sum)) - describe(before)

    changes = jax.jit(jax.vmap(change))(KEYS)
    assert np.mean(changes[:, 0] != 0) > 0.5
    assert_mean(changes[None], 0, reference_error=0)


def test_a_merge_undoes_its_split_with_the_reciprocal_ratio(exact, monkeypatch):
    """The merge is given the noise that would propose the split's old mean."""
    draws = jax.tree.map(lambda x: x[:1500], exact)

    def there_and_back(each):
        key, draw = each
        start = layout_of(draw)
        apart, split = propose_split_or_merge(key, start, draw["X"])
        old_mean = start.means[start.z[jnp.argmax(apart.z != start.z)]]

        def with_old_mean(sums, means, noise, is_new, parameters):
            return exchange_means(
                sums, means.at[2].set(old_mean), noise, is_new & False, parameters
            )

        with monkeypatch.context() as patch:
            patch.setattr("bnp_models.dpp.moves.split_merge.exchange_means", with_old_mean)
            end, merge = propose_split_or_merge(key, apart, draw["X"])
        same = jnp.all(end.z == start.z) & jnp.allclose(end.sums, start.sums)
        same &= jnp.all((end.means == start.means) | ~start.live[:, None])
        return split.up & split.accepted & merge.accepted, same, split.log_ratio + merge.log_ratio

    both, same, log_product = map(np.asarray, jax.lax.map(there_and_back, (KEYS[:1500], draws)))
    assert both.sum() > 20
    assert same[both].all()
    np.testing.assert_allclose(log_product[both], 0, atol=1e-9)


def test_a_death_undoes_its_birth_with_the_reciprocal_ratio(exact):
    def there_and_back(each):
        start, keys = layout_of(each[1]), jax.random.split(each[0])
        larger, birth = birth_death(keys[0], start, parameters())
        end, death = birth_death(keys[1], larger, parameters())
        undone = birth.up & birth.accepted & ~death.up & death.accepted
        undone &= jnp.all((end.means == start.means) | ~start.live[:, None])
        return undone, birth.log_ratio + death.log_ratio

    undone, log_product = map(np.asarray, jax.lax.map(there_and_back, (KEYS, exact)))
    assert undone.sum() > 100
    np.testing.assert_allclose(log_product[undone], 0, atol=1e-9)


def test_a_split_uses_no_random_stream_twice(exact, monkeypatch):
    streams = []

    def record(*args, stream=0, **kwargs):
        streams.append(stream)
        return draw_noise(*args, stream=stream, **kwargs)

    monkeypatch.setattr("bnp_models.dpp.moves.split_merge.draw_noise", record)
    draw = jax.tree.map(lambda x: x[0], exact)
    jax.eval_shape(lambda: propose_split_or_merge(KEYS[0], layout_of(draw), draw["X"]))
    assert len(set(streams)) == len(streams) > 1


def test_swaps_between_held_slots():
    held = {
        "weights": jnp.array([0.5, 0.3, 0.2]),
        "covariances": jnp.array([0.5, 1, 2])[:, None, None],
    }
    rows, z, means = (
        np.array([[0.3], [1.2], [2.0], [4.5]]),
        np.array([0, 0, 1, 2]),
        np.array([[0.0], [2], [3]]),
    )
    layout = Layout(jnp.int32(z), jnp.int32(3), means, sum_by_component(features(rows), z, 3))

    def step(layout, key):
        layout = swap_slots(key, layout, held)
        return layout, layout.z[1:]

    orders = np.array(list(itertools.permutations(range(3))))
    deviations = np.sqrt(held["covariances"]).ravel()[orders[:, z]]
    weights = (held["weights"][orders[:, z]] * stats.norm.pdf(rows.T, means[z].T, deviations)).prod(
        axis=1
    )
    drawn = np.asarray(jax.lax.scan(step, layout, KEYS)[1])
    assert_mean((drawn[None, :, None] == orders).all(axis=-1), weights / weights.sum())


def test_the_jacobian_is_autodiffs(exact):
    halves = sum_by_component(features(exact["X"][0]), np.arange(9) % 2, 2)
    sums, is_new = jnp.vstack([halves, halves.sum(axis=0)]), jnp.array([True, True, False])

    def split(inputs):
        """Two noises and the old mean, to two means and the reverse move's noise."""
        means, noise, log_jacobians = exchange_means(sums, inputs, inputs, is_new, parameters())
        return jnp.where(is_new[:, None], means, noise), log_jacobians @ jnp.array([1, 1, -1])

    jacobian, claimed = jax.jit(jax.jacfwd(split, has_aux=True))(jnp.arange(6.0).reshape(3, 2) / 5)
    assert float(claimed) == pytest.approx(np.linalg.slogdet(jacobian.reshape(6, 6))[1])


@pytest.mark.parametrize("num_rows", [16, 37, 500])
def test_the_seeded_births_sum_over_many_rows(num_rows):
    x = np.random.default_rng(0).normal(0, 30, (3, num_rows))
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(_sum_of_softplus)(x), np.logaddexp(0, x).sum(axis=1))
