"""Compares one user's search pages with the documents that they were made from."""

from collections.abc import AsyncIterator

from ...cognition.ranking.packed import from_bytes, names_of
from ...cognition.ranking.pages import ROW_TYPES
from ...schemas.ids import User, sha256
from ...sinks.mongo.search_pages import piece_ids
from ...sinks.page_contents import page_layout
from ...sinks.search_pages import stretches
from ...sinks.stores import Stores
from .findings import Finding, Kind, Store


async def compare_pages(user: User, stores: Stores) -> AsyncIterator[Finding]:
    """A page that is not written yet is no difference, and nor is a row that a later one overrides."""
    stored, dimensions = stores.mongo.search_pages, stores.settings.embedding_dimensions
    usable = await stored.usable(heads := await stored.heads(user), page_layout(stores.settings))
    in_use = {key for pages in usable.values() for page in pages for key in piece_ids(page)}
    for head in (head for head in heads if head.id not in in_use):
        yield Finding(Store.PAGES, head.kind, Kind.STRAY, user, head.id)
    for kind, pages in usable.items():
        sources = await stored.sources(user, kind) if pages else []
        existing = {source.id for source in sources}
        for page in pages:
            if (data := (await stored.data_of(user, [page]))[0]) is None:
                continue
            if sha256(data) != page.content:
                yield Finding(Store.PAGES, kind, Kind.WRONG, user, page.id)
            elif kind != "events":
                (table,) = from_bytes(data, ROW_TYPES[kind], dimensions)
                # The row of a short-term memory with no key holds nothing that was said, so a sweep leaves it.
                rows = zip(table.ids, names_of(table), table.rows["found"], strict=True)
                if not existing.issuperset(one for one, key, is_found in rows if is_found or key):
                    yield Finding(Store.PAGES, kind, Kind.STRAY, user, page.id)
        for run in stretches(pages, sources, most=-1) if kind == "events" else ():
            if not run.is_current:
                yield Finding(Store.PAGES, kind, Kind.OUTDATED, user, run.pages[0].id)
