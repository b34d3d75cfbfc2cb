"""The large cases on JAX's default accelerator, beside the CPU. The goal is 20 times two cores.

    taskset -c 0,1 python -m benchmarks.accelerator [traits] [mixture] [dirichlet]

Times are warm wall times. The exit status is 1 if the goal is missed.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import bnp_models as bnp
from benchmarks.harness import Checks, run_parts, wall_seconds
from benchmarks.mixtures import large
from benchmarks.traits import planted

SHORT = {"num_chains": 2, "num_warmup": 100, "num_samples": 100, "progress_bar": False}


def _race(name: str, work: Callable[[Any], Any]) -> Checks:
    def warm_seconds(device: Any) -> float:
        with jax.default_device(device):
            work(device)
            return wall_seconds(partial(work, device))[1]

    device = jax.devices()[0]
    ours, cpu = warm_seconds(device), warm_seconds(jax.devices("cpu")[0])
    words = f"{name}: {device.device_kind} {ours:.3g} s, CPU {cpu:.3g} s; {cpu / ours:.1f}x"
    yield words, cpu >= 20 * ours


def traits() -> Checks:
    fit = partial(bnp.traits.fit, planted(100_000, 2000, 20, 0.1, 9.9)[0], **SHORT)
    yield from _race("traits, 100,000 x 2,000", lambda device: fit(device=device).settings)


def mixture() -> Checks:
    fit = partial(bnp.dpp.fit, large(1_000_000)[0], **SHORT)
    yield from _race("mixture, 1,000,000 x 10", lambda device: fit(device=device).settings)


def dirichlet() -> Checks:
    rows = np.random.default_rng(0).dirichlet([2.0, 5.0, 3.0], (100_000, 20))
    mean_logs, solve = np.log(rows).mean(axis=1), jax.jit(bnp.dirichlet.solve)
    groups = np.repeat(np.arange(len(rows)), 20)
    with jax.enable_x64(True):
        yield from _race("100,000 solves", lambda _: solve(mean_logs).alpha)
    fit = partial(bnp.dirichlet.fit, rows.reshape(-1, 3), groups=groups)
    yield from _race("100,000 fits", lambda _: fit().alpha)


if __name__ == "__main__":
    if jax.default_backend() == "cpu":
        print("JAX has no accelerator here, so there is nothing to compare.")
    else:
        sys.exit(run_parts(traits, mixture, dirichlet))
