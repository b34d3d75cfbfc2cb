"""What each plot draws is read back from its axes, and compared with the data or the draws."""

import io
import tracemalloc
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from scipy import sparse, stats

import bnp_models as bnp
from bnp_models.dirichlet.plots.densities import CORNERS
from bnp_models.plotting.draws import count_posterior
from bnp_models.plotting.page import page

traits, dpp, dirichlet = bnp.traits.plots, bnp.dpp.plots, bnp.dirichlet.plots
WOMEN, SEDIMENTS = bnp.datasets.southern_women(), bnp.datasets.sediments()
ROWS, TRUTH = bnp.dpp.simulate_clusters(
    [60, 40, 20], [[0, 0, 0], [0, 9, 0], [0, 0, 12]], [[1, 0, 0], [0, 1, 0.7], [0, 0.7, 2]]
)
# The first is an error if it is read as mathematics.
NAMES = [r"$\nosuch$", "_a", "=SUM(A1)"]
SHORT = {"num_warmup": 200, "num_samples": 300, "progress_bar": False}
on_women, on_rows = pytest.mark.xdist_group("southern_women"), pytest.mark.xdist_group("dpp_fit")


@pytest.fixture(autouse=True)
def settings_are_kept():
    before = dict(matplotlib.rcParams)
    yield
    assert dict(matplotlib.rcParams) == before


@pytest.fixture(scope="module")
def women():
    return bnp.traits.fit(WOMEN.rename(columns=dict(zip(WOMEN, NAMES, strict=False))), **SHORT)


@pytest.fixture(scope="module")
def mixture():
    return bnp.dpp.fit(pd.DataFrame(ROWS * [1, 1, 1e3], columns=NAMES), num_chains=2, **SHORT)


def rendered_texts(drawn):
    drawn.figure.savefig(io.BytesIO(), dpi=30)
    return {text.get_text() for text in drawn.figure.findobj(Text)}


def ticks(labels):
    return [label.get_text() for label in labels]


def cells(ax):
    return ax.images[0].get_array().filled(np.nan)


def titles(figure):
    rendered_texts(figure)
    return [cell.get_suptitle() for cell in figure.subfigs if cell.axes]


def assert_share(inside, level):
    assert abs(inside.mean() - level) < 4 * np.sqrt(level * (1 - level) / len(inside))


@pytest.mark.parametrize("mean", [0, 3, 5000])
def test_a_counts_bars_are_its_probabilities(mean):
    draws = np.random.default_rng(0).poisson(mean, 4000)
    ax = Figure().subplots()
    assert count_posterior(ax, draws, "count", 0.9) is ax
    assert not pyplot.get_fignums()
    for bar in ax.patches:
        width = round(bar.get_width() / 0.8)
        share = np.mean(np.abs(draws - bar.get_center()[0]) < width / 2)
        assert bar.get_height() * width == pytest.approx(share, abs=1e-3)
    low, high = np.sort(draws)[[199, 3799]]
    assert f"90% interval: {low} to {high}" in ticks(ax.get_legend().texts)


@on_women
def test_heatmaps_put_each_value_under_its_names(women):
    table = WOMEN.set_axis(women.data.traits, axis=1)
    ax = traits.matrix(women)
    names = ticks(ax.get_yticklabels())
    np.testing.assert_array_equal(cells(ax), table.loc[names, ticks(ax.get_xticklabels())])
    assert women.label_table()["cluster"][names].is_monotonic_increasing
    pairs = {
        traits.adjacency: table @ table.T,
        traits.co_occurrence: bnp.traits.answers.co_occurrence(women),
        traits.meeting_probability: bnp.traits.answers.meeting_probability(women),
    }
    for plot, expected in pairs.items():
        expected = np.where(np.eye(18), np.nan, expected.loc[names, names])
        np.testing.assert_allclose(cells(plot(women)), expected)
    together = pd.DataFrame(women.coclustering(), table.index, table.index)
    np.testing.assert_allclose(cells(traits.coclustering(women)), together.loc[names, names])


@on_women
def test_side_labels_align_by_index_and_show_by_place(women):
    side = pd.Series([*NAMES, None, "Ελλάδα", "Київ"] * 3, WOMEN.index)
    ax = traits.adjacency(women, side=side[::-1].to_frame())
    filled = np.ptp(ax.images[1].get_array(), axis=-1) > 0
    lanes, rows = ticks(ax.get_xticklabels())[:5], ticks(ax.get_yticklabels())
    np.testing.assert_array_equal(filled, pd.get_dummies(side).loc[rows, lanes])
    assert set(side.dropna()) <= rendered_texts(ax)


