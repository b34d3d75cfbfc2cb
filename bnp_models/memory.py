"""Refusing a request that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

# Smaller requests are not worth a look at the system.
_SMALL = 10**7
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """Free memory, or less under a container's limit or `ulimit -v`."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(limit) - used.rss)
    return max(0, min(room))


def check_memory(what: str, needed: float, advice: str) -> None:
    if needed > _SMALL and needed > (available := available_bytes()):
        raise ValueError(
            f"{what} would take {needed / 1e9:.2g} GB of memory, but only "
            f"{available / 1e9:.2g} GB is free. {advice}"
        )
