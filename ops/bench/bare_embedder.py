"""The speed of the embedder alone, with one single-threaded process for each core."""

import multiprocessing
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

from ...cognition.embedding.loading import load_embedder
from ...schemas.base import in_parts
from ...schemas.machine import cores
from ...schemas.settings import Settings


def embedder_rate(texts: Sequence[str], overrides: Mapping[str, str]) -> float:
    count, fresh = cores(), multiprocessing.get_context("spawn")
    with fresh.Manager() as manager, ProcessPoolExecutor(count, fresh) as pool:
        loaded = manager.Barrier(count)
        shares = [pool.submit(_embed, texts[index::count], dict(overrides), loaded) for index in range(count)]
        return sum(share.result() for share in shares)


def _embed(texts: Sequence[str], overrides: dict[str, str], loaded: Barrier) -> float:
    settings = Settings.load(overrides | {"MEMSTREAM_EMBEDDER_THREADS": "1"})
    embedder = load_embedder(settings)
    loaded.wait(300)
    started = time.perf_counter()
    for batch in in_parts(texts, settings.batch_size):
        embedder.embed(batch)
    return len(texts) / (time.perf_counter() - started)