@on_women
def test_the_trait_overview(women):
    figure = traits.overview(women)
    assert set(NAMES) <= rendered_texts(figure)
    assert figure.get_supxlabel()[:12] == women.summary().verdict[:12]
    curve = bnp.traits.answers.accumulation(women)["mean"]
    line, observed = figure.subfigs[4].axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), curve.reset_index())
    assert observed.get_xydata().tolist() == [[18, 14]]
    chains = traits.trace(women, quantity="a").lines
    np.testing.assert_array_equal([line.get_ydata() for line in chains], women.posterior["a"])


@on_women
@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (traits.matrix, {"side": ["a", "b"]}, "each of the 18 rows"),
        (traits.matrix, {"side": pd.Series(range(18))}, "index does not match"),
        (traits.matrix, {"side": WOMEN}, "28 categories"),
        (page, {"summary": None, "panels": {"": partial(traits.unseen, level=95)}}, "`level`"),
        (traits.unseen, {"level": 95}, "`level`"),
        (traits.trace, {"quantity": "rates"}, "'rates', which is not among .*'rate'"),
    ],
)
def test_bad_options_leave_no_figure(women, plot, options, message):
    with pytest.raises(ValueError, match=message):
        plot(women, **options)
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
def test_a_table_with_names_that_the_font_lacks():
    table = pd.DataFrame([[1, 0, 30], [2, 0, 0]], ["東京", "القاهرة"], ["会議", "unseen", "a\nb"])
    ax = traits.table(table, groups=["甲", "乙"])
    assert {"東京", "会議", "a b", "甲", "2 observed traits"} <= rendered_texts(ax)


@on_rows
def test_ellipses_hold_their_level_on_the_separating_columns(mixture):
    ax = dpp.clusters(mixture, level=0.8)
    assert [ax.get_xlabel(), ax.get_ylabel()] == NAMES[1:]
    points, outlines = ax.lines[:3], ax.lines[3:]
    assert len({line.get_marker() for line in points}) == 3
    medians = mixture.clusters().sel(statistic="median")
    for k, (dots, outline) in enumerate(zip(points, outlines, strict=True)):
        assert set(dots.get_xdata()) == set(ROWS[k == TRUTH, 1])
        gaps = outline.get_xydata() - medians["means"].to_numpy()[k, 1:]
        precision = np.linalg.inv(medians["covariances"].to_numpy()[k, 1:, 1:])
        np.testing.assert_allclose(stats.chi2.cdf(np.sum(gaps @ precision * gaps, 1), 2), 0.8)
    with pytest.raises(ValueError, match="two different"):
        dpp.clusters(mixture, variables="_a")


@pytest.mark.slow
def test_without_z_the_ellipses_are_the_most_probable_draws():
    mixture = bnp.dpp.fit(ROWS, num_chains=2, store=["weights", "means", "covariances"], **SHORT)
    figure = dpp.overview(mixture)
    assert "Co-clustering" not in [cell.get_suptitle() for cell in figure.subfigs]
    best = mixture.idata.sample_stats["lp"].to_numpy().argmax()
    means = mixture.posterior["means"].to_numpy().reshape(600, -1, 3)[best, :, :2]
    centers = [line.get_xydata()[1:].mean(axis=0) for line in figure.axes[0].lines[1:]]
    np.testing.assert_allclose(centers, means[~np.isnan(means[:, 0])])


@on_rows
def test_the_density_is_the_marginal_predictive(mixture, monkeypatch):
    monkeypatch.setattr(dpp, "_DENSITY_DRAWS", 600)
    ax = dpp.density(mixture, variable=NAMES[0])
    x, y = ax.lines[0].get_data()
    rows = np.column_stack([x, np.full((len(x), 2), np.nan)])
    np.testing.assert_allclose(y, np.exp(mixture.log_density(rows)), rtol=1e-6)
    assert NAMES[0] in rendered_texts(ax)


@pytest.mark.parametrize("alpha", [(14, 6, 2), (3e4, 1e4, 6e4)])
def test_ternary_contours_hold_their_probability(alpha):
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(alpha, 120)
    estimate = bnp.dirichlet.fit(rows)
    ax = dirichlet.ternary(estimate, levels=(0.9, 0.5))
    np.testing.assert_allclose(np.sort(ax.lines[-1].get_ydata()), np.sort(rows[:, 2]) * 3**0.5 / 2)
    draws = rng.dirichlet(estimate.alpha, 10_000) @ CORNERS
    for path, level in zip(ax.collections[0].get_paths(), (0.9, 0.5), strict=True):
        assert_share(Path(path.vertices).contains_points(draws), level)


def test_groups_keep_their_names_intervals_and_densities():
    table = SEDIMENTS.set_axis(NAMES, axis=1)
    estimate = bnp.dirichlet.fit(table, groups=[NAMES[0]] * 70 + [NAMES[1]] * 50)
    figure = dirichlet.overview(estimate)
    assert set(NAMES) <= rendered_texts(figure)
    for ax in figure.axes:
        assert ticks(ax.get_legend().texts)[-2:] == NAMES[:2]
    ends = [s[:, 0] for lines in figure.axes[2].collections for s in lines.get_segments()]
    np.testing.assert_allclose(ends, estimate.table()[["2.5%", "97.5%"]])
    x, y = dirichlet.marginal(estimate, part="_a").lines[2].get_data()
    alpha = estimate.alpha[1]
    np.testing.assert_allclose(y, 50 / 120 * stats.beta.pdf(x, alpha[1], alpha[0] + alpha[2]))


