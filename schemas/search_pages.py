"""A row of `search_pages`: a part of a long history, packed so that the API loads it in bulk."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Scoped

PageKind = Literal["events", "chains", "memories"]


class SearchPage(Scoped):
    """It covers the documents whose position is above `after`, up to `upto`.

    An event's position is its `seq`. A chain's or a memory's is the time of its last save, so one that is saved again
    moves on to a later page, which overrides the earlier.
    """

    id: Annotated[str, Field(alias="_id")]
    kind: PageKind
    layout: str  # names the format and the embedder
    after: int
    upto: int
    rows: int
    sources: str  # a digest of the documents that it was made from
    anchor: str  # names the document at `upto`, since the `seq` of an erased event can be given again
    content: str  # a digest of `data`, with that of its other pieces
    size: int = 0  # of those together
    piece: int = 0  # a page that is too large for one document is stored as several
    pieces: int = 1
    data: bytes = b""
