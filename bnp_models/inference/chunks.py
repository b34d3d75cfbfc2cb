"""Advance chains by one chunk through NumPyro's `MCMC`: compiled once, and never capped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from bnp_models.inference.kernel import ChainKernel
from bnp_models.loops import as_index, loop


class Draws(NamedTuple):
    """NumPy arrays with `chain` and `draw` first."""

    posterior: dict[str, np.ndarray]
    sample_stats: dict[str, np.ndarray]


class Job(NamedTuple):
    """What the chunks of one batch of chains have in common.

    Attributes:
        statistics: The state's fields to store beside its values.
        omit: Values not to store.
        room: The most draws in a chunk.
        device: None for the default one, in another process.
    """

    kernel: ChainKernel
    statistics: tuple[str, ...]
    omit: tuple[str, ...]
    room: int
    float32: bool
    vectorized: bool
    device: Any


@contextmanager
def computing(float32: bool, device: Any) -> Iterator[None]:
    """JAX's settings for sampling. They hold for one thread."""
    with (
        jax.enable_x64(not float32),
        jax.default_device(device),
        jax.default_matmul_precision("highest"),
    ):
        yield


def on_host(tree: Any) -> Any:
    """As NumPy arrays, which keep their precision in any thread or process."""
    return jax.tree.map(np.asarray, tree)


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
            return _ChunkState(state.draw, chain, state.overflow | chain.overflow.any())

        steps = jnp.where(state.draw < self.num_draws, self.stride, 0)
        return loop(0, steps, advance, state._replace(draw=state.draw + 1))


# The highest optimisation level and JAX 0.10's newer code generator compile more slowly, and run
# no faster.
COMPILER_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 2}
if jax.__version_info__ <= (0, 10, 2):
    COMPILER_OPTIONS["xla_cpu_use_fusion_emitters"] = False


@partial(
    jax.jit,
    static_argnames=("step", "statistics", "omit", "room", "vectorized", "capacity"),
    compiler_options=COMPILER_OPTIONS,
)
def _run_chunk(
    state: Any,
    problem: Any,
    num_draws: Array,
    stride: Array,
    step: Callable[[Any, Any, int], Any],
    statistics: tuple[str, ...],
    omit: tuple[str, ...],
    room: int,
    vectorized: bool,
    capacity: int,
) -> tuple[Any, Array, Draws]:
    def advance(state: Any) -> Any:
        return step(state, problem, capacity)

    kernel = _Chunk(jax.vmap(advance) if vectorized else advance, state, num_draws, stride)
    mcmc = MCMC(kernel, num_warmup=0, num_samples=room, progress_bar=False)
    mcmc.run(
        jax.random.key(0),  # unused, since each state has its own
        extra_fields=[
            *(f"chain.{name}" for name in statistics),
            *(f"~chain.values.{name}" for name in omit),
        ],
    )
    extra = mcmc.get_extra_fields()
    draws = Draws(mcmc.get_samples(), {name: extra[f"chain.{name}"] for name in statistics})
    return mcmc.last_state.chain, mcmc.last_state.overflow, draws


def advance(
    job: Job, problem: Any, state: Any, capacity: int, count: int, stride: int
) -> tuple[Any, int, Draws]:
    """The state and capacity after `count` draws of `stride` steps each, and those draws.

    A chunk that overflows is replayed from its start with twice the room and the same random
    numbers, so the draws are those of a chain that was never short of room.
    """
    kernel, layout = job.kernel, (job.statistics, job.omit, job.room, job.vectorized)

    def by_chain(array: Array) -> np.ndarray:
        draws = np.asarray(array)[:count]
        return draws.swapaxes(0, 1) if job.vectorized else draws[None]

    with computing(job.float32, job.device):
        while True:
            end, overflow, draws = _run_chunk(
                state, problem, count, stride, kernel.step, *layout, capacity
            )
            if not np.asarray(overflow):
                break
            capacity = 2 * capacity + 1
            resize = partial(kernel.resize, capacity=capacity)
            state = (jax.vmap(resize) if job.vectorized else resize)(state)
    return on_host(end) if job.device is None else end, capacity, jax.tree.map(by_chain, draws)
