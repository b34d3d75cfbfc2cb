"""Timing, and the reporting of targets."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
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


def in_r(package: str, script: str, *arguments: Any) -> str | None:
    """What the script prints, or None if the `Rscript` on the path lacks the package."""
    if not shutil.which("Rscript"):
        return None
    load = f'if (!suppressMessages(require({package}))) quit("no")'
    command = ["Rscript", "-e", load, "-e", script, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout or None


def _with_peak(work: Callable[[], Any]) -> tuple[Any, float]:
    # The peak in /proc starts afresh in a new program, where that of getrusage is inherited.
    result = work()
    (line,) = (x for x in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in x)
    return result, int(line.split()[1]) * 1024 / 1e9


def in_new_process(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result from a cold start, and the peak memory in GB. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, work).result()


def run_parts(*parts: Callable[[], Checks]) -> int:
    """Run those that the command line names, or else all. Returns 1 if a target is missed."""
    by_name = {part.__name__: part for part in parts}
    missed = False
    for name in sys.argv[1:] or by_name:
        for words, met in by_name[name]():
            print(f"{'met' if met else 'MISSED':7}{words}", flush=True)
            missed |= not met
    return int(missed)
