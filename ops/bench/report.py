"""Showing the figures: each as soon as it is known, and all of them at the end."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...schemas.errors import SetupError
from ..console import console, plain, print_table
from .figures import WITHOUT_EMBEDDING, BigUser, Figures, read_name
from .ratios import ratios_of

Row = tuple[str, object]


class Report:
    def __init__(self, figures: Figures, output: Path | None) -> None:
        self.figures, self._output = figures, output
        self._shown: dict[str, str] = {}
        self.update()

    def update(self) -> None:
        """Print what is new and save everything, so that a run that is cut off is not lost."""
        self.figures.ratios = ratios_of(self.figures)
        rows = rows_of(self.figures)
        for name, value in rows.items():
            if self._shown.get(name) != value:
                console.print(plain(f"  {name}: {value}"))
        self._shown = rows
        if self._output:
            try:
                self._output.write_text(self.figures.model_dump_json(indent=2) + "\n", encoding="utf-8")
            except OSError as error:
                raise SetupError(f"cannot write {self._output}: {error.strerror}") from None


def rows_of(figures: Figures) -> dict[str, str]:
    return {name: str(value) for name, value in _rows(figures) if value}


def _rows(figures: Figures) -> Iterator[Row]:
    repeats = f"{figures.repeated_sentences:.0%} of its sentences are repeats"
    yield "input", f"{figures.mean_characters:.0f} characters an event; {repeats}"
    yield "bare embedder", _with_unit(figures.embedder_per_second, "texts a second")
    yield "ingest", figures.ingest
    yield from ((f"ingest, {name}", variant) for name, variant in figures.variants.items())
    yield from ((f"ingest, {WITHOUT_EMBEDDING}, --processes {n}", one) for n, one in figures.scaling.items())
    if baseline := figures.baseline:
        yield "baseline, ingest", baseline.ingest
        yield f"baseline, ingest, {WITHOUT_EMBEDDING}", baseline.without_embedding
    yield from figures.latencies.items()
    yield "peak memory of the worker and the API", _with_unit(figures.own_peak_mb, "MB")
    for events, peaks in figures.one_process_peak_mb.items():
        yield f"peak memory of one worker process and the API, {events:,} events", _added(peaks, "{:,.0f} MB")
    yield "events taken by each of two workers", " and ".join(f"{n:,}" for n in figures.records_by_worker)
    if idle := figures.idle:
        yield f"share of a core, idle for {idle.seconds} s, our processes", _added(idle.own, "{:.2%}")
        yield f"share of a core, idle for {idle.seconds} s, the servers", _added(idle.servers, "{:.2%}")
    if figures.big_user:
        yield from _of_big_user(figures.big_user)
    for name, peer in figures.peers.items():
        search = f"{name}, {read_name('search', peer.searched_events)}"
        yield f"{name} {peer.version}, ingest", f"{peer.per_second:,.0f} a second, over the first {peer.events:,}"
        yield f"{search}, no reranker", peer.search
        yield f"{search}, its default reranking", peer.reranked_search
    yield from ((name, f"{ratio:,.3g} times") for name, ratio in figures.ratios.items())
    yield from ((f"{part} failed", why) for part, why in figures.failures.items())


def _of_big_user(found: BigUser) -> Iterator[Row]:
    yield "big user, ingest", found.load
    for name, user in (("big user", found.big), ("small user", found.small)):
        yield name, f"{user.events:,} events and {user.memories:,} memories"
        yield f"{name}, first search", _with_unit(user.first_search_ms, "ms")
        yield f"{name}, search", user.search
        yield f"{name}, context", user.context
        yield f"{name}, first write", _with_unit(user.first_write_ms, "ms")
        yield f"{name}, early write", user.early_write
        yield f"{name}, write", user.write
    yield "another user's search, idle", found.other_search_idle
    yield f"the same during {found.cold_starts} first reads of the big user", found.other_search_during_first_read
    yield "big user, peak memory", found.peak_mb and _added(found.peak_mb, "{:,.0f} MB")


def _with_unit(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:,.0f} {unit}"


def _added(by_process: Mapping[str, float], form: str) -> str:
    each = ", ".join(f"{name} {form.format(value)}" for name, value in by_process.items())
    return f"{form.format(sum(by_process.values()))} ({each})"


def print_figures(figures: Figures) -> None:
    print_table(figures.machine, ["measure", "value"], rows_of(figures).items())
    rows: list[list[object]] = []
    if ingest := figures.ingest:
        stored = figures.stored_bytes_per_event
        rows += [
            [name, cpu, f"{ingest.peak_mb[name]:,.0f}", f"{stored[name]:,.0f}" if name in stored else ""]
            for name, cpu in ingest.cpu_ms_per_event.items()
        ]
    rows += [
        [f"{stage}, in a process of its own", cpu, "", ""] for stage, cpu in figures.stage_cpu_ms_per_event.items()
    ]
    if rows:
        print_table("During ingest", ["process", "CPU ms an event", "peak MB", "bytes stored an event"], rows)
