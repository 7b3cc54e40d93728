"""The comparisons between a run's figures."""

from collections.abc import Iterator

from .figures import WITHOUT_EMBEDDING, BigUser, Figures, Ingest, Latency, read_name

Comparison = tuple[str, float | None, float | None]


def ratios_of(figures: Figures) -> dict[str, float]:
    """A ratio is left out unless both of its sides were measured."""
    return {name: round(one / other, 3) for name, one, other in _comparisons(figures) if one and other}


def _comparisons(figures: Figures) -> Iterator[Comparison]:
    rate, search = _rate(figures.ingest), _p95(figures.latencies.get(read_name("search", figures.searched_events)))
    yield "ingest over the bare embedder's", rate, figures.embedder_per_second
    if baseline := figures.baseline:
        yield "ingest over the baseline's", rate, _rate(baseline.ingest)
        hashing = _rate(figures.variants.get(WITHOUT_EMBEDDING))
        yield f"ingest over the baseline's, {WITHOUT_EMBEDDING}", hashing, _rate(baseline.without_embedding)
    for name, peer in figures.peers.items():
        yield f"ingest over {name}'s", rate, peer.per_second
        yield f"search p95 over {name}'s, with no reranker", search, peer.search.p95_ms
        yield f"search p95 over {name}'s, with its reranker", search, _p95(peer.reranked_search)
    for processes, ingest in figures.scaling.items():
        if processes > 1:
            yield f"ingest of {processes} processes over one's", ingest.per_second, _rate(figures.scaling.get(1))
    if figures.big_user:
        yield from _of_big_user(figures.big_user)


def _of_big_user(found: BigUser) -> Iterator[Comparison]:
    big, small = found.big, found.small
    yield "search p95, big user over small", _p95(big.search), _p95(small.search)
    yield "context p95, big user over small", _p95(big.context), _p95(small.context)
    yield "first write, big user over small", big.first_write_ms, small.first_write_ms
    yield "early write p95, big user over small", _p95(big.early_write), _p95(small.early_write)
    yield "write p50, big user over small", big.write and big.write.p50_ms, small.write and small.write.p50_ms
    yield "write p95, big user over small", _p95(big.write), _p95(small.write)
    during, idle = _p95(found.other_search_during_first_read), _p95(found.other_search_idle)
    yield "another user's search p95, during the big user's first read over idle", during, idle


def _rate(ingest: Ingest | None) -> float | None:
    return ingest.per_second if ingest else None


def _p95(latency: Latency | None) -> float | None:
    return latency.p95_ms if latency else None
