"""Posterior summaries of scalar quantities, with a verdict on convergence."""

import html
import json
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bnp_models.inference.arviz_adapter import convergence_figures

MAX_R_HAT = 1.01
MIN_ESS = 400
_MIN_DRAWS = 8
_DIAGNOSTICS = ("mcse", "ess_bulk", "ess_tail", "r_hat")


@dataclass(frozen=True, repr=False)
class Summary:
    """What was fitted, what was found, and whether to trust it.

    Attributes:
        facts: The model, the data and the sampling options, by name.
        table: A row for each quantity. Diagnostics are NaN for one that never varied.
        converged: Whether the figures can be trusted. For a sampler, every quantity then has R-hat
            at most 1.01 and ESS at least 400.
        verdict: The same in words, with the reason and the remedy if not.
        estimates: Whole arrays, which `to_dict` adds for programs to read.
    """

    facts: dict[str, Any]
    table: pd.DataFrame
    converged: bool
    verdict: str
    estimates: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold, with None for an undefined figure."""
        names = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in self.table.index]
        rows = self.table.to_json(orient="records", double_precision=15)
        quantities = dict(zip(map(str, names), json.loads(rows), strict=True))
        return self.facts | {
            **{n: _plain(x) for n, x in self.estimates.items()},
            "quantities": quantities,
            "converged": self.converged,
            "verdict": self.verdict,
        }

    def _fact_lines(self, width: int) -> dict[str, list[str]]:
        shown = {name: value for name, value in self.facts.items() if value not in ([], {})}
        return {name.replace("_", " "): _lines(value, width) for name, value in shown.items()}

    def _table_options(self) -> dict[str, Any]:
        formats = {"mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}
        formats |= dict.fromkeys(("log_likelihood", "aic", "bic", "log_evidence"), ".2f")
        formatters = {name: f"{{:{formats.get(name, '.4g')}}}".format for name in self.table}
        return {"formatters": formatters, "na_rep": "-"}

    def __repr__(self) -> str:
        width = max(map(len, self.facts)) + 2
        facts = [
            name.ljust(width) + f"\n{'':{width}}".join(lines)
            for name, lines in self._fact_lines(100 - width).items()
        ]
        table = self.table.to_string(**self._table_options())
        return "\n\n".join(["\n".join(facts), table, textwrap.fill(self.verdict, 100)])

    def _repr_html_(self) -> str:
        left = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{html.escape(' '.join(lines))}</td></tr>"
            for name, lines in self._fact_lines(100).items()
        )
        table = self.table.to_html(**self._table_options(), max_rows=60, border=0)
        verdict = html.escape(self.verdict)
        verdict = verdict if self.converged else f"<strong>{verdict}</strong>"
        # The classes keep MathJax from typesetting a name such as $x$.
        body = f"<table>{facts}</table>{table}<p>{verdict}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _plain(array: np.ndarray) -> Any:
    cells = array.astype(object)
    cells[~np.isfinite(array)] = None
    return cells.tolist()


def _lines(value: Any, width: int, limit: int = 30) -> list[str]:
    """A fact in words, broken between its items."""
    if isinstance(value, dict):
        value = [f"{name}: {item}" for name, item in value.items()]
    if isinstance(value, float):
        value = f"{value:.8g}"
    items = [str(item) for item in value] if isinstance(value, list) else [str(value)]
    if len(items) > limit:
        items[limit:] = [f"and {len(items) - limit} more"]
    lines = items[:1]
    for item in items[1:]:
        lines[-1] += ","
        if len(lines[-1]) + len(item) + 2 > width:
            lines.append(item)
        else:
            lines[-1] += f" {item}"
    return lines


def _row(draws: np.ndarray) -> dict[str, float]:
    low, high = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
    row = {"mean": draws.mean(), "sd": draws.std(), "2.5%": low, "97.5%": high}
    if draws.shape[1] < _MIN_DRAWS or not np.ptp(draws, axis=1).any():
        return row | dict.fromkeys(_DIAGNOSTICS, np.nan)
    return row | convergence_figures(draws)


def _faults(name: str, draws: np.ndarray, row: pd.Series) -> list[str]:
    if not np.isfinite(draws).all():
        return [f"{name} is not finite in some draws"]
    if not np.ptp(draws, axis=1).any():
        # R-hat cannot tell chains that agree on one value from chains stuck at different ones.
        return [f"the chains are stuck at different values of {name}"] if np.ptp(draws) else []
    ess = np.fmin(row["ess_bulk"], row["ess_tail"])
    if row["r_hat"] > MAX_R_HAT:
        return [f"{name} has R-hat {row['r_hat']:.3f}"]
    return [] if ess >= MIN_ESS else [f"{name} has ESS {ess:.0f}"]


def summarize(
    facts: dict[str, Any], quantities: dict[str, np.ndarray], divergences: int = 0
) -> Summary:
    """Summarise quantities of shape (chain, draw) that do not depend on the clusters' labels."""
    quantities = {name: draws.astype(float) for name, draws in quantities.items()}
    table = pd.DataFrame.from_dict({n: _row(d) for n, d in quantities.items()}, orient="index")
    num_chains, num_draws = next(iter(quantities.values())).shape
    if num_draws < _MIN_DRAWS:
        faults = [f"{num_draws} draws a chain are too few to judge"]
    else:
        faults = [f for n, d in quantities.items() for f in _faults(n, d, table.loc[n])]
    if divergences:
        faults.append(f"{divergences} transitions diverged")
    standard = f"R-hat at most {MAX_R_HAT} and ESS at least {MIN_ESS}"
    if faults:
        verdict = (
            f"NOT CONVERGED: {'; '.join(faults)}. Every quantity needs {standard}. "
            "Do not report these figures: raise num_warmup and num_samples, or extend the fit."
        )
        return Summary(facts, table, False, verdict)
    verdict = f"Converged: every quantity that varies has {standard}."
    if constant := [name for name, draws in quantities.items() if not np.ptp(draws)]:
        verdict += f" The same in every draw of every chain: {', '.join(constant)}."
    if num_chains == 1:
        verdict += " A single chain cannot reveal a mode that it missed; run several to be sure."
    return Summary(facts, table, True, verdict)
