"""Answers against closed forms, enumeration and simulation, from exact draws of the posterior."""

from dataclasses import dataclass
from itertools import combinations
from types import SimpleNamespace

import arviz
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats
from scipy.special import comb, logsumexp, softmax

import bnp_models as bnp
from bnp_models.inference.arviz_adapter import to_idata
from bnp_models.partitions.draws import by_first_appearance
from bnp_models.traits import Prior, answers
from bnp_models.traits.data import check_data
from tests.enumeration import all_partitions, log_pitman_yor
from tests.monte_carlo import FALSE_ALARM, assert_frequencies, assert_mean
from tests.traits import exact
from tests.traits.test_exactness import Geometric

pytestmark = pytest.mark.xdist_group("southern_women")

# The first subject alone shows two traits.
BINARY = np.column_stack([exact.BINARY, np.eye(6)[:, [0, 0, 4]]])
COUNTS = np.column_stack([exact.COUNTS, np.eye(6)[:, [0, 0, 4]] * [1, 3, 2]])
SHAPES = {
    "bernoulli": {"a": 0.4, "b": 1.5},
    "poisson": {"a": 0.5, "b": 1.2},
    "negative_binomial": {"a": 0.6, "b": 12.0, "r": 2.5},
}
RATE, PARTITION = 9.0, {"concentration": 0.7, "discount": 0.3}
GROUPS = np.array([0, 0, 1, 2, 0, 1])
SOME_PARTITIONS = np.array([[0, 0, 1, 2, 0, 1], [0, 1, 1, 1, 0, 0], [0] * 6, [0, 1, 2, 3, 4, 5]])
every_family = pytest.mark.parametrize("family", SHAPES)


def table_of(family):
    return BINARY if family == "bernoulli" else COUNTS


def stand_in(family, z=None, *, table=None, groups=GROUPS, num_draws=1, prior=None, **varying):
    """What the answers read of a fit, with these partitions as its draws, or with known groups."""
    table = table_of(family) if table is None else table
    data = check_data(table, groups if z is None else None, family)
    values = {"rate": RATE} | SHAPES.get(family, {}) | ({} if z is None else PARTITION) | varying
    num_draws = num_draws if z is None else len(z)
    posterior = xr.Dataset(
        {n: (("chain", "draw"), np.full((1, num_draws), v)) for n, v in values.items()},
        {"chain": [0], "draw": range(num_draws)},
    )
    if z is not None:
        posterior["z"] = ("chain", "draw", "subject"), z[None]
    labels = data.groups if z is None else GROUPS
    return SimpleNamespace(
        data=data, prior=values | (prior or {}), posterior=posterior, labels=labels
    )


def assert_sample_mean(samples, expected):
    assert_mean(np.asarray(samples)[None], np.asarray(expected))


def forward(family, z, rng, times=20_000):
    """Replicates by the model's definition, as (replicate, subject, trait)."""
    table, shape = table_of(family), SHAPES[family]
    a, b, members = shape["a"], shape["b"], np.eye(z.max() + 1)[z].T
    totals = np.pad(members @ table[:, table.any(axis=0)], ((0, 0), (0, 22)))
    sizes, size = members.sum(axis=1, keepdims=True), (times, *totals.shape)
    if family == "bernoulli":
        counts = rng.binomial(1, rng.beta(a + totals, b + sizes - totals, size)[:, z])
    elif family == "poisson":
        counts = rng.poisson(rng.gamma(a + totals, 1 / (b + sizes), size)[:, z])
    else:
        theta = rng.beta(a + totals, b + sizes * shape["r"], size)
        counts = rng.negative_binomial(shape["r"], 1 - theta[:, z])
    present = totals.shape[1] - 22 + rng.poisson(RATE * exact.p0(family, z, **shape), times)
    return counts * (np.arange(totals.shape[1]) < present[:, None, None])


