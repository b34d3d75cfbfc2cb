import json

import numpy as np
import pytest

from bnp_models.inference.summary import summarize

NOISE = np.random.default_rng(0).normal(size=(4, 1000))


def verdict(**quantities):
    summary = summarize({"model": "none"}, quantities)
    json.dumps(summary.to_dict(), allow_nan=False)
    assert summary.verdict[:20] in str(summary)
    return summary.converged, summary.verdict


def test_figures():
    row = summarize({}, {"x": NOISE}).table.loc["x"]
    assert row["mean"] == pytest.approx(NOISE.mean())
    assert row["ess_bulk"] == pytest.approx(NOISE.size, rel=0.2)
    assert row["mcse"] == pytest.approx(NOISE.size**-0.5, rel=0.2)


def test_a_count_that_all_chains_hold_is_no_fault():
    converged, words = verdict(x=NOISE, count=np.full((4, 1000), 3))
    assert converged
    assert "The same in every draw of every chain: count" in words


@pytest.mark.parametrize(
    ("draws", "reason"),
    [
        (np.repeat([[3], [3], [3], [4]], 1000, axis=1), "stuck at different values of y"),
        (NOISE + np.arange(4)[:, None], "y has R-hat"),
        (np.tile(NOISE[0, :40], (4, 2)), "y has ESS"),
        (NOISE[:, :3], "too few"),
        (NOISE[:1] + np.linspace(0, 3, 1000), "y has R-hat"),
    ],
)
def test_faults(draws, reason):
    converged, words = verdict(y=draws)
    assert not converged
    assert reason in words


def test_one_chain_gets_a_caution():
    converged, words = verdict(x=NOISE.reshape(1, -1)[:, :-1])
    assert converged
    assert "A single chain" in words


def test_tail_ess_is_of_the_5_and_95_percent_quantiles_in_any_arviz():
    """Noise in which only the lowest 5% of each chain come together."""
    draws = NOISE.copy()
    for chain in draws:
        lowest = chain < np.quantile(NOISE, 0.05)
        chain[:] = np.concatenate([chain[~lowest][:200], chain[lowest], chain[~lowest][200:]])
    below = (draws <= np.quantile(draws, 0.05)).astype(float)
    table = summarize({}, {"x": draws, "below": below}).table
    assert table.loc["x", "ess_tail"] == pytest.approx(table.loc["below", "ess_bulk"])
