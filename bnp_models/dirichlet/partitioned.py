"""A Dask array or DataFrame as checked partitions, to map and reduce over.

Dask is imported only once a collection has been given. Each pass reads and checks a partition
afresh, so a worker holds one at a time, and the tasks of a lost worker can run again elsewhere.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bnp_models.dirichlet.data import Compositions
from bnp_models.messages import check_one_a_row
from bnp_models.tables.conversion import as_variables
from bnp_models.tables.table import name_at

T = TypeVar("T")
Check = Callable[..., Compositions]
_FAN_IN = 8


def is_dask(data: Any) -> bool:
    return type(data).__module__.partition(".")[0] == "dask"


class Note(NamedTuple):
    """What the first pass finds of a partition. `usual_sum` is the median of its rows' sums."""

    length: int
    faulty: bool = False
    usual_sum: float = np.nan


def _task(function: Callable[..., Any], *inputs: Any) -> Any:
    from dask import delayed

    # A partial is opaque to Dask, which would otherwise search and rebuild what it holds.
    return delayed(partial(function), pure=False)(*inputs)


def _compute(*tasks: Any) -> tuple[Any, ...]:
    from dask import compute

    return compute(*tasks)


def _blocks(collection: Any) -> list[Any]:
    return (
        list(np.ravel(collection.to_delayed()))
        if _is_array(collection)
        else collection.to_delayed()
    )


def _is_array(collection: Any) -> bool:
    return hasattr(type(collection), "chunks")


def _merged(merge: Callable[[list[T]], T], *results: T | None) -> T | None:
    found = [result for result in results if result is not None]
    return merge(found) if found else None


def _tree(tasks: list[Any], merge: Callable[[list[T]], T]) -> Any:
    """Its shape is fixed, so the rounding does not depend on which task ends first."""
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [_task(partial(_merged, merge), *tasks[i : i + _FAN_IN]) for i in starts]
    return tasks[0]


def _applied(
    check: Check, function: Callable[[Compositions], T], rows: Any, sides: Any
) -> T | None:
    # The first pass has looked for columns of ids and totals.
    rows = as_variables(rows) if isinstance(rows, pd.DataFrame) else rows
    return function(check(rows, **sides)) if len(rows) else None


def _surveyed(
    check: Check, function: Callable[[Compositions], T], rows: Any, sides: Any
) -> tuple[list[Note], T | None]:
    if not len(rows):
        return [Note(0)], None
    try:
        data = check(rows, **sides)
    except ValueError:
        # Its rows cannot be named until the earlier partitions have been counted.
        return [Note(len(rows), faulty=True)], None
    with np.errstate(over="ignore"):
        return [Note(len(rows), False, np.exp(np.median(data.log_sums)))], function(data)


def _merge_surveys(merge: Callable[[list[T]], T], surveys: list[Any]) -> tuple[list[Note], Any]:
    notes, results = zip(*surveys, strict=True)
    return [note for some in notes for note in some], _merged(merge, *results)