@every_family
@pytest.mark.parametrize("learned", [False, True])
def test_pairs_of_subjects_and_of_groups_match_simulation(family, learned):
    fit, rng = stand_in(family, SOME_PARTITIONS if learned else None), np.random.default_rng(0)
    partitions = SOME_PARTITIONS if learned else GROUPS[None]
    # Taking the partitions in turn gives every batch of replicates the same mix.
    tables = np.stack([forward(family, z, rng, 10_000) for z in partitions], axis=1)
    products = tables @ tables.swapaxes(2, 3)
    assert_sample_mean(products.mean(axis=1), answers.co_occurrence(fit))
    chances = answers.meeting_probability(fit).to_numpy()
    error = np.sqrt(chances * (1 - chances) / tables[..., 0, 0].size)
    assert np.all(abs((products > 0).mean(axis=(0, 1)) - chances) < 5.1 * error)
    shown, shared = (np.eye(3)[GROUPS].T @ tables > 0) * 1, answers.shared_traits(fit).unstack()
    assert_sample_mean((shown @ shown.swapaxes(2, 3)).mean(axis=1), shared["expected"])
    np.testing.assert_array_equal(shared["observed"], [[6, 1, 0], [1, 2, 0], [0, 0, 0]])


def test_infinite_moments_are_infinite_with_a_warning():
    # The groups' Beta posteriors have second parameters 2.1, 1.5 and 0.9.
    fit = stand_in("negative_binomial", b=0.3, r=0.6)
    with pytest.warns(RuntimeWarning, match="infinite"):
        matrix = answers.co_occurrence(fit).to_numpy()
    no_mean, no_variance = GROUPS == 2, GROUPS == 1
    infinite = no_mean[:, None] | no_mean | np.outer(no_variance, no_variance)
    np.testing.assert_array_equal(np.isfinite(matrix), ~infinite)
    assert not np.isnan(matrix).any()
    assert answers.meeting_probability(fit).le(1).all(axis=None)


def log_left_out(family, table, z, subject, *, learned, **values):
    """The ratio of two pEPPFs."""
    rest, others = np.delete(table, subject, axis=0), np.delete(z, subject)
    k = table.any(axis=0).sum()
    options = [*np.unique(others), z.max() + 1] if learned else [z[subject]]
    terms = []
    for option in options:
        moved = np.insert(others, subject, option)
        seating = log_pitman_yor(moved, **PARTITION) - log_pitman_yor(others, **PARTITION)
        terms.append(exact.log_peppf(family, table, moved, **values) + learned * seating)
    orders = np.log(comb(k, k - rest.any(axis=0).sum()))
    return logsumexp(terms) - exact.log_peppf(family, rest, others, **values) + orders


@every_family
@pytest.mark.parametrize("learned", [False, True])
def test_log_likelihood_is_the_ratio_of_marginals(family, learned):
    a, rates = np.array([0.4, 0.01, 2.0, 0.7]), np.array([9.0, 200.0, 3.0, 12.0])
    fit = stand_in(family, SOME_PARTITIONS if learned else None, num_draws=4, a=a, rate=rates)
    found = answers.log_likelihood(fit, fit.posterior.isel(draw=[0, 1, 3]))
    for draw in (0, 1, 3):
        values = SHAPES[family] | {"a": a[draw], "rate": rates[draw], "learned": learned}
        z = SOME_PARTITIONS[draw] if learned else GROUPS
        expected = [log_left_out(family, table_of(family), z, i, **values) for i in range(6)]
        np.testing.assert_allclose(found.sel(chain=0, draw=draw), expected, rtol=1e-10)


@every_family
def test_importance_sampling_equals_refitting_without_each_subject(family):
    table, values = table_of(family)[:5], {"rate": RATE} | SHAPES[family] | PARTITION

    def log_evidence(rows):
        partitions = all_partitions(len(rows))
        return logsumexp([exact.log_joint(family, rows, z, **values) for z in partitions])

    partitions, probabilities = exact.posterior(family, table, **values)
    fit = stand_in(family, partitions, table=table)
    loo = -np.log(probabilities @ np.exp(-answers.log_likelihood(fit, fit.posterior)[0].values))
    k = table.any(axis=0).sum()
    for subject in range(5):
        rest = np.delete(table, subject, axis=0)
        orders = np.log(comb(k, rest.any(axis=0).sum()))
        assert loo[subject] == pytest.approx(log_evidence(table) - log_evidence(rest) + orders)


def test_a_lone_subjects_likelihood_is_its_marginal():
    fit = stand_in("poisson", np.zeros((1, 1), int), table=COUNTS[:1])
    expected = exact.log_peppf("poisson", COUNTS[:1], [0], RATE, **SHAPES["poisson"])
    assert answers.log_likelihood(fit, fit.posterior).item() == pytest.approx(expected)


