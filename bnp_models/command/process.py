"""Settings for speed that only a process of the command's own may change."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import jax
from numpyro.distributions import Distribution
from platformdirs import user_cache_path


def _keep_compiled_code() -> None:
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("bnp_models") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    # A cache that cannot be used costs only time.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    # NumPyro lists a prior's parameters in a set's order, which would change the cache's key from
    # one process to the next.
    fields = Distribution.gather_pytree_data_fields.__func__
    Distribution.gather_pytree_data_fields = classmethod(lambda cls: tuple(sorted(fields(cls))))


@contextmanager
def tuned_process() -> Iterator[None]:
    _keep_compiled_code()
    # Imports and tracing make millions of lasting objects. Sweeping them, then and at exit, would
    # take seconds.
    gc.freeze()
    gc.set_threshold(200_000)
    yield
    gc.freeze()
