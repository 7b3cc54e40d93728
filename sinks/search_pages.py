"""Writes the search pages of a user with a long history. They derive from MongoDB and Milvus."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..cognition.ranking.packed import to_bytes
from ..schemas.ids import User
from ..schemas.search_pages import PageKind, SearchPage
from ..schemas.settings import Settings
from .mongo.search_pages import Source, as_mark, digest_of, piece_ids
from .page_contents import pack_page, page_layout
from .stores import Stores
from .vectors import Encoder

_PAGES_IN_LIMIT = 20  # a page has this share of the events that are held whole
_PAGES_AT_ONCE = 10  # of each kind, so that an erasure does not wait long behind them


def page_rows(settings: Settings) -> int:
    return max(1, settings.search_whole_events // _PAGES_IN_LIMIT)


class Stretch(NamedTuple):
    """Neighbouring pages, and the documents that their positions have now."""

    pages: list[SearchPage]
    sources: list[Source]

    @property
    def is_current(self) -> bool:
        return [page.sources for page in self.pages] == [digest_of(self.sources)]


def stretches(pages: Sequence[SearchPage], sources: list[Source], most: int) -> Iterator[Stretch]:
    """Pages that have lost documents are put together, up to `most` documents."""
    positions, run = [source.position for source in sources], Stretch([], [])
    for page in pages:
        own = sources[bisect_right(positions, page.after) : bisect_right(positions, page.upto)]
        if run.pages and len(run.sources) + len(own) > most:
            yield run
            run = Stretch([], [])
        run.pages.append(page)
        run.sources.extend(own)
    if run.pages:
        yield run


class PageWriter:
    """A page is written before those that it replaces are deleted, so a reader always finds one for each position."""

    def __init__(self, user: User, stores: Stores, encoder: Encoder) -> None:
        self._user, self._stores, self._encoder, self._pages = user, stores, encoder, stores.mongo.search_pages
        self._rows, self._layout = page_rows(stores.settings), page_layout(stores.settings)

    async def extend(self) -> bool:
        """Write some of the pages that are due. Return whether more are."""
        if not await self._is_long():
            return False
        if not (heads := await self._pages.heads(self._user)):
            await self._pages.create_indexes()  # an upgrade needs no `init`
        usable, has_more = await self._pages.usable(heads, self._layout), False
        for kind, pages in usable.items():
            has_more |= await self._append(kind, pages)
            # A chain or a memory that is saved again leaves its row behind.
            if kind != "events" and pages and await self._is_mostly_overridden(kind, pages):
                usable[kind] = await self._renew(kind, pages)
        await self._keep_only(usable, heads)
        return has_more

    async def renew(self, *, everything: bool = False) -> None:
        """Leave nothing of a document that has been erased or changed. `everything` writes all pages again."""
        if heads := await self._pages.heads(self._user):
            usable = await self._pages.usable(heads, self._layout) if await self._is_long() else {}
            renewed: dict[PageKind, list[SearchPage]] = {
                kind: await self._renew(kind, pages, everything=everything) for kind, pages in usable.items()
            }
            await self._keep_only(renewed, heads)

    async def rebuild(self) -> None:
        await self.renew(everything=True)
        while await self.extend():
            pass

    async def _is_long(self) -> bool:
        limit = self._stores.settings.search_whole_events
        for kind in ("events", "memories"):
            if await self._pages.count_sources(self._user, kind, limit + 1) > limit:
                return True
        return False

    async def _is_mostly_overridden(self, kind: PageKind, pages: Sequence[SearchPage]) -> bool:
        return sum(page.rows for page in pages) > 2 * await self._pages.count_sources(self._user, kind) + self._rows

    async def _append(self, kind: PageKind, pages: list[SearchPage]) -> bool:
        for _ in range(_PAGES_AT_ONCE):
            after = pages[-1].upto if pages else 0
            sources = await self._pages.sources(self._user, kind, after, self._rows)
            if not sources or (len(sources) < self._rows and not (kind == "chains" and await self._has_grown(after))):
                return False
            pages.append(await self._write(kind, after, sources[-1].position, sources))
        return True

    async def _has_grown(self, after: int) -> bool:
        """A few chains can have gained many segments, which a reader would have to fetch."""
        return await self._stores.mongo.segments.count_changed(self._user, as_mark(after), self._rows) == self._rows

    async def _renew(self, kind: PageKind, pages: list[SearchPage], *, everything: bool = False) -> list[SearchPage]:
        renewed = []
        for run in stretches(pages, await self._pages.sources(self._user, kind), self._rows):
            if run.is_current and not everything:
                renewed += run.pages
            else:
                renewed.append(await self._write(kind, run.pages[0].after, run.pages[-1].upto, run.sources))
                await self._keep_only({kind: renewed[-1:]}, run.pages)
        return renewed

    async def _write(self, kind: PageKind, after: int, upto: int, sources: Sequence[Source]) -> SearchPage:
        tables = await pack_page(self._user, kind, [source.id for source in sources], self._stores, self._encoder)
        anchor = sources[-1].mark if sources and sources[-1].position == upto else ""
        about = {"kind": kind, "layout": self._layout, "after": after, "upto": upto, "rows": len(sources)}
        page = SearchPage(**self._user._asdict(), **about, id="", content="", sources=digest_of(sources), anchor=anchor)
        return await self._pages.add(page, to_bytes(tables))

    async def _keep_only(self, kept: dict[PageKind, list[SearchPage]], among: Sequence[SearchPage]) -> None:
        wanted = {key for own in kept.values() for page in own for key in piece_ids(page)}
        await self._pages.delete(self._user, {key for page in among for key in piece_ids(page)} - wanted)
