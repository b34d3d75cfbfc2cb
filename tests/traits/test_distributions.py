import itertools
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate

from bnp_models.traits import Bernoulli, LatentClass, NegativeBinomial, Poisson, TraitAllocation
from bnp_models.traits.families import FAMILIES, name_of
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.traits import exact

pytestmark = pytest.mark.usefixtures("float64")
EXAMPLES = [Bernoulli(0.4, 1.5), Poisson(0.5, 1.2), NegativeBinomial(0.6, 4.0, 1.7)]
each_family = pytest.mark.parametrize("family", EXAMPLES, ids=list(FAMILIES))
GROUPS = np.array([5, 9, 5, 2, 9, 9])


def table_for(family):
    return exact.BINARY if family.max_count == 1 else exact.COUNTS


@each_family
def test_closed_forms_are_the_integrals_of_the_familys_own_laws(family):
    x = jnp.asarray(table_for(family)[:, 0], float)
    top = np.inf if isinstance(family, Poisson) else 1

    @jax.jit
    def log_joint(theta):
        return family.theta_prior().log_prob(theta) + family.likelihood(theta).log_prob(x).sum()

    marginal = integrate.quad(lambda theta: np.exp(log_joint(theta)), 0, top, epsabs=0)[0]
    closed = family.log_marginal(x.sum(), 6.0) + family.log_base(x).sum()
    assert float(closed) == pytest.approx(np.log(marginal), abs=1e-6)
    posterior = family.updated(x.sum(), 6.0).theta_prior()
    assert posterior.log_prob(0.3) == pytest.approx(float(log_joint(0.3) - closed), abs=1e-6)
    step = family.log_marginal(4.0, 7.0) - family.log_marginal(3.0, 6.0)
    assert family.log_predictive(jnp.array(1.0), 3.0, 6.0) == pytest.approx(float(step))


@pytest.mark.parametrize("case", exact.REFERENCE_CASES[:2], ids=lambda case: case["family"])
def test_reference_marginals(case):
    prior, known = case["prior"], case["known_groups"]
    family = FAMILIES[case["family"]](prior["a"], prior["b"])
    law = TraitAllocation(family, prior["rate"], known["groups"], 10)
    assert law.log_prob(np.array(case["counts"])) == pytest.approx(known["log_marginal"], abs=1e-10)


@each_family
def test_log_prob_ignores_zero_columns_and_rejects_impossible_counts(family):
    counts, law = table_for(family), TraitAllocation(family, 7.0, GROUPS, 8)
    expected = exact.log_peppf(name_of(type(family)), counts, GROUPS, 7.0, **vars(family))
    padded = np.pad(counts, ((0, 0), (2, 1)))
    values = law.log_prob(np.stack([padded, -padded, padded / 2]))
    np.testing.assert_allclose(values, [expected, -np.inf, -np.inf], rtol=1e-12)


@each_family
def test_forward_simulation_follows_log_prob(family):
    law = TraitAllocation(family, 1.5, np.array([0, 1, 0]), 12)
    draws = np.asarray(law.sample(jax.random.key(0), (30_000,)))
    columns = list(itertools.product(range(2 if family.max_count == 1 else 3), repeat=3))[1:]
    chosen = [each for k in range(3) for each in itertools.product(columns, repeat=k)]
    tables = np.zeros((len(chosen), 3, 12), int)
    for table, each in zip(tables, chosen, strict=True):
        table[:, : len(each)] = np.reshape(each, (-1, 3)).T
    drawn = Counter(table.tobytes() for table in draws)
    counts = [drawn[table.tobytes()] for table in tables]
    probabilities = np.exp(law.log_prob(tables))
    assert_frequencies(
        [*counts, len(draws) - sum(counts)], [*probabilities, 1 - probabilities.sum()]
    )


def test_far_more_traits_can_exist_than_there_are_columns():
    law = TraitAllocation(Bernoulli(0.01, 3.0), 600.0, np.array([0, 0, 1]), 30)
    observed = np.asarray(law.sample(jax.random.key(0), (1000,))).any(axis=1).sum(axis=1)
    assert_mean(observed[None], 600 * (1 - exact.p0("bernoulli", [0, 0, 1], a=0.01, b=3.0)))


def test_the_naive_law_is_normalised_and_simulated():
    law = LatentClass(Bernoulli(0.4, 1.5), np.array([0, 1, 0]), 2)
    tables = np.array(list(itertools.product([0, 1], repeat=6))).reshape(-1, 3, 2)
    probabilities = np.exp(law.log_prob(tables))
    assert probabilities.sum() == pytest.approx(1)
    codes = law.sample(jax.random.key(0), (20_000,)).reshape(-1, 6) @ 2 ** np.arange(6)[::-1]
    assert_frequencies(np.bincount(codes, minlength=64), probabilities)


@each_family
def test_gradient_through_the_pytree(family):
    counts, name = table_for(family), name_of(type(family))
    slope = jax.grad(lambda f: TraitAllocation(f, 7.0, GROUPS, 5).log_prob(counts))(family)
    for field, value in vars(family).items():
        up, down = (
            exact.log_peppf(name, counts, GROUPS, 7.0, **vars(family) | {field: value + step})
            for step in (1e-6, -1e-6)
        )
        assert getattr(slope, field) == pytest.approx((up - down) / 2e-6, rel=1e-5)


@pytest.mark.parametrize(
    "law",
    [
        lambda: TraitAllocation(Bernoulli(1.0, 1.0), 50.0, GROUPS, 4),
        lambda: LatentClass(Poisson(5.0, 1e-12), GROUPS, 4),
        lambda: LatentClass(NegativeBinomial(5.0, 1e-4, 2.0), GROUPS, 4),
    ],
)
def test_running_out_of_room_is_reported(law):
    with pytest.warns(RuntimeWarning, match="ran out of room"):
        law().sample(jax.random.key(0))
