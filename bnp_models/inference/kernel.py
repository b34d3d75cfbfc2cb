"""The part of an `MCMCKernel` that samplers with a varying number of clusters share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import jax
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from bnp_models.pytrees import warn_if


class ChainKernel(Protocol):
    """What the chain runner needs of a sampler. `CapacityKernel` describes each part."""

    @property
    def default_fields(self) -> tuple[str, ...]: ...

    def capacity(self, problem: Any) -> int: ...

    def start(self, key: Array, problem: Any, num_warmup: int, given: dict[str, Any]) -> Any: ...

    def step(self, state: Any, problem: Any, capacity: int) -> Any: ...

    def resize(self, state: Any, capacity: int) -> Any: ...


class CapacityKernel(MCMCKernel):
    """A kernel whose arrays have room for a fixed number of clusters, its capacity.

    A subclass turns the model's arguments into a `problem`, a pytree, and gives a start and a
    transition for one chain. Its state is a named tuple with the fields `i`, `num_warmup`,
    `values`, `overflow`, `warned` and `rng_key`.

    A step that needs no more room must give the same result at any larger capacity. The chain
    runner relies on that when it replays a stretch that overflowed.
    """

    sample_field = "values"
    overflow_advice: str

    def __init__(self, model: Callable[..., Any]) -> None:
        self.model = model

    @abstractmethod
    def problem(self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]) -> Any:
        """The checked data and prior."""

    @abstractmethod
    def capacity(self, problem: Any) -> int:
        """The capacity to run at."""

    @abstractmethod
    def start(self, key: Array, problem: Any, num_warmup: int, given: dict[str, Any]) -> Any:
        """One chain's first state, with the `given` values."""

    @staticmethod
    @abstractmethod
    def step(state: Any, problem: Any, capacity: int) -> Any:
        """One chain's next state."""

    @staticmethod
    def resize(state: Any, capacity: int) -> Any:
        """The state at a larger capacity, if its arrays depend on that."""
        return state

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> Any:
        problem = self.problem(model_args, model_kwargs or {})

        def start(key: Array, given: dict[str, Any]) -> Any:
            return self.start(key, problem, num_warmup, given)

        with jax.default_matmul_precision("highest"):
            return (start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})

    def sample(self, state: Any, model_args: Any, model_kwargs: Any) -> Any:
        problem = self.problem(model_args, model_kwargs or {})

        def step(state: Any) -> Any:
            return self.step(state, problem, self.capacity(problem))

        # By default a GPU rounds the factors of a float32 product to ten bits.
        with jax.default_matmul_precision("highest"):
            state = (step if state.i.ndim == 0 else jax.vmap(step))(state)
        warn_now = state.overflow & ~state.warned & (state.i > state.num_warmup)
        warn_if(
            warn_now,
            "The chain needed more clusters than it has room for, so its draws are from a "
            f"truncated posterior; the extra field `overflow` marks where. {self.overflow_advice}",
        )
        return state._replace(warned=state.warned | warn_now)