@every_family
@pytest.mark.parametrize("learned", [False, True])
def test_predictions_are_ratios_of_marginals(family, learned):
    table, names = table_of(family), list("abcdefgh")
    rates = np.array([9.0, 30.0, 3.0, 12.0])
    partitions = SOME_PARTITIONS if learned else np.tile(GROUPS, (4, 1))
    frame = pd.DataFrame(table, columns=names)
    fit = stand_in(family, partitions if learned else None, table=frame, num_draws=4, rate=rates)
    # Column e is fitted but all zero, and the last two are not fitted.
    new = np.array([[0, 0, 2, 1, 3, 0, 0, 0, 1, 2], [1, 2, 0, 0, 0, 1, 0, 0, 0, 0], [0] * 10])
    new = np.minimum(new, table.max())
    expected = np.zeros((3, 3))
    for z, rate in zip(partitions, rates, strict=True):
        values = SHAPES[family] | {"rate": rate}
        for row, cluster in np.ndindex(3, z.max() + 1):
            grown = np.vstack([np.pad(table, ((0, 0), (0, 2))), new[row]])
            ratio = exact.log_peppf(family, grown, [*z, cluster], **values)
            ratio -= exact.log_peppf(family, table, z, **values)
            shares = np.eye(3)[GROUPS[z == cluster]].mean(axis=0)
            expected[row] += np.exp(ratio) * (np.sum(z == cluster) - 0.3 * learned) * shares
    expected /= expected.sum(axis=1, keepdims=True)
    shuffled = pd.DataFrame(new, columns=[*names, "x", "y"]).iloc[:, ::-1]
    for rows in (new, shuffled, sparse.csr_array(new)):
        np.testing.assert_allclose(answers.predict_proba(fit, rows), expected)
    np.testing.assert_array_equal(answers.predict(fit, shuffled), expected.argmax(axis=1))
    np.testing.assert_allclose(answers.predict_proba(fit, shuffled.iloc[2]), expected[2:])


def test_rarefaction_matches_every_subset():
    curve = answers.accumulation(stand_in("poisson"), range(7))
    for size in range(7):
        found = [COUNTS[list(rows)].any(axis=0).sum() for rows in combinations(range(6), size)]
        # No subset is rarer than one in 20, so the interval is the whole range.
        assert curve.loc[size].tolist() == pytest.approx([np.mean(found), min(found), max(found)])


def assert_count_law(figures, mean, cdf, num_draws, level=0.95):
    """The interval's ends are quantiles of this law, within the error of that many draws."""
    tail = (1 - level) / 2
    slack = stats.norm.isf(FALSE_ALARM) * np.sqrt(tail / num_draws)
    assert figures["mean"] == mean
    for end, share in ((figures["lower"], tail), (figures["upper"], 1 - tail)):
        assert cdf(end - 1) - slack <= share <= cdf(end) + slack


@every_family
@pytest.mark.parametrize(("group", "label"), [("y", 1), ("new", 3)])
def test_new_traits_of_a_group(family, group, label):
    fit = stand_in(family, groups=np.array(list("xyz"))[GROUPS], num_draws=4000, rate=90.0)
    before, after = (exact.p0(family, [*GROUPS, *[label] * m], **SHAPES[family]) for m in (0, 7))
    law = stats.poisson(90 * (before - after))
    found = answers.new_traits(fit, 7, group=group)
    assert_count_law(found, pytest.approx(law.mean()), law.cdf, 4000)


@pytest.mark.parametrize("learned", [False, True])
def test_new_traits_of_the_population(learned):
    fit = stand_in("poisson", np.tile(GROUPS, (4000, 1)) if learned else None, num_draws=4000)
    futures = {tuple(by_first_appearance([*GROUPS, *f])) for f in np.ndindex(6, 6, 6)}
    futures = np.array([z for z in futures if learned or max(z) < 3])
    if learned:
        chances = softmax([log_pitman_yor(z, **PARTITION) for z in futures])
    else:
        chances = (np.bincount(GROUPS) / 6)[futures[:, 6:]].prod(axis=1)
    p0 = np.array([exact.p0("poisson", z, **SHAPES["poisson"]) for z in [GROUPS, *futures]])
    means = RATE * (p0[0] - p0[1:])
    mean = chances @ means
    mean = pytest.approx(mean, abs=4.5 * np.sqrt(chances @ (means - mean) ** 2 / 4000))
    # The curve gets there in steps.
    for found in (answers.new_traits(fit, 3), answers.accumulation(fit, [7, 8, 9]).loc[9] - 7):
        assert_count_law(found, mean, lambda x: chances @ stats.poisson.cdf(x, means), 4000)


