"""How many processes serve, unless the settings say."""

import math
import os
from pathlib import Path

_MOST_PROCESSES = 4
_BYTES_PER_PROCESS = 2 << 30  # with its writer and full caches it takes about half of this
_CGROUP = Path("/sys/fs/cgroup")


def default_processes() -> int:
    """One for each core that the server may use, as far as its memory goes. A container's limits count."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    most = min(cores, _limit("cpu.max"), min(memory, _limit("memory.max")) / _BYTES_PER_PROCESS, _MOST_PROCESSES)
    return max(int(most), 1)


def _limit(name: str) -> float:
    """The file has `max`, a number of bytes, or a quota of time and its period."""
    try:
        amount, *period = map(int, (_CGROUP / name).read_text().split())
    except (OSError, ValueError):
        return math.inf
    return amount / math.prod(period)