def _named(rows: Any, sides: dict[str, Any], start: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Rows keep an index that tells them apart, and otherwise take their place in the table."""
    frame = rows if isinstance(rows, pd.DataFrame) else as_variables(pd.DataFrame(rows))
    if frame.index.is_unique and not frame.index.equals(pd.RangeIndex(len(frame))):
        return frame, sides
    places = pd.RangeIndex(start, start + len(frame))
    aligned = {
        option: side.set_axis(places)
        for option, side in sides.items()
        if isinstance(side, pd.Series) and side.index.equals(frame.index)
    }
    return frame.set_axis(places), sides | aligned


def _fault(check: Check, start: int, num_rows: int, rows: Any, sides: Any) -> str:
    frame, sides = _named(rows, sides, start)
    try:
        check(frame, **sides)
    except ValueError as error:
        return re.sub(
            rf"\(number (\d+) of {len(frame)}\)",
            lambda found: f"(number {start + int(found[1])} of {num_rows})",
            str(error),
        )
    return "The rows changed between two readings."


def _first_row(start: int, rows: Any, sides: Any) -> str:
    return name_at("row", _named(rows, sides, start)[0].index, 0)


class Partitions:
    """`check` takes a partition's rows and its share of the `sides`, such as the weights."""

    def __init__(self, data: Any, check: Check, **sides: Any) -> None:
        if getattr(data, "ndim", None) != 2:
            raise ValueError("A Dask table must be a DataFrame, or an array of rows by parts.")
        self._data = data.rechunk({1: -1}) if _is_array(data) else data
        self._rows, self.check = _blocks(self._data), check
        shares = {option: self._split(option, side) for option, side in sides.items()}
        self._sides = [{o: share[i] for o, share in shares.items()} for i in range(len(self._rows))]

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        if _is_array(self._data) and not np.isnan(self._data.shape[0]):
            return self._data.chunks[0]
        return _compute(*(_task(len, rows) for rows in self._rows))

    def _split(self, option: str, side: Any) -> Sequence[Any]:
        if isinstance(side, str) and _is_array(self._data):
            raise ValueError(f"{option}={side!r} names a column, so the table must be a DataFrame.")
        if side is None or isinstance(side, str | bool):
            return [side] * len(self._rows)
        if isinstance(side, pd.Series) and not _is_array(self._data):
            raise ValueError(
                f"`{option}` cannot be matched by its index to a Dask DataFrame. Make it a column, "
                f"or pass `{option}.to_numpy()` to match by position."
            )
        if not is_dask(side):
            side = np.asarray(pd.Series(side) if isinstance(side, list | tuple) else side)
        elif not _is_array(side) or np.isnan(side.shape[0]):
            if side.ndim != 1 or side.npartitions != len(self._rows):
                raise ValueError(f"`{option}` must be one column, partitioned as the table is.")
            return _blocks(side)
        check_one_a_row(option, "value", side.shape, sum(self.lengths))
        if is_dask(side):
            return _blocks(side.rechunk((self.lengths,)))
        return np.split(side, np.cumsum(self.lengths)[:-1])

    def _on(self, index: int, function: Callable[[Any, Any], Any]) -> Any:
        return _task(function, self._rows[index], self._sides[index])

    def _tasks(self, function: Callable[[Compositions], Any]) -> list[Any]:
        applied = partial(_applied, self.check, function)
        return [self._on(index, applied) for index in range(len(self._rows))]

    def survey(
        self, function: Callable[[Compositions], T], merge: Callable[[list[T]], T]
    ) -> tuple[list[Note], T]:
        """The first pass: `reduce`, with an error that places the first fault in the table."""
        surveyed = partial(_surveyed, self.check, function)
        tasks = [self._on(index, surveyed) for index in range(len(self._rows))]
        ((notes, result),) = _compute(_tree(tasks, partial(_merge_surveys, merge)))
        self.lengths = lengths = tuple(note.length for note in notes)
        if not any(lengths):
            raise ValueError("The table is empty: it has no rows.")
        for index in np.flatnonzero([note.faulty for note in notes])[:1]:
            start = sum(lengths[:index])
            (words,) = _compute(self._on(index, partial(_fault, self.check, start, sum(lengths))))
            raise ValueError(
                f"{words} (In partition {index}, which starts at position {start} of the table. "
                "Faults in later partitions are not counted.)"
            )
        return notes, result

    def first_row(self, index: int) -> str:
        """As a message names it."""
        return _compute(self._on(index, partial(_first_row, sum(self.lengths[:index]))))[0]

    def reduce(self, function: Callable[[Compositions], T], merge: Callable[[list[T]], T]) -> T:
        """`merge` gets results in the order of their rows, and must be associative."""
        return _compute(_tree(self._tasks(function), merge))[0]

    def gather(self, functions: dict[int, Callable[[Compositions], T]]) -> dict[int, T]:
        """Apply each function to the partition with its number."""
        tasks = [self._on(i, partial(_applied, self.check, f)) for i, f in functions.items()]
        return dict(zip(functions, _compute(*tasks), strict=True))

    def to_array(self, function: Callable[[Compositions], np.ndarray], empty: np.ndarray) -> Any:
        """A lazy array, partitioned as the table is. `empty` is the result for no rows."""
        import dask.array as da
        from dask.highlevelgraph import HighLevelGraph

        # Concatenation would drop the empty blocks, and a DataFrame could not take the result.
        tasks = self._tasks(function)
        name, rest = f"rows-{tasks[0].key}", (0,) * (empty.ndim - 1)
        layer: dict[Any, Any] = {
            (name, index, *rest): task.key if length else empty
            for index, (task, length) in enumerate(zip(tasks, self.lengths, strict=True))
        }
        graph = HighLevelGraph.from_collections(name, layer, tasks)
        return da.Array(graph, name, (self.lengths, *zip(empty.shape[1:])), meta=empty)