def test_a_clusters_curve_gains_other_clusters_traits():
    # The cluster's two subjects show 2 of the 7 traits. In every draw a third is with them.
    z = np.array([0, 0, 1, 2, 1, 1])
    fit, (a, b) = stand_in("bernoulli", np.tile(z, (4000, 1))), SHAPES["bernoulli"].values()
    totals = np.array([1, 1, 0, 0, 1])
    pmf, unseen = np.ones(1), RATE * exact.p0("bernoulli", z, a=a, b=b)
    for missed in stats.betabinom.pmf(0, 5, a + totals, b + 3 - totals):
        pmf = np.convolve(pmf, [missed, 1 - missed])
    unseen *= stats.betabinom.sf(0, 5, a, b + 3)
    pmf = np.convolve(pmf, stats.poisson.pmf(np.arange(40), unseen))
    law = stats.rv_discrete(values=(2 + np.arange(len(pmf)), pmf))
    found = answers.accumulation(fit, [2, 4, 7], group=1)
    assert found.loc[2].tolist() == [2, 2, 2]
    assert_count_law(found.loc[7], pytest.approx(law.mean()), law.cdf, 4000)


def test_markers_follow_the_conjugate_posterior():
    table = pd.DataFrame(np.repeat([[1, 0, 1], [0, 1, 1]], [8, 12], axis=0), columns=list("uvw"))
    fit = stand_in("bernoulli", table=table, groups=["p"] * 8 + ["q"] * 12, num_draws=1000)
    assert answers.marker_traits(fit, 1).index.tolist() == [("p", "u"), ("q", "v")]
    inside, outside = stats.beta(8.4, 1.5), stats.beta(0.4, 13.5)
    gaps = inside.rvs(10**5, random_state=0) - outside.rvs(10**5, random_state=1)
    gap = stats.ecdf(gaps).cdf.evaluate
    cdfs, shares = [inside.cdf, outside.cdf, gap, gap, gap], np.array([0.5] * 3 + [0.025, 0.975])
    for by in ("presence", "mean"):
        row = answers.marker_traits(fit, None, by=by).loc["p", "u"]
        found = [cdf(figure) for cdf, figure in zip(cdfs, row, strict=True)]
        assert np.all(abs(found - shares) < 4.8 * np.sqrt(shares * (1 - shares) / 1000))


def sensitivity_case(num_draws):
    """Exact draws of `a` on a grid, under an exponential prior on `rate`."""
    a, rates = np.geomspace(0.02, 2, 60)[:, None], np.arange(0.025, 250, 0.05)
    likelihood = exact.log_peppf("bernoulli", BINARY, GROUPS, rates, a=a, b=1.5)
    joint = softmax(likelihood + stats.expon(scale=12).logpdf(rates))
    drawn = np.random.default_rng(0).choice(a[:, 0], num_draws, p=joint.sum(axis=1))
    fit = stand_in("bernoulli", num_draws=num_draws, a=drawn, prior={"rate": dist.Gamma(1, 1 / 12)})
    return fit, rates, likelihood, rates * exact.p0("bernoulli", GROUPS, a=a, b=1.5)


def test_prior_sensitivity_matches_quadrature():
    fit, rates, likelihood, unseen = sensitivity_case(8000)
    priors = {
        "gamma": (Prior(rate=dist.Gamma(4, 0.4)), stats.gamma(4, scale=2.5).logpdf(rates)),
        "lognormal": (dist.LogNormal(2.5, 0.4), stats.lognorm(0.4, 0, np.exp(2.5)).logpdf(rates)),
        "bounded": (dist.Uniform(5.0, 15.0), stats.uniform(5, 10).logpdf(rates)),
        "fixed": (12.025, np.where(abs(rates - 12.025) < 0.01, 0, -np.inf)),
    }
    table = answers.prior_sensitivity(fit, {name: pair[0] for name, pair in priors.items()})
    assert table["reliable"].all()
    for name, (_, log_prior) in priors.items():
        weights, row = softmax(likelihood + log_prior), table.loc[name]
        mean = np.sum(weights * unseen)
        error = np.sqrt(np.sum(weights * (unseen - mean) ** 2) / row["ess"])

        def cdf(x, weights=weights):
            return np.sum(weights * stats.poisson.cdf(x - 7, unseen))

        assert_count_law(row, pytest.approx(7 + mean, abs=4.5 * error), cdf, row["ess"])


