"""Searching through the client, with its errors and hits worded for the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..client import Client, Hit, MemstreamError
from ..schemas.errors import SetupError, one_line
from ..schemas.settings import Settings

HIT_COLUMNS = ["score", "kind", "content", "sources"]


@contextmanager
def open_client(settings: Settings, tenant_id: str | None = None) -> Iterator[Client]:
    url = settings.required("url")
    try:
        with Client(tenant_id=tenant_id, retries=0, _settings=settings) as client:  # somebody waits for the reason
            yield client
    except MemstreamError as error:
        if error.status is None:
            cause = one_line(error.__cause__ or error)
            message = f"cannot reach the API at {url} ({cause}): start `memstream api`, or correct MEMSTREAM_URL"
        elif error.status == 401:
            message = "the API wants a valid key: set MEMSTREAM_API_KEY to one from `memstream keys create`"
        else:
            message = f"the API answered {error.status}: {' '.join(error.body.split())[:300]}"
        raise SetupError(message) from error


def hit_row(hit: Hit) -> list[str]:
    sources = ", ".join(hit.sources[:3]) + (", …" if hit.sources[3:] else "")
    return [f"{hit.score:.2f}", hit.kind, hit.snippet or hit.content[:400], sources]
