"""Where and how chains run. None of it changes the law of the draws."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

FilePath = str | os.PathLike[str]


class Batch(NamedTuple):
    """Chains that one call advances: a single one, or several that are vectorized."""

    chains: list[int]
    device: Any
    vectorized: bool


@dataclass(frozen=True)
class Execution:
    """The options that every sampler's `fit` has for this. docs/fitting.md describes them."""

    progress_bar: bool = True
    checkpoint: FilePath | None = None
    device: Any = None
    chain_method: str | None = None
    executor: Any = None

    def __post_init__(self) -> None:
        if self.chain_method not in (None, "parallel", "vectorized"):
            raise ValueError(
                f'`chain_method` must be "parallel" or "vectorized", got {self.chain_method!r}.'
            )
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise ValueError("`executor` needs a `submit` method, as a Dask client has.")
        if self.executor is not None and self.device is not None:
            raise ValueError("Give `executor` or `device`: each worker uses its default device.")

    def _devices(self, suits_accelerator: bool) -> Sequence[Any]:
        if isinstance(self.device, str):
            try:
                return jax.local_devices(backend=self.device)
            except RuntimeError as error:
                raise ValueError(f"JAX has no device {self.device!r} here: {error}") from None
        if self.device is not None:
            return self.device if isinstance(self.device, Sequence) else [self.device]
        hidden = "cpu" not in (jax.config.values["jax_platforms"] or "cpu")
        if suits_accelerator or hidden:
            return jax.local_devices()[: 1 if jax.default_backend() == "cpu" else None]
        return jax.local_devices(backend="cpu")[:1]

    def batches(self, num_chains: int, suits_accelerator: bool) -> list[Batch]:
        devices = self._devices(suits_accelerator)[:num_chains]
        method = self.chain_method or ("parallel" if devices[0].platform == "cpu" else "vectorized")
        if method == "parallel":
            return [Batch([c], devices[c % len(devices)], False) for c in range(num_chains)]
        shares = np.array_split(np.arange(num_chains), len(devices))
        return [Batch(s.tolist(), device, True) for s, device in zip(shares, devices, strict=True)]


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
