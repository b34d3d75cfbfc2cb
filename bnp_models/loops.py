"""Sequential loops over arrays in JAX, at the speed of compiled code on a CPU."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike

T = TypeVar("T")

# Terms that `chunked_sum` takes at once. Arrays read with `window` need this much padding.
CHUNK = 16


def on_cpu() -> bool:
    """Whether code that is traced now will run on a CPU."""
    device = jax.config.values["jax_default_device"] or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def as_one_routine(function: Callable[..., T]) -> Callable[..., T]:
    """Have XLA compile a function's loops to native loops on a CPU. This changes speed alone.

    Otherwise JAX 0.10 dispatches each operation of a loop body separately, which costs several
    times the work in it. Later versions compile such loops natively of their own accord.

    The function takes every array as a positional argument. It must not sort, scatter, call
    LAPACK or reduce a long vector: use `write` for `.at[]`, and `sum_of` for `.sum()`.
    """
    if not on_cpu():
        return function

    def hinted(*args: Any) -> T:
        # XLA aborts on a routine with an unused argument. So every argument is handed back, and
        # barriers keep constants from being folded in and the returned ones from being dropped.
        args = lax.optimization_barrier(args)
        both = jax.jit(lambda *args: (function(*args), lax.optimization_barrier(args)))(*args)
        both = set_xla_metadata(both, xla_cpu_small_call="true", inlineable="false")
        return lax.optimization_barrier(both)[0]

    # A batched `write` is a scatter, so batch by looping, which is also faster on a CPU.
    return sequential_vmap(hinted if jax.__version_info__ < (0, 11) else function)


def as_index(value: ArrayLike) -> Array:
    return jnp.asarray(value, dtype=jnp.int32)


def _corner(array: Array, index: tuple[ArrayLike, ...]) -> list[Array]:
    return [as_index(i) for i in index + (0,) * (array.ndim - len(index))]


def read(array: Array, *index: ArrayLike) -> Array:
    """`array[index]`, for non-negative scalar indices."""
    rest = array.shape[len(index) :]
    sizes = (1,) * len(index) + rest
    block = lax.dynamic_slice(array, _corner(array, index), sizes, allow_negative_indices=False)
    return block.reshape(rest)


def write(array: Array, value: ArrayLike, *index: ArrayLike) -> Array:
    """The array with a block replaced. The block starts at `index` and fills the last axes."""
    block = jnp.asarray(value, array.dtype)
    block = block.reshape((1,) * (array.ndim - block.ndim) + block.shape)
    return lax.dynamic_update_slice(
        array, block, _corner(array, index), allow_negative_indices=False
    )


def add(array: Array, value: ArrayLike, *index: ArrayLike) -> Array:
    return write(array, read(array, *index) + value, *index)


def window(array: Array, start: ArrayLike, size: int = CHUNK) -> Array:
    """`array[start : start + size]`."""
    return lax.dynamic_slice_in_dim(array, as_index(start), size, allow_negative_indices=False)


def loop(start: ArrayLike, stop: ArrayLike, body: Callable[[Array, T], T], carry: T) -> T:
    """`lax.fori_loop` with an int32 counter in either precision."""
    first, end = as_index(start), as_index(stop)
    return lax.while_loop(lambda c: c[0] < end, lambda c: (c[0] + 1, body(*c)), (first, carry))[1]


def when(condition: ArrayLike, body: Callable[[T], T], carry: T) -> T:
    """Apply `body` if the condition holds, without the copies of the carry that `lax.cond` makes.

    XLA may do the part of the work that does not depend on the carry in any case.
    """
    return loop(0, condition, lambda _, value: body(value), carry)


def sum_of(vector: Array) -> Array:
    """`vector.sum()`, for a vector of any length inside `as_one_routine`."""
    return loop(0, len(vector), lambda i, sum: sum + read(vector, i), jnp.zeros((), vector.dtype))


def chunked_sum(start: ArrayLike, stop: ArrayLike, terms: Callable[[Array], T]) -> T:
    """Sums over a range of positions, at a cost that follows the range's length.

    `terms(first)` gives one or more vectors, with the terms of CHUNK positions from `first` on.
    """
    begin, end = as_index(start), as_index(stop)

    def add_chunk(chunk: Array, totals: T) -> T:
        first = begin + chunk * CHUNK
        inside = jnp.arange(CHUNK, dtype=jnp.int32) < end - first
        return jax.tree.map(lambda x, y: x + jnp.where(inside, y, 0.0), totals, terms(first))

    num_chunks = lax.div(end - begin + (CHUNK - 1), as_index(CHUNK))
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(terms, begin))
    return jax.tree.map(jnp.sum, loop(0, num_chunks, add_chunk, zeros))
