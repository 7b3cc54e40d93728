"""What a benchmark reports."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from ..console import print_table


class Latency(BaseModel):
    samples: int
    p50_ms: float
    p95_ms: float
    max_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Self:
        p50, p95, longest = (round(1000 * float(value), 1) for value in np.percentile(seconds, [50, 95, 100]))
        return cls(samples=len(seconds), p50_ms=p50, p95_ms=p95, max_ms=longest)

    def __str__(self) -> str:
        return f"p50 {self.p50_ms:,g} ms, p95 {self.p95_ms:,g} ms, longest {self.max_ms:,g} ms, of {self.samples}"


class Ingest(BaseModel):
    events: int
    per_second: float
    cpu_ms_per_event: dict[str, float]  # by process
    peak_mb: dict[str, float]  # resident, by process

    def __str__(self) -> str:
        workers = sum(mb for name, mb in self.peak_mb.items() if name.startswith("worker"))
        return f"{self.per_second:,.0f} events a second, over {self.events:,}; workers' peak {workers:,.0f} MB"


class Mem0Figures(BaseModel):
    version: str
    events: int
    per_second: float
    search: Latency


class Figures(BaseModel):
    machine: str
    mean_characters: float
    embedder_per_second: float
    ingest: Ingest
    stored_bytes_per_event: dict[str, int]
    stage_cpu_ms_per_event: dict[str, float]
    latencies: dict[str, Latency]
    own_peak_mb: float  # the worker's and the API's peaks, added
    variants: dict[str, Ingest] = {}
    records_by_worker: list[int] = []
    mem0: Mem0Figures | None = None


def print_figures(figures: Figures) -> None:
    ingest = figures.ingest
    rows = [
        ["bare embedder", f"{figures.embedder_per_second:,.0f} texts a second"],
        ["ingest", ingest],
        ["ingest, of the bare embedder", f"{ingest.per_second / figures.embedder_per_second:.0%}"],
        *([f"ingest, {name}", variant] for name, variant in figures.variants.items()),
        *([name, latency] for name, latency in figures.latencies.items()),
        ["peak memory of the worker and the API", f"{figures.own_peak_mb:,.0f} MB"],
    ]
    if figures.records_by_worker:
        rows.append(["events taken by each of two workers", " and ".join(f"{n:,}" for n in figures.records_by_worker)])
    if peer := figures.mem0:
        rows += [[f"mem0 {peer.version}, ingest", f"{peer.per_second:,.0f} a second"], ["mem0, search", peer.search]]
    print_table(f"{figures.machine}; {figures.mean_characters:.0f} characters an event", ["measure", "value"], rows)

    stored = figures.stored_bytes_per_event
    rows = [
        [name, cpu, f"{ingest.peak_mb[name]:,.0f}", f"{stored[name]:,.0f}" if name in stored else ""]
        for name, cpu in ingest.cpu_ms_per_event.items()
    ]
    rows += [
        [f"{stage}, in a process of its own", cpu, "", ""] for stage, cpu in figures.stage_cpu_ms_per_event.items()
    ]
    print_table("During ingest", ["process", "CPU ms an event", "peak MB", "bytes stored an event"], rows)
