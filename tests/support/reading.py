"""The default reader and judge on the real embedder, with no store."""

import asyncio
from functools import cache

from memstream.cognition.embedding.loading import load_embedder
from memstream.cognition.reading.local import LocalReader

from .samples import settings


@cache
def default_embedder():
    return load_embedder(settings())


def reader_on(embedder, /, **values):
    async def embed(texts):
        return {text: embedder.embed([text])[0] for text in texts}  # alone, since a vector shifts with its batch

    return LocalReader(settings(**values), embed)


def reading_of(events, reader=None):
    return asyncio.run((reader or reader_on(default_embedder())).read({"segment": events}))["segment"]


def statements_of(events, reader=None):
    return reading_of(events, reader).statements
