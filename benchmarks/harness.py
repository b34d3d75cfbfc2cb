"""Timing, and the reporting of targets."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

# A description, and whether the target is met.
Checks = Iterator[tuple[str, bool]]


def data_path(name: str) -> Path:
    return Path(os.environ["BNP_MODELS_DATA"], f"{name}.csv")


def wall_seconds(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return result, time.perf_counter() - began


def warm_seconds(*works: Callable[[], Any]) -> np.ndarray:
    """The median time of each, over three interleaved rounds of a quarter of a second or more."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(3):
        for work, record in zip(works, times, strict=True):
            until = time.perf_counter() + 0.25
            while (began := time.perf_counter()) < until:
                work()
                record.append(time.perf_counter() - began)
    return np.array([np.median(record) for record in times])


def run_parts(*parts: Callable[[], Checks]) -> int:
    """Run those that the command line names, or else all. Returns 1 if a target is missed."""
    by_name = {part.__name__: part for part in parts}
    missed = False
    for name in sys.argv[1:] or by_name:
        for words, met in by_name[name]():
            print(f"{'met' if met else 'MISSED':7}{words}", flush=True)
            missed |= not met
    return int(missed)