def test_a_prior_far_from_the_draws_is_marked():
    with pytest.warns(RuntimeWarning, match="'2: 300'"):
        table = answers.prior_sensitivity(sensitivity_case(2000)[0], [12, 300])
    assert table["reliable"].tolist() == [True, True, False]


@every_family
def test_posterior_replicates_have_the_expected_products(family):
    fit = stand_in(family, SOME_PARTITIONS[1:2])
    tables = [table.toarray() for table in answers.simulate(fit, 1000)]
    assert all(table.any(axis=0).all() for table in tables)
    assert_sample_mean([table @ table.T for table in tables], answers.co_occurrence(fit))


def test_prior_replicates_follow_the_prior():
    fit = stand_in("bernoulli", SOME_PARTITIONS, prior={"rate": dist.Uniform(20.0, 40.0)})
    tables = [table.toarray() for table in answers.simulate(fit, 1000, prior=True)]
    partitions = all_partitions(6)
    chances = softmax([log_pitman_yor(z, **PARTITION) for z in partitions])
    p0 = chances @ [exact.p0("bernoulli", z, a=0.4, b=1.5) for z in partitions]
    assert_sample_mean([table.shape[1] for table in tables], 30 * (1 - p0))
    mean, together = 0.4 / 1.9, chances @ (partitions[:, 0] == partitions[:, 1])
    pair = mean * (together * 1.4 / 2.9 + (1 - together) * mean)
    assert_sample_mean([t @ t.T for t in tables], 30 * np.where(np.eye(6), mean, pair))


def test_seating_follows_the_pitman_yor_law():
    values = {name: np.full(20_000, value) for name, value in PARTITION.items()}
    rng, partitions = np.random.default_rng(0), all_partitions(6)
    sizes = answers.sampling.seat(rng, np.zeros((0, 20_000), int), 2, values)
    sizes = answers.sampling.seat(rng, sizes, 4, values)
    chances = softmax([log_pitman_yor(z, **PARTITION) for z in partitions])
    kinds = [np.sum(np.bincount(z) ** 2) for z in partitions]
    assert_frequencies(np.bincount(np.sum(sizes**2, axis=0)), np.bincount(kinds, chances))


def test_empty_and_enormous_replicates():
    empty = answers.simulate(stand_in("poisson", rate=1e-9), 2, prior=True)[0]
    assert empty.shape == (6, 0)
    assert set(answers.check_statistics(empty).values()) == {0}
    heavy = stand_in("negative_binomial", b=1e-4, rate=50.0)
    statistics = answers.check_statistics(answers.simulate(heavy, 1, prior=True)[0])
    assert 20 < statistics["mean_log_count"] < np.inf
    with pytest.raises(ValueError, match="narrow the prior"):
        answers.simulate(stand_in("poisson", rate=1e25), prior=True)
    with pytest.warns(RuntimeWarning, match="1 of 3 replicates"):
        tables = answers.simulate(stand_in("poisson", num_draws=3, rate=[9, 1e12, 9]), 3)
    assert len(tables) == 2


def test_statistics_of_a_table():
    held, present = np.array([4, 1, 2, 0, 4, 2]), COUNTS[COUNTS > 0]
    expected = [7, 3, 0.5, held.mean(), held.std(), np.log(present).mean()]
    for table in (COUNTS, answers.observed_table(stand_in("poisson"))):
        assert list(answers.check_statistics(table).values()) == pytest.approx(expected)


