"""The CPU time and memory of named processes, each together with its descendants."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

import psutil

from ...schemas.errors import SetupError

_SAMPLE_SECONDS = 0.25


def is_ours(name: str) -> bool:
    """The others are the servers and the load generator."""
    return name.startswith(("worker", "api", "up"))


class Usage:
    def __init__(self, pids: Mapping[str, int], alone: Mapping[str, list[int]] = {}) -> None:
        """The processes in `alone` count without their descendants."""
        self._trees: dict[str, list[psutil.Process]] = {}
        self._alone = {name: list(map(psutil.Process, some)) for name, some in alone.items()}
        self.follow(pids)
        self.peak_mb = dict.fromkeys(self._groups, 0.0)

    @property
    def _groups(self) -> dict[str, list[psutil.Process]]:
        return self._trees | self._alone

    def follow(self, pids: Mapping[str, int]) -> None:
        """Finding descendants reads every process of the machine, so it is done only here, once they have started."""
        for name, pid in pids.items():
            root = psutil.Process(pid)
            self._trees[name] = [root, *root.children(recursive=True)]

    def check_alive(self) -> None:
        for name, (root, *_) in self._trees.items():
            if not root.is_running() or root.status() == psutil.STATUS_ZOMBIE:
                raise SetupError(f"{name} has ended, so the figures would be wrong")

    def cpu_seconds(self) -> dict[str, float]:
        spent = dict.fromkeys(self._groups, 0.0)
        for name, processes in self._groups.items():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    spent[name] += sum(process.cpu_times()[:2])
        return spent

    def cpu_seconds_since(self, before: Mapping[str, float]) -> dict[str, float]:
        return {name: spent - before[name] for name, spent in self.cpu_seconds().items()}

    def sample_memory(self) -> None:
        for name, processes in self._groups.items():
            resident = 0
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    resident += process.memory_info().rss
            self.peak_mb[name] = max(self.peak_mb[name], resident / 1e6)

    async def watch_memory(self) -> None:
        while True:
            self.sample_memory()
            await asyncio.sleep(_SAMPLE_SECONDS)

    def own_peaks_mb(self) -> dict[str, int]:
        self.sample_memory()
        return {name: round(mb) for name, mb in self.peak_mb.items() if is_ours(name)}