@pytest.mark.slow
def test_each_solvers_curve_ends_where_the_solver_does():
    lines = dirichlet.convergence(bnp.dirichlet.fit(SEDIMENTS)).lines
    for line, method in zip(lines, ["newton", "mpe", "fixed_point"], strict=False):
        iterations, errors = line.get_data()
        # Rounding decides whether Newton takes one more step.
        expected = bnp.dirichlet.fit(SEDIMENTS, method=method).iterations
        assert abs(iterations[-1] - expected) <= (method == "newton")
        assert errors[-1] <= 1e-6 < errors[0]
    with pytest.raises(ValueError, match="no estimate"):
        dirichlet.convergence([-0.1, -0.1, -0.1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counts", "options", "present", "absent"),
    [
        (WOMEN, {"groups": NAMES * 6}, "Accumulation", "Co-clustering"),
        (WOMEN, {"groups": False}, "Adjacency", "Number of clusters"),
        (WOMEN, {"unseen": False}, "Co-clustering", "Unseen traits"),
        (WOMEN * 40, {"groups": False, "family": "poisson"}, "Unseen traits", "Co-clustering"),
    ],
    ids=["known", "one group", "naive", "counts"],
)
def test_trait_overviews(counts, options, present, absent):
    found = titles(traits.overview(bnp.traits.fit(counts, **SHORT, **options)))
    assert present in found
    assert absent not in found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "options", "first"),
    [
        (np.c_[ROWS[:, 1], np.ones(120)], {}, ["Density", "Co-clustering"]),
        (np.where(np.eye(120, 3), np.nan, ROWS), {"store": ["z"]}, ["Clusters", "Co-clustering"]),
    ],
    ids=["one varying column", "missing cells and only z"],
)
def test_mixture_overviews(rows, options, first):
    assert titles(dpp.overview(bnp.dpp.fit(rows, num_chains=2, **SHORT, **options)))[:2] == first


@pytest.mark.slow
def test_dirichlet_overviews():
    fit, usual = bnp.dirichlet.fit, ["Compositions", "Largest part", "Estimates"]
    comparison = bnp.dirichlet.compare_mixtures(SEDIMENTS, [1, 2, 50], restarts=3)
    assert titles(dirichlet.overview(comparison)) == ["Number of components", *usual]
    np.testing.assert_allclose(
        dirichlet.criteria(comparison).lines[0].get_ydata(), comparison.table()["bic"][:2]
    )
    posterior = bnp.dirichlet.fit_bayesian(SEDIMENTS, **SHORT)
    assert titles(dirichlet.overview(posterior)) == [*usual, "Trace of the total"]
    assert titles(dirichlet.overview(fit(SEDIMENTS.iloc[:, :2], normalize=True))) == usual[1:]
    holed = SEDIMENTS.round().mask(np.arange(120)[:, None] // 70 == [0, 2, 2], 0)
    wide = np.random.default_rng(0).dirichlet(np.full(300, 0.1), 120)
    for result in (
        comparison.best(),
        fit(holed, absent=True, normalize=True, groups=np.arange(120) // 70),
        fit(holed, counts=True),
        fit(wide, groups=np.arange(120) // 4),
    ):
        assert titles(dirichlet.overview(result)) == usual


@pytest.mark.slow
@pytest.mark.parametrize("model", ["traits", "dpp", "dirichlet"])
def test_a_hundred_thousand_rows_draw_little_and_need_no_square_matrix(model):
    rng, brief = np.random.default_rng(0), SHORT | {"num_warmup": 10, "num_samples": 10}
    groups = np.arange(100_000) % 2
    if model == "traits":
        counts = sparse.csr_array(rng.random((100_000, 20)) < 0.1)
        fit = bnp.traits.fit(counts, groups=groups, num_chains=1, **brief)
        plots = [traits.overview, traits.co_occurrence, traits.meeting_probability]
    elif model == "dpp":
        rows = rng.normal(20 * groups[:, None], size=(100_000, 2))
        fit, plots = bnp.dpp.fit(rows, num_chains=1, initial_components=2, **brief), [dpp.overview]
    else:
        fit, plots = bnp.dirichlet.fit(rng.dirichlet([2, 3, 4], 100_000)), [dirichlet.overview]
    fit.summary()
    tracemalloc.start()
    try:
        figures = [plot(fit).figure for plot in plots]
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
    for figure in figures:
        assert any("of 100,000" in text for text in rendered_texts(figure))
        assert all(len(line.get_xdata()) <= 4000 for ax in figure.axes for line in ax.lines)
