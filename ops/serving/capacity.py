"""How many processes a worker runs, and what each of them gets."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from ...schemas import machine
from ...schemas.settings import Settings

_CORES_PER_PROCESS = 2  # one for its Python code, and one for its embedder or for the servers
_BYTES_PER_PROCESS = 2**30  # twice what a process needs, which leaves room for its caches and for large records
_MOST_FOR_UP = 2  # it is left running on laptops, where each process costs RAM and battery even while idle


class Capacity(NamedTuple):
    cores: int
    memory_bytes: int


def find_capacity(root: Path = Path("/")) -> Capacity:
    """Return what this process may really use, which in a container is less than the machine has."""
    cores, memory = machine.cores(), psutil.virtual_memory().total
    for folder in _control_groups(root):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if quota:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
        memory = min([memory, *_numbers(folder / "memory.max"), *_numbers(folder / "memory.limit_in_bytes")])
    return Capacity(cores, memory)


def _control_groups(root: Path) -> Iterator[Path]:
    """Yield the folders of this process's control groups, of either version, and of the groups that hold them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = PurePosixPath(name.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / path for path in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """Return nothing where there is no limit, which Linux writes as `max` or -1."""
    with suppress(OSError):
        words = [word for file in files for word in file.read_text().split()]
        if all(word.isdigit() for word in words):
            return [int(word) for word in words]
    return []


def count_processes(settings: Settings, capacity: Capacity) -> int:
    if settings.processes:
        return settings.processes
    if settings.embedder == "sentence-transformers":  # each process would load PyTorch, and the model onto the GPU
        return 1
    most = min(capacity.cores // _CORES_PER_PROCESS, capacity.memory_bytes // _BYTES_PER_PROCESS, settings.partitions)
    if settings.llm_model:
        most = min(most, settings.llm_concurrency, settings.llm_calls_per_minute)
    # The process with the most partitions sets the pace, so take the fewest processes that give it no more.
    return math.ceil(settings.partitions / math.ceil(settings.partitions / max(1, most)))


def count_processes_for_up(settings: Settings, capacity: Capacity, workers: int) -> int:
    """Several workers get one process each, or each would take all the cores."""
    return settings.processes or min(_MOST_FOR_UP if workers == 1 else 1, count_processes(settings, capacity))


def share_out(settings: Settings, count: int, cores: int) -> list[Settings]:
    """Return the settings of each process. The limits that are a worker's are divided, and each gets at least 1."""
    totals = {
        "embedder_threads": settings.embedder_threads or cores,
        "llm_concurrency": settings.llm_concurrency,
        "llm_calls_per_minute": settings.llm_calls_per_minute,
    }
    return [
        settings.model_copy(update={name: max(1, len(range(place, total, count))) for name, total in totals.items()})
        for place in range(count)
    ]
