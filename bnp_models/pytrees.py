"""Working under `jit`: passing plain objects, telling what is traced, and warning."""

import warnings
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


def register_attributes(cls: type[T]) -> type[T]:
    """Make a class a pytree of its attributes. Rebuilding skips `__init__` and its checks."""

    def flatten(instance: T) -> tuple[tuple[Any, ...], tuple[str, ...]]:
        return tuple(vars(instance).values()), tuple(vars(instance))

    def unflatten(names: tuple[str, ...], values: Any) -> T:
        instance = object.__new__(cls)
        vars(instance).update(zip(names, values, strict=True))
        return instance

    jax.tree_util.register_pytree_node(cls, flatten, unflatten)
    return cls


def is_traced(tree: Any) -> bool:
    """Whether any value is hidden by a JAX transformation, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def warn_if(condition: jax.Array, message: str) -> None:
    """Warn if any entry is true, under `jit` and `vmap` too."""

    def warn(flags: Any) -> None:
        if np.any(flags):
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    if is_traced(condition):
        jax.lax.cond(condition.any(), lambda: jax.debug.callback(warn, condition), lambda: None)
    else:
        warn(condition)