@pytest.mark.slow
def test_a_users_own_family():
    @dataclass(frozen=True)
    class WithMoments(Geometric):
        def updated(self, total, size):
            return WithMoments(self.a + total, self.b + size)

        def count_moments(self):
            return bnp.traits.NegativeBinomial(self.a, self.b, 1.0).count_moments()

    z, shape = SOME_PARTITIONS[1:2], {"a": 0.6, "b": 12.0}
    own, same = stand_in(Geometric, z, **shape), stand_in("negative_binomial", z, r=1.0)
    for answer in (answers.meeting_probability, lambda f: answers.log_likelihood(f, f.posterior)):
        np.testing.assert_allclose(answer(own), answer(same))
    products = [(table @ table.T).toarray() for table in answers.simulate(own, 1000)]
    assert_sample_mean(products, answers.co_occurrence(stand_in(WithMoments, z, **shape)))
    with pytest.raises(ValueError, match="count_moments"):
        answers.co_occurrence(own)


NAMED = pd.DataFrame(BINARY, columns=list("abcdefgh"))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: answers.predict(fit, NAMED.drop(columns="b")), "no column 'b'"),
        (lambda fit: answers.predict(fit, NAMED[[*NAMED, "a"]]), "'a'"),
        (lambda fit: answers.predict(fit, BINARY[:, :3]), "need 8 columns"),
        (lambda fit: answers.predict(fit, NAMED.assign(x=2)), "column 'x'.*at most 1"),
        (lambda fit: answers.new_traits(fit, 3, group="w"), "no group 'w'.*0, 1, 2, or 'new'"),
        (lambda fit: answers.new_traits(fit, -1), "`m` must be"),
        (lambda fit: answers.accumulation(fit, [1.5]), "`sizes` must be"),
        (lambda fit: answers.accumulation(fit, level=95), "`level`"),
        (lambda fit: answers.marker_traits(fit, by="size"), "`by`"),
        (lambda fit: answers.prior_sensitivity(fit, [Prior(rate=3, a=1)]), "Only the prior on"),
        (lambda fit: answers.prior_sensitivity(fit, [dist.Normal()]), "must stay within"),
        (lambda fit: answers.simulate(fit, 0), "`num_draws`"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(stand_in("bernoulli", table=NAMED))


def test_requests_past_the_limits():
    with pytest.raises(ValueError, match="past the limit"):
        answers.co_occurrence(stand_in("bernoulli", table=np.ones((10_001, 1)), groups=False))
    with pytest.raises(ValueError, match="could open about"):
        answers.new_traits(stand_in("bernoulli", SOME_PARTITIONS, discount=0.9), 10**8)


def test_the_naive_model_has_no_unseen_traits():
    fit = stand_in("bernoulli", SOME_PARTITIONS)
    del fit.prior["rate"]
    assert answers.accumulation(fit).loc[12].tolist() == [7, 7, 7]
    assert max(table.shape[1] for table in answers.simulate(fit, 50, prior=True)) == 7
    with_new_trait = answers.predict_proba(fit, np.column_stack([BINARY, np.ones(6)]))
    np.testing.assert_allclose(with_new_trait, answers.predict_proba(fit, BINARY))
    for ask in (answers.richness, answers.prior_sensitivity):
        with pytest.raises(ValueError, match="naive model"):
            ask(fit)
    with pytest.raises(ValueError, match="naive model"):
        answers.log_likelihood(fit, fit.posterior)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The inplace keyword")  # ArviZ 0.23 under pandas 3.1
@pytest.mark.filterwarnings("ignore:.*Pareto:UserWarning")  # a subject in 18 can be influential
def test_a_real_fit_goes_through_arviz():
    women, idata = bnp.datasets.southern_women(), {}
    for name, prior in {"default": None, "paper": Prior.paper(14)}.items():
        fit = bnp.traits.fit(women, prior=prior, num_samples=1000, progress_bar=False)
        pointwise = answers.log_likelihood(fit, fit.posterior)
        groups = {"posterior": fit.posterior, "log_likelihood": pointwise.to_dataset(name="counts")}
        idata[name] = to_idata(groups)
    loo = arviz.loo(idata["paper"])
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) < pointwise.sum("subject").mean()
    assert set(arviz.compare(idata).index) == set(idata)
    unseen = fit.summary().table.loc["num_unseen", ["mean", "2.5%", "97.5%"]]
    assert answers.richness(fit).tolist() == pytest.approx([14, *(14 + unseen)])
    assert answers.co_occurrence(fit).columns.equals(women.index)
