"""Run chains through NumPyro's `MCMC` in chunks: on all cores, compiled once, never capped."""

import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from bnp_models.inference.arviz_adapter import import_arviz
from bnp_models.inference.kernel import ChainKernel
from bnp_models.inference.settings import Settings
from bnp_models.loops import as_index, loop

# A chunk has room for at most this many draws, and this many numbers in all.
_MAX_CHUNK_DRAWS = 256
_MAX_CHUNK_NUMBERS = 2**19
MAX_STORED_BYTES = 8 * 10**9


class Sampler(NamedTuple):
    """A kernel and what it is to sample.

    Attributes:
        problem: The kernel's problem, in float64.
        chunk_size: Iterations between looks at the progress bar and at Ctrl-C.
        given: Values for every chain to start from.
        omit: Variables not to store.
    """

    kernel: ChainKernel
    problem: Any
    chunk_size: int
    given: dict[str, Any] | None = None
    omit: tuple[str, ...] = ()


class Draws(NamedTuple):
    """NumPy arrays with `chain` and `draw` first."""

    posterior: dict[str, np.ndarray]
    sample_stats: dict[str, np.ndarray]


class Position(NamedTuple):
    """Where a run stands: each chain's capacity, and its state as arrays by name."""

    iterations: int
    capacities: list[int]
    states: list[dict[str, np.ndarray]]


class _ChunkState(NamedTuple):
    draw: Array
    chain: Any
    overflow: Array


class _Chunk(MCMCKernel):
    """A kernel that takes `stride` steps a draw, and idles after `num_draws` draws.

    Both are traced, so one compiled chunk serves any warm-up, length and thinning.
    """

    sample_field = "chain.values"

    def __init__(
        self, step: Callable[[Any], Any], chain: Any, num_draws: Array, stride: Array
    ) -> None:
        self.step, self.chain, self.num_draws, self.stride = step, chain, num_draws, stride

    def init(self, *args: Any, **kwargs: Any) -> _ChunkState:
        return _ChunkState(as_index(0), self.chain, jnp.array(False))

    def sample(self, state: _ChunkState, model_args: Any, model_kwargs: Any) -> _ChunkState:
        def advance(_: Array, state: _ChunkState) -> _ChunkState:
            chain = self.step(state.chain)
            return _ChunkState(state.draw, chain, state.overflow | chain.overflow)

        steps = jnp.where(state.draw < self.num_draws, self.stride, 0)
        return loop(0, steps, advance, state._replace(draw=state.draw + 1))


# The highest optimisation level compiles more slowly, and runs no faster.
@partial(
    jax.jit,
    static_argnames=("step", "statistics", "omit", "capacity", "room"),
    compiler_options={"xla_backend_optimization_level": 2},
)
def _run_chunk(
    state: Any,
    problem: Any,
    num_draws: Array,
    stride: Array,
    *,
    step: Callable[[Any, Any, int], Any],
    statistics: tuple[str, ...],
    omit: tuple[str, ...],
    capacity: int,
    room: int,
) -> tuple[Any, Array, Draws]:
    kernel = _Chunk(lambda state: step(state, problem, capacity), state, num_draws, stride)
    mcmc = MCMC(kernel, num_warmup=0, num_samples=room, progress_bar=False)
    mcmc.run(
        state.rng_key,
        extra_fields=[
            *(f"chain.{name}" for name in statistics),
            *(f"~chain.values.{name}" for name in omit),
        ],
    )
    extra = mcmc.get_extra_fields()
    draws = Draws(mcmc.get_samples(), {name: extra[f"chain.{name}"] for name in statistics})
    return mcmc.last_state.chain, mcmc.last_state.overflow, draws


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
    shape = settings.num_chains, num_new
    return jax.tree.map(lambda leaf: np.zeros(shape + leaf.shape, leaf.dtype), one_draw)


def _store(stored: Draws, chunk: Draws, chain: int, first: int, count: int) -> None:
    """Write a chunk's draws. Arrays that follow the capacity are padded with zeros as it grows."""
    for arrays, new_arrays in zip(stored, chunk, strict=True):
        for name, new in new_arrays.items():
            growth = np.maximum(np.subtract(new.shape[1:], arrays[name].shape[2:]), 0)
            if growth.any():
                arrays[name] = np.pad(arrays[name], [(0, 0), (0, 0), *((0, g) for g in growth)])
            place: Any = (chain, slice(first, first + count), *map(slice, new.shape[1:]))
            arrays[name][place] = np.asarray(new)[:count]


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _as_arrays(state: Any) -> dict[str, np.ndarray]:
    def plain(leaf: Array) -> np.ndarray:
        return np.asarray(jax.random.key_data(leaf) if is_prng_key(leaf) else leaf)

    return {_name(path): plain(leaf) for path, leaf in jax.tree.leaves_with_path(state)}


