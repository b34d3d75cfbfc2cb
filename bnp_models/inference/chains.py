"""Run chains through NumPyro's `MCMC` in chunks: on all cores, compiled once, never capped."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, fields
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel
from tqdm import tqdm

from bnp_models.inference.arviz_adapter import import_arviz
from bnp_models.inference.kernel import ChainKernel
from bnp_models.loops import as_index, loop

# A chunk has room for at most this many draws, and this many numbers in all.
_MAX_CHUNK_DRAWS = 256
_MAX_CHUNK_NUMBERS = 2**19
MAX_STORED_BYTES = 8 * 10**9


def check_whole_number(name: str, value: Any, least: int, most: int = 10**9) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(
            f"`{name}` must be a whole number from {least} to {most:,}, got {value!r}."
        )


@dataclass(frozen=True)
class Settings:
    """The sampling options, with NumPyro's meanings."""

    num_warmup: int
    num_samples: int
    num_chains: int
    thinning: int
    seed: int

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            least = 0 if option.name in ("num_warmup", "seed") else 1
            most = 2**63 - 1 if option.name == "seed" else 10**9
            check_whole_number(option.name, value, least, most)
            object.__setattr__(self, option.name, int(value))
        if self.num_samples < self.thinning:
            raise ValueError(
                f"`thinning` ({self.thinning}) leaves none of `num_samples` ({self.num_samples})."
            )

    @property
    def num_draws(self) -> int:
        return self.num_samples // self.thinning


class Draws(NamedTuple):
    """NumPy arrays with `chain` and `draw` first."""

    posterior: dict[str, np.ndarray]
    sample_stats: dict[str, np.ndarray]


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
    settings: Settings, chunk_size: int, room: int
) -> Iterator[tuple[int | None, int, int]]:
    """Each chunk's first stored draw (None in warm-up), number of draws, and steps a draw."""
    discarded = settings.num_warmup + settings.num_samples % settings.thinning
    for done in range(0, discarded, chunk_size):
        yield None, 1, min(chunk_size, discarded - done)
    size = max(1, min(room, chunk_size // settings.thinning))
    for first in range(0, settings.num_draws, size):
        yield first, min(size, settings.num_draws - first), settings.thinning


def _allocate(one_draw: Draws, settings: Settings) -> Draws:
    shape = settings.num_chains, settings.num_draws
    needed = shape[0] * shape[1] * sum(leaf.nbytes for leaf in jax.tree.leaves(one_draw))
    if needed > MAX_STORED_BYTES:
        raise ValueError(
            f"The draws would take {needed / 1e9:.1f} GB, past the limit of "
            f"{MAX_STORED_BYTES / 1e9:g} GB. Raise `thinning`, or lower `num_samples`."
        )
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


def run_chains(
    kernel: ChainKernel,
    problem: Any,
    settings: Settings,
    *,
    chunk_size: int,
    progress_bar: bool,
    given: dict[str, Any] | None = None,
    omit: tuple[str, ...] = (),
) -> Draws:
    """Sample in float64, whatever the caller's precision.

    A chunk that overflows is replayed from its start with twice the room and the same random
    numbers, so the draws are those of a chain that was never short of room.

    Args:
        problem: The kernel's problem, in float64.
        chunk_size: Iterations between looks at the progress bar and at Ctrl-C.
        given: Values for every chain to start from.
        omit: Variables not to store.
    """
    statistics = tuple(name for name in kernel.default_fields if name != "values")
    with jax.enable_x64(True):
        keys = jax.random.split(jax.random.key(settings.seed), settings.num_chains)
        starts = [kernel.start(key, problem, settings.num_warmup, given or {}) for key in keys]
    omit = tuple(name for name in omit if name in starts[0].values)
    kept = {name: value for name, value in starts[0].values.items() if name not in omit}
    one_draw = Draws(kept, {name: getattr(starts[0], name) for name in statistics})
    stored = _allocate(one_draw, settings)
    numbers = sum(leaf.size for leaf in jax.tree.leaves(one_draw))
    room = max(1, min(_MAX_CHUNK_DRAWS, _MAX_CHUNK_NUMBERS // numbers))
    run_chunk = partial(_run_chunk, step=kernel.step, statistics=statistics, omit=omit, room=room)
    stop, lock = threading.Event(), threading.Lock()

    def run_chain(chain: int) -> None:
        state, capacity = starts[chain], kernel.capacity(problem)
        for first, count, stride in _schedule(settings, chunk_size, room):
            while not stop.is_set():
                with jax.enable_x64(True):  # the setting is per thread
                    end, overflow, draws = run_chunk(
                        state, problem, count, stride, capacity=capacity
                    )
                if not np.asarray(overflow):
                    break
                capacity = 2 * capacity + 1
                with jax.enable_x64(True):
                    state = kernel.resize(state, capacity)
            else:
                return
            state = end
            with lock:
                if first is not None:
                    _store(stored, draws, chain, first, count)
                bar.update(count * stride)

    total = settings.num_chains * (settings.num_warmup + settings.num_samples)
    with (
        tqdm(total=total, desc="Sampling", disable=not progress_bar) as bar,
        ThreadPoolExecutor(min(settings.num_chains, num_cores())) as pool,
    ):
        try:
            running = [pool.submit(run_chain, chain) for chain in range(settings.num_chains)]
            import_arviz()  # the results need it, and a core is idle while the kernel compiles
            for finished in as_completed(running):
                finished.result()
        finally:
            stop.set()
    return stored
