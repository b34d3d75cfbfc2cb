import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from bnp_models.partitions import certainty, compare_labels, credible_ball
from bnp_models.partitions.draws import by_first_appearance
from tests.partitions.test_summaries import losses_by_pairs, noisy_draws


def distances(labels, draws, loss):
    return losses_by_pairs(draws, labels[None], loss).round(10)


def test_certainty_counts_moves_splits_and_merges():
    labels = [0, 0, 0, 0, 1, 1, 2, 3]
    draws = [
        [5, 5, 5, 5, 2, 2, 0, 1],  # the estimate
        [0, 0, 0, 4, 1, 1, 2, 3],  # row 3 splits off
        [0, 0, 0, 0, 0, 0, 2, 3],  # rows 4 and 5 join a larger cluster
        [0, 0, 0, 0, 1, 1, 2, 2],  # rows 6 and 7 join, and tie
    ]
    np.testing.assert_allclose(certainty(draws, labels) * 4, [4, 4, 4, 3, 3, 3, 3.5, 3.5])


def test_certainty_undoes_label_switching_without_a_matrix_of_pairs():
    rng = np.random.default_rng(0)
    truth = np.arange(100_000) % 20
    draws = noisy_draws(rng, truth, 20, rng.uniform(0, 0.5, len(truth)))
    switched = np.array([rng.permutation(21)[draw] for draw in draws], np.int8)
    tracemalloc.start()
    found = certainty(switched.reshape(2, 10, -1), truth)
    credible_ball(switched, truth)
    compare_labels(switched, truth, truth)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, (draws == truth).mean(axis=0))
    assert peak < 200 * len(truth)


@pytest.mark.parametrize("loss", ["vi", "binder"])
@given(seed=st.integers(0, 10**6), noise=st.floats(0, 0.6), level=st.sampled_from([0.5, 0.95]))
def test_the_ball_meets_its_definition(loss, seed, noise, level):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=8)
    draws = noisy_draws(rng, labels, 40, noise)
    ball, far = credible_ball(draws, labels, level, loss), distances(labels, draws, loss)
    assert np.mean(far < ball.radius - 1e-9) < level <= np.mean(far < ball.radius + 1e-9)
    inside, counts = far < ball.radius + 1e-9, np.array([len(set(draw)) for draw in draws])
    for name, allowed in {
        "upper": inside & (counts == counts[inside].min()),
        "lower": inside & (counts == counts[inside].max()),
        "horizontal": inside,
    }.items():
        best = np.where(allowed, far, -1).argmax()
        np.testing.assert_array_equal(getattr(ball, name), by_first_appearance(draws[best]))
        np.testing.assert_allclose(ball.bounds.loc[name], [counts[best], far[best]], atol=1e-9)


@pytest.mark.parametrize("kind", [list, pd.Categorical, lambda x: pd.Series(x, dtype="string")])
def test_the_comparison_leaves_out_unlabelled_rows(kind):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=30)
    draws, truth = noisy_draws(rng, labels, 25, 0.3), noisy_draws(rng, labels, 1, 0.3)[0]
    known = [None] * 5 + ["zyxw"[label] for label in truth[5:]]
    found = compare_labels(draws, labels, kind(known), level=0.9)
    crossed = pd.crosstab(np.array(known[5:]), labels[5:])
    assert list(found.table.index) == list(crossed.index)
    np.testing.assert_array_equal(found.table, crossed)
    both = np.vstack([labels, draws])[:, 5:]
    for name, (estimate, *drawn) in {
        "adjusted_rand_index": [adjusted_rand_score(truth[5:], z) for z in both],
        "variation_of_information": distances(truth[5:], both, "vi"),
    }.items():
        exact = [estimate, np.mean(drawn), *np.quantile(drawn, [0.05, 0.95])]
        np.testing.assert_allclose(found.scores.loc[name, ["estimate", "mean", "5%", "95%"]], exact)


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2]])
def test_trivial_partitions_agree_with_themselves(labels):
    assert list(compare_labels([labels], labels, labels).scores["mean"]) == [1, 0]
    assert "95% credible ball (vi) of radius 0\n" in repr(credible_ball([labels], labels))


def test_refusals():
    draws, labels = np.zeros((2, 3), int), [0, 0, 1]
    with pytest.raises(ValueError, match="`labels` needs one label for each of the 3 rows"):
        certainty(draws, [0, 1])
    with pytest.raises(ValueError, match="missing at position 1"):
        certainty(draws, [0, None, 1])
    with pytest.raises(ValueError, match="`level` must lie between 0 and 1"):
        credible_ball(draws, labels, 95)
    with pytest.raises(ValueError, match="There is no loss"):
        credible_ball(draws, labels, loss="ari")
    with pytest.raises(ValueError, match="`known` needs one label"):
        compare_labels(draws, labels, "species")
    with pytest.raises(ValueError, match="at least two rows"):
        compare_labels(draws, labels, [np.nan, "a", None])
