"""Run chains in step, so that all can stop, be saved and go on from the same iteration."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bnp_models.inference.arviz_adapter import import_statistics
from bnp_models.inference.chunks import Draws, Job, advance, computing, on_host
from bnp_models.inference.execution import Batch, Execution, num_cores
from bnp_models.inference.kernel import ChainKernel
from bnp_models.inference.settings import Settings
from bnp_models.memory import check_memory

# A chunk has room for at most this many draws, and this many numbers in all.
_MAX_CHUNK_DRAWS = 256
_MAX_CHUNK_NUMBERS = 2**19
_CHUNK_MICROSECONDS = 200_000
MAX_STORED_BYTES = 8 * 10**9


class Sampler(NamedTuple):
    """A kernel and what it is to sample.

    Attributes:
        problem: The kernel's problem, in float64.
        microseconds: An iteration's rough cost. It is not a measured time, so that a seed gives
            the same run anywhere.
        given: Values for every chain to start from.
        omit: Variables not to store.
        suits_accelerator: Whether an iteration has enough parallel work to gain from one.
    """

    kernel: ChainKernel
    problem: Any
    microseconds: float
    given: dict[str, Any] | None = None
    omit: tuple[str, ...] = ()
    suits_accelerator: bool = False

    @property
    def chunk_size(self) -> int:
        """Iterations between looks at the progress bar and at Ctrl-C."""
        return int(np.clip(_CHUNK_MICROSECONDS // self.microseconds, 1, _MAX_CHUNK_DRAWS))


class Position(NamedTuple):
    """Where a run stands: each chain's capacity, and its state as arrays by name."""

    iterations: int
    capacities: list[int]
    states: list[dict[str, np.ndarray]]


