"""The reversible-jump sampler as a kernel for NumPyro's `MCMC`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.distributions import MaskedDistribution

from bnp_models.dpp import program
from bnp_models.dpp.pilot import needs_pilot, piloted_state
from bnp_models.dpp.precision import check_float32
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.state import MOVES, State, initial_state, with_capacity
from bnp_models.dpp.transition import next_state
from bnp_models.inference.kernel import CapacityKernel
from bnp_models.numerics import is_float32


class ReversibleJump(CapacityKernel):
    """Gibbs updates, births and deaths, and data-driven splits and merges for `dpp.model`.

    Draws follow the caller's precision. Their extra fields are `lp`, the model's log density;
    `mixture_lp`, the log likelihood with the labels summed out; `overflow`; and the acceptance
    rates since warm-up of `birth`, `death`, `split`, `merge` and `mean`. The first two pool
    empty and seeded components.

    The model's `max_components` sets the capacity. A chain that needs more gives a warning and sets
    `overflow`. To choose the start, pass `init_params={"num_components": k}` to `run`.

    Args:
        model: `dpp.model`, perhaps wrapped to bind arguments. With no data it samples the prior.
        max_components: The model's `max_components`, for convenience.
    """

    default_fields = ("values", "lp", "mixture_lp", "overflow", *MOVES)
    overflow_advice = "Raise `max_components`, or use `dpp.fit`, which makes room as needed."
    step = staticmethod(next_state)
    resize = staticmethod(with_capacity)

    def __init__(
        self, model: Callable[..., Any] = program.model, max_components: int | None = None
    ) -> None:
        super().__init__(
            model if max_components is None else partial(model, max_components=max_components)
        )

    def problem(self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]) -> Problem:
        with handlers.trace() as sites, handlers.substitute(substitute_fn=_placeholder):
            self.model(*model_args, **model_kwargs)
        specification = sites.get("X", {}).get("infer", {}).get(program.SPECIFICATION)
        if specification is None:
            raise ValueError("ReversibleJump needs a model that calls `dpp.model`.")
        problem = specification()
        if is_float32():
            check_float32(problem)
        held = {"X", *("points" if name == "means" else name for name in problem.held)}
        latent = {
            *problem.learned,
            "pooled_covariance",
            "points",
            "weights",
            "covariances",
            "z",
        } - held
        for name, site in sites.items():
            if site["type"] == "sample" and not _is_unaltered(site, latent, held):
                raise ValueError(
                    f"ReversibleJump cannot honour the added or altered site {name!r}. "
                    "To hold values, use `prior` and `fixed`."
                )
        return jax.tree.map(jnp.asarray, problem)

    def capacity(self, problem: Problem) -> int:
        return problem.capacity

    def start(self, key: Array, problem: Problem, num_warmup: int, given: dict[str, Any]) -> State:
        if unknown := set(given) - {"num_components", *problem.learned}:
            raise ValueError(
                f"Only `num_components` and learned hyperparameters take a start, not {unknown}."
            )
        start = piloted_state if needs_pilot(problem, given) else initial_state
        return start(key, problem, num_warmup, given, problem.capacity)

    def get_diagnostics_str(self, state: State) -> str:
        return f"{state.values['num_clusters']} clusters"


def _is_unaltered(site: dict[str, Any], latent: set[str], held: set[str]) -> bool:
    expected = site["name"] in held or (site["name"] in latent and not site["is_observed"])
    return expected and site["scale"] is None and not isinstance(site["fn"], MaskedDistribution)


def _placeholder(site: dict[str, Any]) -> Any:
    """A value of the right shape for a latent site, so that the model can be read unsampled."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    return np.full(site["fn"].shape(), 0 if site["name"] == "z" else 0.5)
