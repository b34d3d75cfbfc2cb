"""Fit many tables, here or on a cluster."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

R = TypeVar("R")


def fit_many(
    fit: Callable[..., R], tables: Iterable[Any], *, executor: Any = None, **options: Any
) -> list[R]:
    """`fit(table, **options)` for each table, in order.

    Args:
        fit: Such as `traits.fit`.
        tables: The replicates.
        executor: A Dask client, or anything else with `submit`, to run the fits side by side.
        options: For `fit`. With `seed`, the tables take that seed and the ones after it.
    """
    if options.get("checkpoint") is not None:
        raise ValueError("The fits cannot share one `checkpoint`.")
    calls = [
        (table, options | ({"seed": options["seed"] + index} if "seed" in options else {}))
        for index, table in enumerate(tables)
    ]
    if executor is None:
        return [fit(table, **keywords) for table, keywords in calls]
    running = [executor.submit(_call, fit, *call) for call in calls]
    return [each.result() for each in running]


def _call(fit: Callable[..., R], table: Any, options: dict[str, Any]) -> R:
    """Keeps the fit's keywords apart from those of `submit`."""
    return fit(table, **options)
