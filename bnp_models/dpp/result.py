"""A fitted repulsive mixture, in the user's units."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from bnp_models.dpp import checks, plots
from bnp_models.dpp.analysis import Analysis
from bnp_models.dpp.data import as_columns, check_rows
from bnp_models.dpp.precision import check_float32
from bnp_models.dpp.prediction import log_predictive_by_cluster
from bnp_models.dpp.scaling import Scaling
from bnp_models.dpp.state import MOVES
from bnp_models.inference.chains import Sampler
from bnp_models.inference.chunks import Draws
from bnp_models.inference.clustering import ClusteringFit
from bnp_models.inference.hyperparameters import describe
from bnp_models.inference.settings import Settings
from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import by_first_appearance, spaced
from bnp_models.partitions.point_estimate import Loss, point_estimate
from bnp_models.partitions.relabelling import match_components, overlaps
from bnp_models.tables.checks import match_columns

_PREDICTION_DRAWS = 1000


def _in_users_units(
    posterior: dict[str, np.ndarray], scaling: Scaling, held: dict[str, Any]
) -> dict[str, np.ndarray]:
    """Also trims the padding, and marks what is left of it."""
    counts = posterior["num_components"]
    dead = np.arange(counts.max()) >= counts[..., None]
    restore: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "weights": np.array,
        "means": scaling.restore,
        "covariances": scaling.restore_covariances,
    }
    restored = dict(posterior)
    for name in restore.keys() & posterior.keys():
        restored[name] = restore[name](posterior[name][:, :, : counts.max()])
        restored[name][dead] = 0 if name == "weights" else np.nan
        if name in held:
            restored[name][...] = held[name]  # as given, without the round trip's rounding
    return restored


class MixtureFit(ClusteringFit):
    """The result of `dpp.fit`.

    Attributes:
        analysis: The table and every choice made about it.
        data: The checked table.
        scaling: How its columns were standardised.
        covariance: The covariance structure.
        prior: Every hyperparameter, with defaults filled in, in standardised units.
    """

    kind = "dpp"
    plot = plots.overview
    _checks = checks
    # ArviZ 1.x keeps the names "variable" and "column" for dimensions of its own.
    _dims: ClassVar = {
        "z": ["row"],
        "weights": ["component"],
        "means": ["component", "feature"],
        "covariances": ["component", "feature", "other_feature"],
    }
    _padding: ClassVar = {"means": np.nan, "covariances": np.nan}

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.data, self.scaling = analysis, analysis.data, analysis.scaling
        problem = analysis.problem
        self.covariance, self.prior = problem.covariance, problem.prior
        self._learned, self._held = problem.learned, list(analysis.held)
        self._fitted_row = np.unique(analysis.sources, return_inverse=True)[1]

    def _model_record(self) -> dict[str, Any]:
        return self.analysis.record()

    @classmethod
    def _from_model_record(cls, record: dict[str, Any]) -> Self:
        return cls(Analysis.from_record(record))

    def _sampler(self, settings: Settings) -> Sampler:
        if settings.float32:
            check_float32(self.analysis.problem)
        return self.analysis.sampler()

    def _reported(self, draws: Draws) -> Draws:
        posterior = {
            n: v for n, v in draws.posterior.items() if n in self._learned or n not in self.prior
        }
        if "z" in posterior and posterior["z"].shape[-1] < len(self._fitted_row):
            posterior["z"] = posterior["z"][..., self._fitted_row]
        fitted = self.data.values[np.unique(self.analysis.sources)]
        likelihood = draws.sample_stats["mixture_lp"] + self.scaling.log_jacobian(fitted).sum()
        return Draws(
            _in_users_units(posterior, self.scaling, self.analysis.held),
            draws.sample_stats | {"mixture_lp": likelihood},
        )

    def _coordinates(self) -> dict[str, pd.Index]:
        variables = self.data.column_names
        return {"row": self.data.row_names, "feature": variables, "other_feature": variables}

    @property
    def acceptance(self) -> dict[str, float]:
        """Each move's acceptance rate after warm-up, averaged over the chains."""
        last = self._datasets["sample_stats"].isel(draw=-1)
        return {move: float(last[move].mean()) for move in MOVES}

    @property
    def _row_names(self) -> pd.Index:
        return self.data.row_names

    def point_estimate(self, loss: Loss = "vi") -> NDArray[np.intp]:
        # A row with no data is as likely to be anywhere, so the loss would leave it on its own.
        informative = ~np.isnan(self.data.values[:, self.scaling.kept]).all(axis=1)
        draws = self._partition_draws()
        found = point_estimate(draws if informative.all() else draws[:, informative], loss)
        labels = np.full(len(informative), np.bincount(found).argmax())
        labels[informative] = found
        return by_first_appearance(labels)

    def _flat(self, name: str) -> np.ndarray:
        values = self._stored(name).to_numpy()
        return values.reshape(-1, *values.shape[2:])

    @cached_property
    def _overlaps(self) -> np.ndarray:
        # A doubled run keeps the slots of the draws that it thinned out.
        slots = self.posterior.sizes.get("component", int(self.posterior["num_components"].max()))
        return overlaps(self._partition_draws(), self.labels, slots)

    def cluster_draws(self) -> xr.Dataset:
        """Draws of the weight, mean and covariance of each cluster in `labels`.

        In each draw a cluster takes the component that holds the most of its rows.
        """
        shape = self.settings.num_chains, self.settings.num_draws, -1
        slots = match_components(self._overlaps).reshape(shape)
        chosen = xr.DataArray(slots, dims=["chain", "draw", "cluster"])
        names = [name for name in ("weights", "means", "covariances") if name in self.posterior]
        if not names:
            raise ValueError(
                "The fit stored no weights, means or covariances. Add them to `store`."
            )
        matched = self.posterior[names].isel(component=chosen).drop_vars("component")
        return matched.assign_coords(cluster=np.arange(slots.shape[-1]))

    def clusters(self, level: float = 0.95) -> xr.Dataset:
        """Each cluster's weight, mean and covariance: a `statistic` of median, lower or upper."""
        shares = [0.5, *interval_ends(level).values()]
        quantiles = self.cluster_draws().quantile(shares, ["chain", "draw"])
        return quantiles.rename(quantile="statistic").assign_coords(
            statistic=["median", "lower", "upper"]
        )

    def _log_predictive(self, new_rows: Any, shares: np.ndarray) -> np.ndarray:
        """Rows by clusters, when each component belongs to the clusters in these shares."""
        names = self.data.column_names
        if isinstance(new_rows, pd.Series) and len(names) > 1:
            new_rows = new_rows.to_frame().T.infer_objects()
        matched = match_columns(as_columns(new_rows), names)
        values, scaling = np.asarray(check_rows(matched).values), self.scaling
        chosen = spaced(np.arange(len(shares)), _PREDICTION_DRAWS)
        logs = log_predictive_by_cluster(
            scaling.standardize(values),
            self._flat("weights")[chosen],
            scaling.standardize(self._flat("means")[chosen]),
            scaling.standardize_covariances(self._flat("covariances")[chosen]),
            shares[chosen],
        )
        return logs + scaling.log_jacobian(values)[:, None]

    def log_density(self, new_rows: Any) -> NDArray[np.float64]:
        """The log posterior predictive density of each row's observed cells."""
        return self._log_predictive(new_rows, np.ones((*self._flat("weights").shape, 1)))[:, 0]

    def predict_proba(self, new_rows: Any) -> NDArray[np.float64]:
        """Each new row's probability of each cluster in `labels`, given that it joins one."""
        shares = self._overlaps / np.maximum(self._overlaps.sum(axis=2, keepdims=True), 1)
        return softmax(self._log_predictive(new_rows, shares), axis=1)

    def predict(self, new_rows: Any) -> NDArray[np.intp]:
        """Each new row's most probable cluster in `labels`."""
        return self.predict_proba(new_rows).argmax(axis=1)

    def _facts(self) -> dict[str, Any]:
        names, scaling = self.data.column_names, self.scaling
        steps = zip(names[scaling.kept], scaling.steps * scaling.scale[scaling.kept], strict=True)
        return {
            "model": "repulsive Gaussian mixture",
            "covariance": self.covariance,
            "rows": len(self.data.row_names),
            "variables": [str(name) for name in names[scaling.kept]],
            "constant_columns": [str(name) for name in names[~scaling.kept]],
            "rounding_spread_over": {
                str(name): float(f"{step:.4g}") for name, step in steps if step
            },
            "copies_counted_once": len(self._fitted_row) - 1 - int(self._fitted_row.max()),
            "missing_cells": int(np.isnan(self.data.values).sum()),
            "prior": {name: describe(value) for name, value in self.prior.items()},
            "held": self._held,
            **self._partition_facts(),
            "acceptance": {move: float(f"{rate:.2g}") for move, rate in self.acceptance.items()},
        }

    def _quantities(self) -> dict[str, np.ndarray]:
        scalars = {
            name: self.posterior[name].to_numpy() for name in ("num_components", *self._learned)
        }
        likelihood = self._datasets["sample_stats"]["mixture_lp"].to_numpy()
        return self._partition_quantities() | scalars | {"log_likelihood": likelihood}