def _schedule(
    settings: Settings, done: int, chunk_size: int, room: int
) -> Iterator[tuple[int, int]]:
    """Each chunk's number of draws and steps a draw. Warm-up goes by as single long draws."""
    for first in range(done, settings.num_discarded, chunk_size):
        yield 1, min(chunk_size, settings.num_discarded - first)
    size = max(1, min(room, chunk_size // settings.thinning))
    for first in range(settings.draws_after(done), settings.num_draws, size):
        yield min(size, settings.num_draws - first), settings.thinning


def _allocate(one_draw: Draws, settings: Settings, num_new: int) -> Draws:
    each = sum(leaf.nbytes for leaf in jax.tree.leaves(one_draw))
    if (needed := settings.num_chains * settings.num_draws * each) > MAX_STORED_BYTES:
        raise ValueError(
            f"The draws would take {needed / 1e9:.1f} GB, past the limit of "
            f"{MAX_STORED_BYTES / 1e9:g} GB. Raise `thinning`, or lower `num_samples`."
        )
    # Reporting and summarising the draws copies them.
    check_memory("The draws", 2 * needed, "Raise `thinning`, or lower `num_samples`.")
    shape = settings.num_chains, num_new
    return jax.tree.map(lambda leaf: np.zeros(shape + leaf.shape, leaf.dtype), one_draw)


def _store(stored: Draws, chunk: Draws, chains: list[int], first: int) -> None:
    """Write a chunk's draws. Arrays that follow the capacity are padded with zeros as it grows."""
    for arrays, new_arrays in zip(stored, chunk, strict=True):
        for name, new in new_arrays.items():
            growth = np.maximum(np.subtract(new.shape[2:], arrays[name].shape[2:]), 0)
            if growth.any():
                arrays[name] = np.pad(arrays[name], [(0, 0), (0, 0), *((0, g) for g in growth)])
            place: Any = (chains, slice(first, first + new.shape[1]), *map(slice, new.shape[2:]))
            arrays[name][place] = new


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _as_arrays(state: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def _restored(start: Callable[[], Any], arrays: dict[str, np.ndarray]) -> Any:
    """A start can be dear, so it is made only for fields that an earlier release did not have."""
    shapes = jax.eval_shape(start)
    if any(_name(path) not in arrays for path, _ in jax.tree.leaves_with_path(shapes)):
        arrays = _as_arrays(start()) | arrays
    return jax.tree.map_with_path(lambda path, x: jnp.asarray(arrays[_name(path)], x.dtype), shapes)


class _Standing(NamedTuple):
    """Of one batch of chains."""

    state: Any
    capacity: int


class Run:
    """Chains on their way from the start, or from a saved position, to the end of `settings`."""

    def __init__(
        self, sampler: Sampler, settings: Settings, execution: Execution, since: Position | None
    ) -> None:
        self.sampler, self.settings, self._executor = sampler, settings, execution.executor
        self._batches = execution.batches(settings.num_chains, sampler.suits_accelerator)
        self._problems: dict[Any, Any] = {}
        problem, standings = on_host(sampler.problem), []
        for batch in self._batches:
            with computing(settings.float32, batch.device):
                if batch.device not in self._problems:
                    self._problems[batch.device] = jax.tree.map(jnp.asarray, problem)
                standings.append(self._begin(batch, since))
        # One attribute, so that Ctrl-C cannot fall between the count and the states.
        self._reached = since.iterations if since else 0, standings
        self._first_draw = settings.draws_after(self.iterations)

        state, _ = next(self._by_chain())
        statistics = tuple(name for name in sampler.kernel.default_fields if name != "values")
        omit = tuple(name for name in sampler.omit if name in state.values)
        kept = {name: value for name, value in state.values.items() if name not in omit}
        one_draw = Draws(kept, {name: getattr(state, name) for name in statistics})
        self._stored = _allocate(one_draw, settings, settings.num_draws - self._first_draw)
        numbers = sum(leaf.size for leaf in jax.tree.leaves(one_draw))
        room = max(1, min(_MAX_CHUNK_DRAWS, _MAX_CHUNK_NUMBERS // numbers))
        self._job = Job(sampler.kernel, statistics, omit, room, settings.float32, False, None)

    def _begin(self, batch: Batch, since: Position | None) -> _Standing:
        kernel, problem, settings = self.sampler.kernel, self._problems[batch.device], self.settings
        # Raw keys are plain arrays, which files and other processes take as they are.
        keys = jax.random.split(jax.random.PRNGKey(settings.seed), settings.num_chains)
        capacity, states = kernel.capacity(problem), []
        for chain in batch.chains:
            start = partial(
                kernel.start, keys[chain], problem, settings.num_warmup, self.sampler.given or {}
            )
            if since is None:
                states.append(start())
            else:
                capacity = max(since.capacities[chain] for chain in batch.chains)
                states.append(kernel.resize(_restored(start, since.states[chain]), capacity))
        if not batch.vectorized:
            return _Standing(states[0], capacity)
        return _Standing(jax.tree.map(lambda *leaves: jnp.stack(leaves), *states), capacity)

    def _by_chain(self) -> Iterator[_Standing]:
        for batch, (state, capacity) in zip(self._batches, self._reached[1], strict=True):
            host = on_host(state)
            for index in range(len(batch.chains)):
                one = jax.tree.map(itemgetter(index), host) if batch.vectorized else host
                yield _Standing(one, capacity)

    @property
    def iterations(self) -> int:
        return self._reached[0]

    @property
    def position(self) -> Position:
        states, capacities = zip(*self._by_chain(), strict=True)
        return Position(self.iterations, list(capacities), [*map(_as_arrays, states)])

    @property
    def draws(self) -> Draws | None:
        """Those that this run has added, if any."""
        count = self.settings.draws_after(self.iterations) - self._first_draw
        return jax.tree.map(lambda array: array[:, :count], self._stored) if count else None

    def _assignments(self) -> list[tuple[Job, Any]]:
        """Each batch's job, and its problem in the form that the executor takes."""
        jobs = [self._job._replace(vectorized=batch.vectorized) for batch in self._batches]
        if self._executor is None:
            pairs = zip(jobs, self._batches, strict=True)
            return [(j._replace(device=b.device), self._problems[b.device]) for j, b in pairs]
        problem = on_host(self._problems[self._batches[0].device])
        if hasattr(self._executor, "scatter"):
            # Dask then sends the data once, and unlike scattered data it outlives a worker.
            problem = self._executor.submit(on_host, problem)
        return [(job, problem) for job in jobs]

    def chunks(self) -> Generator[int, None, None]:
        """Run to the end, and yield the number of iterations in each chunk once it is stored."""
        settings, assignments = self.settings, self._assignments()
        schedule = _schedule(settings, self.iterations, self.sampler.chunk_size, self._job.room)
        threads = ThreadPoolExecutor(max(num_cores(), len(self._problems)))
        submit = (self._executor or threads).submit
        sendable = (lambda state: state) if self._executor is None else on_host
        try:
            for count, stride in schedule:
                done, standings = self._reached
                running = [
                    submit(advance, *assignment, sendable(state), capacity, count, stride)
                    for assignment, (state, capacity) in zip(assignments, standings, strict=True)
                ]
                import_statistics()  # for the summary, while the kernel compiles on another core
                ends = [chunk.result() for chunk in running]
                if done >= settings.num_discarded:
                    first = settings.draws_after(done) - self._first_draw
                    for batch, (_, _, draws) in zip(self._batches, ends, strict=True):
                        _store(self._stored, draws, batch.chains, first)
                self._reached = done + count * stride, [_Standing(*end[:2]) for end in ends]
                yield count * stride
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