def _with_arrays(state: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A field that an earlier release did not have keeps its starting value."""

    def restore(path: Any, leaf: Array) -> Array:
        if (array := arrays.get(_name(path))) is None:
            return leaf
        if is_prng_key(leaf):
            return jax.random.wrap_key_data(jnp.asarray(array), impl=jax.random.key_impl(leaf))
        return jnp.asarray(array, leaf.dtype)

    return jax.tree.map_with_path(restore, state)


class _Chain(NamedTuple):
    state: Any
    capacity: int


class Run:
    """Chains that advance in step, so that all can stop, be saved and go on from the same place.

    They sample in float64, whatever the caller's precision. A chunk that overflows is replayed from
    its start with twice the room and the same random numbers, so the draws are those of a chain
    that was never short of room.
    """

    def __init__(self, sampler: Sampler, settings: Settings, since: Position | None = None) -> None:
        self.sampler, self.settings = sampler, settings
        kernel, problem, given = sampler.kernel, sampler.problem, sampler.given or {}
        with jax.enable_x64(True):
            keys = jax.random.split(jax.random.key(settings.seed), settings.num_chains)
            states = [kernel.start(key, problem, settings.num_warmup, given) for key in keys]
            if since is not None:
                states = [*map(_with_arrays, states, since.states)]
        capacities = since.capacities if since else [kernel.capacity(problem)] * len(states)
        # One attribute, so that Ctrl-C cannot fall between the count and the states.
        self._reached = since.iterations if since else 0, [*map(_Chain, states, capacities)]
        self._first_draw = settings.draws_after(self.iterations)

        statistics = tuple(name for name in kernel.default_fields if name != "values")
        omit = tuple(name for name in sampler.omit if name in states[0].values)
        kept = {name: value for name, value in states[0].values.items() if name not in omit}
        one_draw = Draws(kept, {name: getattr(states[0], name) for name in statistics})
        self._stored = _allocate(one_draw, settings, settings.num_draws - self._first_draw)
        numbers = sum(leaf.size for leaf in jax.tree.leaves(one_draw))
        self._room = max(1, min(_MAX_CHUNK_DRAWS, _MAX_CHUNK_NUMBERS // numbers))
        self._run_chunk = partial(
            _run_chunk, step=kernel.step, statistics=statistics, omit=omit, room=self._room
        )

    @property
    def iterations(self) -> int:
        return self._reached[0]

    @property
    def position(self) -> Position:
        chains = self._reached[1]
        states = [_as_arrays(chain.state) for chain in chains]
        return Position(self.iterations, [chain.capacity for chain in chains], states)

    @property
    def draws(self) -> Draws | None:
        """Those that this run has added, if any."""
        count = self.settings.draws_after(self.iterations) - self._first_draw
        return jax.tree.map(lambda array: array[:, :count], self._stored) if count else None

    def _advance(self, chain: _Chain, count: int, stride: int) -> tuple[_Chain, Draws]:
        state, capacity = chain
        with jax.enable_x64(True):  # the setting is per thread
            while True:
                end, overflow, draws = self._run_chunk(
                    state, self.sampler.problem, count, stride, capacity=capacity
                )
                if not np.asarray(overflow):
                    return _Chain(end, capacity), draws
                capacity = 2 * capacity + 1
                state = self.sampler.kernel.resize(state, capacity)

    def chunks(self) -> Generator[int, None, None]:
        """Run to the end, and yield the number of iterations in each chunk once it is stored."""
        settings = self.settings
        pool = ThreadPoolExecutor(min(settings.num_chains, num_cores()))
        try:
            for count, stride in _schedule(
                settings, self.iterations, self.sampler.chunk_size, self._room
            ):
                done, chains = self._reached
                running = [pool.submit(self._advance, chain, count, stride) for chain in chains]
                import_arviz()  # the results need it, and a core is idle while the kernel compiles
                ends = [chunk.result() for chunk in running]
                if done >= settings.num_discarded:
                    first = settings.draws_after(done) - self._first_draw
                    for index, (_, draws) in enumerate(ends):
                        _store(self._stored, draws, index, first, count)
                self._reached = done + count * stride, [chain for chain, _ in ends]
                yield count * stride
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
