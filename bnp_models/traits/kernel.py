"""The collapsed Gibbs sampler as a kernel for NumPyro's `MCMC`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from scipy import sparse

from bnp_models.inference.kernel import CapacityKernel
from bnp_models.numerics import as_float, is_float32
from bnp_models.pytrees import is_traced
from bnp_models.traits import program
from bnp_models.traits.distributions import LatentClass, TraitAllocation
from bnp_models.traits.families import Family
from bnp_models.traits.prior import FAMILY_FIELDS, PARTITION_FIELDS, family_at
from bnp_models.traits.problem import Problem, make_problem
from bnp_models.traits.state import State, initial_state
from bnp_models.traits.transition import next_state

DEFAULT_CAPACITY = 255
_HYPERPARAMETERS = ("rate", *FAMILY_FIELDS, *PARTITION_FIELDS)


class CollapsedGibbs(CapacityKernel):
    """Gibbs sweeps, split-merge moves and self-tuning slice updates for `traits.model`.

    Draws follow the caller's precision. Their extra fields are `lp`, the model's log density;
    `split` and `merged`, for accepted proposals; and `overflow`.

    Args:
        model: `traits.model`, perhaps wrapped to bind arguments or to condition on sites.
        max_clusters: The most clusters that the chain has room for: by default one for each
            subject, up to 255. A chain that needs more gives a warning and sets `overflow`.
    """

    default_fields = ("values", "lp", "split", "merged", "overflow")
    overflow_advice = "Raise `max_clusters`, or use `traits.fit`, which makes room as needed."
    step = staticmethod(next_state)

    def __init__(
        self, model: Callable[..., Any] = program.model, max_clusters: int | None = None
    ) -> None:
        if max_clusters is not None and (max_clusters != int(max_clusters) or max_clusters < 1):
            raise ValueError(f"`max_clusters` must be a positive integer, got {max_clusters!r}.")
        super().__init__(model)
        self.max_clusters = DEFAULT_CAPACITY if max_clusters is None else int(max_clusters)
        self._last_family: Any = None

    def problem(self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]) -> Problem:
        if self.model is program.model and is_traced((model_args, model_kwargs.get("counts"))):
            # With `jit_model_args`, only `init` sees the counts that decide the default family.
            model_kwargs = {"family": self._last_family} | model_kwargs
        with handlers.trace() as sites, handlers.substitute(substitute_fn=_placeholder):
            self.model(*model_args, **model_kwargs)
        problem = _problem_in(sites)
        self._last_family = problem.family
        return problem

    def capacity(self, problem: Problem) -> int:
        wanted = self.max_clusters if problem.groups is None else problem.min_capacity
        return min(wanted, problem.rows.num_subjects)

    def start(self, key: Array, problem: Problem, num_warmup: int, given: dict[str, Any]) -> State:
        if "z" in given and jnp.shape(given["z"]) != (problem.rows.num_subjects,):
            raise ValueError(f"The initial `z` must have {problem.rows.num_subjects} labels.")
        return initial_state(key, problem, num_warmup, given, self.capacity(problem))

    def get_diagnostics_str(self, state: State) -> str:
        return f"{state.values['num_clusters']} clusters" if "z" in state.values else ""


def _placeholder(site: dict[str, Any]) -> Any:
    """A valid value for a latent site, so that the model can be read without being sampled."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    if site["name"] not in (*_HYPERPARAMETERS, "z"):
        raise ValueError(
            "CollapsedGibbs needs `traits.model` with counts, and no other latent site; "
            f"it cannot sample {site['name']!r}."
        )
    return np.zeros(site["fn"].shape(), int) if site["name"] == "z" else 0.5


def _problem_in(sites: dict[str, Any]) -> Problem:
    """Read the posterior off a trace of the model, so that conditioned sites are held fixed."""
    table = sites.get("counts", {})
    if not isinstance(table.get("fn"), TraitAllocation | LatentClass) or not table["infer"].get(
        program.MARK
    ):
        raise ValueError("CollapsedGibbs needs a model that calls `traits.model`.")
    law, counts = table["fn"], table["value"]
    hyperparameters = [*vars(law.family), *(["rate"] if isinstance(law, TraitAllocation) else [])]
    for name, site in sites.items():
        own = name in (*hyperparameters, *PARTITION_FIELDS, "z", "counts")
        if site["type"] == "sample" and (not own or site["scale"] is not None):
            raise ValueError(f"CollapsedGibbs cannot honour the added or altered site {name!r}.")

    def is_latent(name: str) -> bool:
        site = sites.get(name, {})
        return site.get("type") == "sample" and not site["is_observed"]

    groups = None if is_latent("z") else law.groups
    names = [*hyperparameters, *(PARTITION_FIELDS if groups is None else ())]
    prior = {name: sites[name]["fn" if is_latent(name) else "value"] for name in names}
    if not is_traced(counts):
        counts = sparse.csr_array(np.asarray(counts, float))
        check_precision(counts, type(law.family))
    return make_problem(counts, groups, prior, type(law.family))


def check_precision(counts: sparse.csr_array, family: type[Family]) -> None:
    """Refuse a table whose log density float32 would round by more than about a tenth."""
    if not is_float32():
        return
    totals, size = counts.sum(axis=0), counts.shape[0]
    with jax.ensure_compile_time_eval():
        typical = family_at(family, dict.fromkeys(family.default_prior(), 1.0))
        magnitude = np.abs(typical.log_marginal(as_float(totals), as_float(size))).sum()
    if magnitude > 2**21 or totals.max() > 2**24:
        raise ValueError(
            "This table or its counts are too large for float32, whose rounding would distort the "
            "posterior. Call `numpyro.enable_x64()` first, or use `traits.fit` in float64."
        )
