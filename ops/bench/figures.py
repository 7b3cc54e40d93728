"""What a benchmark reports. A figure is empty until its part has run."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

WITHOUT_EMBEDDING = "embedding taken out"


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
    cpu_ms_per_event: dict[str, float]  # by process, with its children
    peak_mb: dict[str, float]  # resident, likewise

    def __str__(self) -> str:
        cpu, mb = (
            sum(value for name, value in by_process.items() if name.startswith("worker"))
            for by_process in (self.cpu_ms_per_event, self.peak_mb)
        )
        return (
            f"{self.per_second:,.0f} events a second, over {self.events:,}; "
            f"workers' CPU {cpu:.2f} ms an event, and peak {mb:,.0f} MB"
        )


class PeerFigures(BaseModel):
    version: str
    events: int  # that it ingested, from the start of the input
    per_second: float
    searched_events: int
    search: Latency  # with no reranker
    reranked_search: Latency | None = None  # if its default is to rerank


class Baseline(BaseModel):
    ingest: Ingest | None = None
    without_embedding: Ingest | None = None


class Idle(BaseModel):
    """Shares of one core, by process."""

    seconds: int
    own: dict[str, float]
    servers: dict[str, float]


class UserFigures(BaseModel):
    events: int
    memories: int
    first_search_ms: float | None = None
    search: Latency | None = None
    context: Latency | None = None
    first_write_ms: float | None = None
    early_write: Latency | None = None  # while the worker may still be reading the user's index
    write: Latency | None = None


class BigUser(BaseModel):
    big: UserFigures
    small: UserFigures
    load: Ingest
    cold_starts: int = 0
    other_search_idle: Latency | None = None
    other_search_during_first_read: Latency | None = None
    peak_mb: dict[str, int] = {}


class Figures(BaseModel):
    machine: str
    mean_characters: float
    repeated_sentences: float  # the share of the input's sentences that occur earlier in it
    searched_events: int
    embedder_per_second: float | None = None
    ingest: Ingest | None = None
    stored_bytes_per_event: dict[str, int] = {}
    stage_cpu_ms_per_event: dict[str, float] = {}
    latencies: dict[str, Latency] = {}
    own_peak_mb: float | None = None  # the worker's and the API's peaks, added
    variants: dict[str, Ingest] = {}
    records_by_worker: list[int] = []
    scaling: dict[int, Ingest] = {}  # with embedding taken out, by the worker's processes
    one_process_peak_mb: dict[int, dict[str, int]] = {}  # of the worker and the API, by the number of events
    idle: Idle | None = None
    big_user: BigUser | None = None
    baseline: Baseline | None = None
    mem0: PeerFigures | None = None
    hindsight: PeerFigures | None = None
    ratios: dict[str, float] = {}
    failures: dict[str, str] = {}  # by part

    @property
    def peers(self) -> dict[str, PeerFigures]:
        return {name: peer for name, peer in (("mem0", self.mem0), ("Hindsight", self.hindsight)) if peer}


def read_name(route: str, events: int) -> str:
    """The key of a route's figure in `latencies`."""
    return f"{route}, {events:,} events"
