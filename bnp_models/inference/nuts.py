"""NumPyro's NUTS, in the form that the chain runner takes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from numpyro.infer import NUTS
from numpyro.infer.hmc import HMCState
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A posterior for NUTS.

    Attributes:
        arguments: A pytree, which both functions take.
        scale: Roughly the posterior's narrowest width, where the tuning starts.
        program: The NumPyro program.
        disperse: Draws a start for the latent sites from a key.
    """

    arguments: Any
    scale: Array
    program: Callable[[Any], Any] = field(metadata={"static": True})
    disperse: Callable[[Array, Any], dict[str, Array]] = field(metadata={"static": True})
    num_warmup: int = field(metadata={"static": True})


class State(NamedTuple):
    values: dict[str, Array]
    lp: Array
    diverging: Array
    n_steps: Array
    overflow: Array
    rng_key: Array
    hmc: HMCState


def _initialized(key: Array, position: dict[str, Array], target: Target) -> tuple[NUTS, HMCState]:
    kernel = NUTS(
        potential_fn=partial(potential_energy, target.program, (target.arguments,), {}),
        inverse_mass_matrix=jnp.full(len(ravel_pytree(position)[0]), target.scale**2),
        target_accept_prob=0.9,
        # The regulariser's floor would swamp the variances of a posterior from many rows.
        regularize_mass_matrix=False,
    )
    return kernel, kernel.init(key, target.num_warmup, position, (), {})


def _state(hmc: HMCState, target: Target) -> State:
    values = constrain_fn(target.program, (target.arguments,), {}, hmc.z, True)
    lp = -hmc.potential_energy
    return State(values, lp, hmc.diverging, hmc.num_steps, jnp.array(False), hmc.rng_key, hmc)


@jax.jit
def _start(key: Array, target: Target) -> State:
    key, start_key = jax.random.split(key)
    values = target.disperse(start_key, target.arguments)
    position = unconstrain_fn(target.program, (target.arguments,), {}, values)
    state = _state(_initialized(key, position, target)[1], target)
    # Weak types would differ from those of later states, and so compile the chunk twice.
    return jax.tree.map(lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype), state)


class ChunkedNUTS:
    """Its arrays have a fixed size, so it never overflows."""

    default_fields = ("values", "lp", "diverging", "n_steps")

    def capacity(self, problem: Target) -> int:
        return 0

    def start(self, key: Array, problem: Target, num_warmup: int, given: dict[str, Any]) -> State:
        return _start(key, problem)

    @staticmethod
    def step(state: State, problem: Target, capacity: int) -> State:
        # `init` also builds the kernel's transition. The state that it returns is compiled away.
        kernel, _ = _initialized(state.rng_key, state.hmc.z, problem)
        return _state(kernel.sample(state.hmc, (), {}), problem)

    @staticmethod
    def resize(state: State, capacity: int) -> State:
        return state
