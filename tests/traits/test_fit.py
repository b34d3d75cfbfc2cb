import arviz
import jax
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bnp_models as bnp
from bnp_models.traits import Prior
from tests.monte_carlo import assert_mean
from tests.traits import exact

# These share compiled code, so they run in one process.
pytestmark = pytest.mark.xdist_group("southern_women")
WOMEN = bnp.datasets.southern_women()


def fit(counts, **options):
    return bnp.traits.fit(
        counts, **{"num_warmup": 200, "num_samples": 300, "progress_bar": False} | options
    )


@pytest.fixture
def compilations():
    names = []

    def listen(event, seconds, fun_name=None, **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


def test_a_default_fit():
    result = bnp.traits.fit(WOMEN, progress_bar=False)
    posterior = result.idata.posterior
    assert set(posterior.data_vars) == {"z", "num_clusters", "num_unseen", "rate", "a", "b"}
    assert list(posterior["subject"].values) == list(WOMEN.index)
    assert result.summary().converged
    # The two circles that the literature agrees on.
    assert len(set(result.labels[:7])) == len(set(result.labels[11:15])) == 1
    assert result.labels[0] != result.labels[11]
    assert result.coclustering()[0, 1] == np.mean(posterior["z"][..., 0] == posterior["z"][..., 1])
    assert result.point_estimate("binder").shape == (18,)


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # z[0] is always 0
def test_arviz_agrees_with_the_summary():
    result = fit(WOMEN)
    theirs = arviz.summary(result.idata, round_to="none")
    for column in ("mean", "ess_bulk", "r_hat"):
        assert theirs.loc["a", column] == pytest.approx(result.summary().table.loc["a", column])


def test_the_same_seed_gives_the_same_draws_from_any_container():
    draws = fit(WOMEN, seed=3).posterior
    values = WOMEN.to_numpy()
    for counts in (
        values.astype(bool),
        values.tolist(),
        sparse.coo_matrix(values),
        WOMEN.astype("Int8"),
    ):
        again = fit(counts, seed=3).posterior
        for name in draws:
            np.testing.assert_array_equal(again[name], draws[name])
    assert not np.array_equal(fit(WOMEN, seed=4).posterior["a"], draws["a"])


def test_new_data_of_the_same_shape_compiles_nothing(compilations):
    fit(WOMEN)
    compilations.clear()
    other = np.random.default_rng(0).random(WOMEN.shape) < 0.1
    fit(other, seed=5, num_samples=77, num_warmup=31, thinning=2, prior=Prior.paper(9))
    assert compilations == []


@pytest.mark.slow
def test_growing_the_capacity_changes_no_draw(monkeypatch):
    counts, prior = np.eye(40)[:, :3], Prior(a=1.0, b=9.0, rate=4.0, concentration=25.0)
    roomy = fit(counts, prior=prior).posterior
    monkeypatch.setattr("bnp_models.traits.sampler.initial_capacity", lambda num_subjects: 24)
    assert roomy["num_clusters"].max() > 24
    assert fit(counts, prior=prior).posterior.equals(roomy)


def test_chains_start_apart():
    first = fit(WOMEN, num_chains=8, num_warmup=0, num_samples=1).posterior
    assert len(np.unique(first["z"], axis=0)) > 4
    assert len(np.unique(first["a"])) == 8


def test_zero_columns_are_reported_and_do_not_count():
    table = WOMEN.assign(E1=0)
    result = fit(table)
    assert result.zero_columns == ["E1"]
    assert result.summary().facts["observed_traits"] == 13
    assert result.prior["rate"].mean == pytest.approx(1.5 * 13)
    assert "E1" not in result.trait_parameters(2)["trait"]
    with pytest.raises(ValueError, match="`num_draws` must be a whole number"):
        result.trait_parameters(2.5)


def test_trait_parameters_with_known_groups():
    table = pd.DataFrame(exact.BINARY, columns=list("vwxyz")).assign(side=list("RRLLRL"))
    result = fit(table, groups="side", prior=Prior(rate=9.0, a=0.4, b=1.5), num_samples=1000)
    np.testing.assert_array_equal(result.labels, [1, 1, 0, 0, 1, 0])
    draws = result.trait_parameters(1000)
    assert_mean(draws["theta"].sel(group="R"), (0.4 + np.array([3, 2, 1, 0])) / (1.9 + 3))
    unseen = draws["theta_unseen"].sel(group="L")
    np.testing.assert_array_equal(unseen.notnull().sum("unseen_trait"), draws["num_unseen"])
    expected = 9 * exact.p0("bernoulli", result.labels, a=0.4, b=1.5) * 0.4 / (1.9 + 3)
    assert_mean(unseen.sum("unseen_trait"), expected)


def test_trait_parameters_follow_each_draws_clusters():
    draws = fit(WOMEN).trait_parameters(300)
    theta, z = draws["theta"].to_numpy(), draws["z"].to_numpy()
    np.testing.assert_array_equal(np.isfinite(theta[..., 0]).sum(axis=2), draws["num_clusters"])
    members = z == z[..., 12:13]
    a, b = (draws[name].to_numpy()[..., None] for name in "ab")
    mean = (a + members @ WOMEN.to_numpy()) / (a + b + members.sum(axis=2, keepdims=True))
    own = np.take_along_axis(theta, z[..., 12, None, None], axis=2)[:, :, 0]
    assert_mean(own - mean, 0)
