"""Fit the repulsive mixture in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnp_models.dpp.analysis import OPTIONAL_VARIABLES, Analysis
from bnp_models.dpp.data import check_held, check_rows
from bnp_models.dpp.prior import Prior
from bnp_models.dpp.result import MixtureFit
from bnp_models.dpp.scaling import Scaling, has_unreachable_group, scaling_for
from bnp_models.dpp.ties import originals
from bnp_models.inference.execution import Execution, FilePath
from bnp_models.inference.lengthening import doubled_runs
from bnp_models.inference.sampling import sample
from bnp_models.inference.settings import Settings
from bnp_models.messages import check_choice, note
from bnp_models.tables.table import Table, name_at


def _default_draws(num_columns: int) -> int:
    """Wide tables keep fewer, since each holds a stack of covariance matrices."""
    return 1000 if num_columns <= 32 else 500 if num_columns <= 48 else 250


def _note_doubts(table: Table, scaling: Scaling) -> None:
    columns = scaling.standardize(table.values).T
    for position, column in zip(np.flatnonzero(scaling.kept).tolist(), columns, strict=True):
        place, column = name_at("column", table.column_names, position), column[~np.isnan(column)]
        is_two_valued = np.all((column == column.min()) | (column == column.max()))
        if is_two_valued and len(columns) > 1 and len(column) > 10:
            note(
                f"The {place} has only two values, so it will tend to decide the clusters. "
                "If it is a category and not a measurement, leave it out."
            )
        elif has_unreachable_group(column):
            note(
                f"The {place} has several values too far from the rest for the prior to reach, so "
                "their cluster's mean will be wrong. If they stand for missing, make them NaN."
            )


def fit(
    X: Any,
    *,
    covariance: str | None = None,
    prior: Prior | None = None,
    standardize: bool = True,
    untie: bool | None = None,
    axes: Any = None,
    fixed: dict[str, Any] | None = None,
    store: str | Sequence[str] = OPTIONAL_VARIABLES,
    initial_components: int | None = None,
    num_warmup: int = 1000,
    num_samples: int | None = None,
    num_chains: int = 4,
    thinning: int | None = None,
    seed: int = 0,
    progress_bar: bool = True,
    checkpoint: FilePath | None = None,
    float32: bool = False,
    device: Any = None,
    chain_method: str | None = None,
    executor: Any = None,
) -> MixtureFit:
    """Cluster rows by a Gaussian mixture whose means repel one another.

    Args:
        X: Rows by variables, as an array or a DataFrame, or a vector. NaN is missing.
        covariance: "pooled", "full" or "shared_axes". By default "pooled" or, with fewer than four
            rows a column, "shared_axes" along the columns themselves.
        prior: The hyperparameters, each fixed or learned, in standardised units.
        standardize: Whether to centre and scale the columns, and set constant ones aside.
        untie: Whether to spread coarsely rounded values over their intervals, and to count copied
            rows once. By default as `standardize`.
        axes: For "shared_axes", an orthogonal matrix with the axes as columns, in standardised
            units. By default the data's principal axes.
        fixed: Values to hold, in the user's units, for any of "num_components", "z", "means",
            "weights" and "covariances". Holding any of them holds the number of components.
        store: Which of "z", "weights", "means" and "covariances" to keep, beside the scalars.
        initial_components: The number of components to start from. By default 6 to 14 at random,
            or more where the rows show more; from 50,000 rows, those that a short chain finds.
        num_warmup: Iterations to discard in each chain.
        num_samples: Iterations after warm-up in each chain. By default 4,000, falling to 1,000
            for large tables. If `thinning` is left out too, both double until the run converges,
            up to four times.
        num_chains: Chains, from dispersed starts. They share the machine's cores.
        thinning: Keep every `thinning`-th iteration. By default 1 if `num_samples` is given, and
            otherwise enough to keep at most 1,000 draws a chain.
        seed: The same seed gives the same draws.
        progress_bar: Whether to show progress on standard error.
        checkpoint: A file to save the run to as it goes. If it exists, the run resumes from it.
        float32, device, chain_method, executor: The precision, and where the chains run. See
            docs/fitting.md.
    """
    table = check_rows(X)
    values = np.asarray(table.values)
    for column in np.flatnonzero(np.isnan(values).all(axis=0))[:1]:
        raise ValueError(
            f"Every value in {name_at('column', table.column_names, column)} is missing."
        )
    store = [store] if isinstance(store, str) else store
    for name in store:
        check_choice(
            "variable to store", name, (*OPTIONAL_VARIABLES, "num_components", "num_clusters")
        )
    if initial_components is not None and not 1 <= initial_components <= 1000:
        raise ValueError(f"`initial_components` must be from 1 to 1,000, got {initial_components}.")
    held, untie = check_held(fixed, values.shape), standardize if untie is None else untie
    sources = originals(values) if untie and "z" not in held else np.arange(len(values))
    values = values[np.unique(sources)]
    scaling = scaling_for(values, standardize=standardize, untie=untie)
    if not scaling.kept.any():
        cause = "There is only one row" if len(sources) == 1 else "Every row is the same"
        raise ValueError(f"{cause}, so there is nothing to cluster.")
    if standardize:
        _note_doubts(table, scaling)
    analysis = Analysis(
        table,
        sources,
        scaling,
        standardize,
        covariance,
        prior,
        axes,
        held,
        sorted(set(store)),
        initial_components,
    )

    cost = analysis.microseconds_an_iteration
    default_samples = 1000 * int(np.clip(4000 // cost, 1, 4))
    is_default_length = num_samples is None and thinning is None
    if is_default_length:
        thinning = default_samples // _default_draws(values.shape[1])
    settings = Settings(
        num_warmup=num_warmup,
        num_samples=default_samples if num_samples is None else num_samples,
        num_chains=num_chains,
        thinning=1 if thinning is None else thinning,
        seed=seed,
        float32=float32,
    )
    execution = Execution(progress_bar, checkpoint, device, chain_method, executor)
    longer = doubled_runs(settings, cost) if is_default_length else []
    return sample(MixtureFit(analysis), settings, execution, longer)
