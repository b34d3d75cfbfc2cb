"""The estimates of alpha, the choice of a mixture's size, and the solvers' progress."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from bnp_models.dirichlet.family import expected_log
from bnp_models.dirichlet.plots.series import series_of
from bnp_models.dirichlet.solvers import METHODS, solve
from bnp_models.intervals import interval_ends
from bnp_models.plotting import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bnp_models.dirichlet.mixtures.comparison import MixtureComparison
    from bnp_models.dirichlet.plots.series import Result

_MAX_PARTS = 20
_TOLERANCE = 1e-6
_METHOD_NAMES = {"newton": "Newton", "mpe": "MPE", "fixed_point": "fixed point"}


def alphas(result: Result, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Each alpha on a log scale, for the 20 largest parts. A mixture's have no intervals."""
    from matplotlib.ticker import LogLocator, NullFormatter

    ends, series = interval_ends(level), series_of(result)
    names, count = series.data.table.column_names, len(series.names)
    bounds = None
    if series.draws is not None:
        bounds = np.quantile(series.draws, list(ends.values()), axis=0)[:, None]
    elif series.weights is None:
        table = result.table(level)[list(ends)]  # type: ignore[union-attr, call-arg]
        bounds = table.to_numpy().T.reshape(2, -1, len(names))
    parts = series.largest_parts(_MAX_PARTS)
    ax, entries = style.axes(ax), []
    for k, alpha in enumerate(series.alpha):
        shown = alpha[parts] > 0
        y = np.flatnonzero(shown) + (k - (count - 1) / 2) * min(0.2, 0.7 / count)
        color, marker, _ = style.look(k)
        if bounds is not None:
            ax.hlines(y, *np.clip(bounds[:, k, parts[shown]], 1e-12, 1e12), color=color)
        dots = ax.plot(alpha[parts[shown]], y, marker, color=color, markersize=5)
        entries.append((dots[0], series.names[k]))
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    if np.ptp(np.log10(ax.get_xlim())) < 2.5:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    labels = [style.column_name(names, part) for part in parts]
    ax.set_yticks(range(len(parts)), labels, size=8 if len(parts) > 10 else None, **style.LITERAL)
    ax.set_yticks(np.arange(1, len(parts)) - 0.5, minor=True)
    ax.tick_params("y", which="both", length=0)
    ax.grid(True, which="minor", axis="y", color=style.PALE, linewidth=0.5)
    ax.set_ylim(len(parts) - 0.5, -0.5)
    ax.set_xlabel("alpha" if bounds is None else f"alpha, with a {100 * level:g}% interval")
    if len(parts) < len(names):
        ax.set_ylabel(f"largest {style.share_of(len(parts), len(names), 'parts')}")
    if count > 1:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2 + (count > 6)}
        style.legend(ax, entries, title=series.title, handletextpad=0, columnspacing=0.8, **place)
    return ax


def criteria(comparison: MixtureComparison, ax: Axes | None = None) -> Axes:
    """BIC, AIC and any evidence by the number of components, with each one's best ringed."""
    if not hasattr(comparison, "fits"):
        raise ValueError("`criteria` needs the result of `compare_mixtures`.")
    table = comparison.table().dropna(how="all").sort_index()
    curves = {"BIC": table["bic"], "AIC": table["aic"]}
    if "log_evidence" in table:
        curves["-2 log evidence"] = -2 * table["log_evidence"]
    ax, entries = style.axes(ax), []
    for k, (name, values) in enumerate(curves.items()):
        entries.append((ax.plot(values.index, values, ms=5, **style.look(k)._asdict())[0], name))
        ax.plot(values.idxmin(), values.min(), "o", ms=12, mfc="none", mec=style.INK)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    ax.set(xlabel="number of components", ylabel="criterion (lower is better)")
    style.legend(ax, entries)
    return ax


def _mean_logs(problem: Any, group: Any) -> Any:
    if not hasattr(problem, "method"):
        if np.ndim(problem) != 1:
            raise ValueError("`convergence` needs an estimate from `fit`, or one vector of logs.")
        return np.asarray(problem, float)
    if problem.data.reading.allows_zeros or problem.penalty.shape[0]:
        raise ValueError("The three solvers fit only proportions without zeros or a Gamma prior.")
    if problem.groups is None:
        return expected_log(problem.alpha)
    return expected_log(problem.alpha[style.position_of("group", group, problem.groups)])


def convergence(
    problem: Any, ax: Axes | None = None, *, group: Any = None, start: Any = None
) -> Axes:
    """Each solver's estimated error by its iterations. The problem is solved again to find them.

    Args:
        problem: An estimate from `fit`, or a vector `mean_log_p`.
        group: Which group of an estimate with groups.
        start: The first iterate, as for `solve`.
    """
    paths = {}
    with jax.enable_x64(True):
        target = _mean_logs(problem, group)
        for method, most in METHODS.items():
            path = {}
            for limit in np.unique(np.geomspace(1, most + 1, 60).round().astype(int)) - 1:
                found = solve(target, method, start=start, max_iterations=int(limit))
                path[int(found.iterations)] = float(found.error)
            if np.isnan(list(path.values())).all():
                raise ValueError("There is no estimate: Σ exp(mean_log_p) must be below 1.")
            paths[method] = path
    ax, entries = style.axes(ax), []
    for k, (method, path) in enumerate(paths.items()):
        line = ax.plot(list(path), list(path.values()), ms=4, **style.look(k)._asdict())
        end = max(path)
        outcome = f"{end:,}" if path[end] <= _TOLERANCE else f"not converged in {end:,}"
        entries.append((line[0], f"{_METHOD_NAMES[method]}: {outcome}"))
    entries.append((ax.axhline(_TOLERANCE, color=style.GREY, linewidth=0.8), "tolerance"))
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set_xticks([0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000])
    longest = max(3, *map(max, paths.values()))
    ax.set(yscale="log", xlim=(-0.2, 1.3 * longest), ylabel="estimated relative error")
    ax.set_xlabel("iterations (calls of the map, or Newton steps)")
    style.legend(ax, entries, loc="lower right")
    return ax
