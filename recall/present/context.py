"""A context: the recent events, the profile and instructions, and then whatever is worth most for the query."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from ...schemas.api import ContextRequest, ContextResponse
from ...schemas.ids import User
from ..matches import Question
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates
from ..retrieve.retriever import Retriever
from .filling import fill, fill_shared
from .listing import Lists, list_hits, with_shared
from .packing import Packer, room_in
from .prompt import count_tokens

_WAIT_SECONDS, _POLL_SECONDS = 3, 0.02
_SHARED = 0.4  # of the budget, which the other users' memory gets before the user's own
_WORTH_PACKING_AGAIN = 0.1  # of the budget


class _Part(NamedTuple):
    """What one user's memory gives a context."""

    packer: Packer
    lists: Lists
    degraded: bool

    @property
    def size(self) -> int:
        return self.packer.budget - self.packer.room


async def build_context(retriever: Retriever, user: User, request: ContextRequest) -> ContextResponse:
    """One index is open at a time, since a team's would otherwise be locked while each member's own is loaded."""
    caught_up = request.after_event_id is None or await _wait_for_event(retriever, user, request.after_event_id)
    room, others = room_in(request.max_tokens), request.others(user)
    question = Question(retriever, request, request.query, None)
    shared = await _pack_shared(question, others, request, int(_SHARED * room))
    own = await _pack(question, user, request, room - sum(part.size for part in shared), is_shared=False)
    if own.packer.room > _WORTH_PACKING_AGAIN * room and any(part.packer.has_refused for part in shared):
        shared = await _pack_shared(question, others, request, room - own.size)

    lists = with_shared(own.lists, [part.lists for part in shared])
    if request.touch and request.as_of is None:
        retriever.touches.add(user.tenant_id, [*lists.window, *lists.events, *lists.chains, *lists.facts])
    text = own.packer.text([part.packer for part in shared])
    degraded = any(part.degraded for part in (own, *shared))
    return ContextResponse(
        **lists._asdict(), text=text, tokens=count_tokens(text), caught_up=caught_up, degraded=degraded
    )


async def _pack_shared(question: Question, others: Sequence[User], request: ContextRequest, room: int) -> list[_Part]:
    """Each has an equal share of what those before it have left."""
    parts: list[_Part] = []
    request = request.model_copy(update={"known_event_ids": None})  # another user may have events with the same ids
    for place, other in enumerate(others):
        parts.append(await _pack(question, other, request, room // (len(others) - place), is_shared=True))
        room -= parts[-1].size
    return parts


async def _pack(question: Question, user: User, request: ContextRequest, room: int, *, is_shared: bool) -> _Part:
    retriever = question.retriever
    window = retriever.stores.settings.window_size if request.window is None else request.window

    def pack(candidates: Candidates, scoring: Scoring | None) -> tuple[Packer, Lists]:
        packer = Packer(room, candidates.zone, user.user_id if is_shared else None)
        if is_shared:
            fill_shared(packer, candidates, scoring, request.max_tokens)
        else:
            fill(packer, candidates, scoring, request.max_tokens, window)
        return packer, list_hits(packer, candidates, scoring)

    question.embed_ahead(user)
    packed, degraded = await retriever.read(
        user, request.scopes, lambda index: question.answer(index, request, pack, is_brief=False)
    )
    return _Part(*packed, degraded)


async def _wait_for_event(retriever: Retriever, user: User, event_id: str) -> bool:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not await retriever.stores.mongo.events.one(user, user.event_key(event_id)):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True
