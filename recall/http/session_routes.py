"""Athena's routes, so that its clients work unchanged."""

import uuid
from statistics import fmean
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from ...cognition.lifecycle.heat import heat
from ...cognition.redaction import redact_json
from ...schemas import athena
from ...schemas.api import MAX_QUERY_CHARS, MAX_RESULTS, ContextRequest, Hit, SearchRequest
from ...schemas.athena_events import as_our_record
from ...schemas.base import Identifier, utc_now
from ...schemas.events import Event, Session
from ...schemas.fields import Json, as_text
from ...schemas.ids import DEFAULT, digest
from ...schemas.keys import Right
from ...schemas.lenient import AnyId
from ...schemas.plain_events import metadata_of
from ...schemas.topics import Job, Topic
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores
from ..present.search import search
from ..present.session_context import session_parts
from ..writes import write_events
from .auth import AppRetriever, AppStores, Caller, MayAdminister, MayWrite, needs
from .errors import ApiError
from .guarded_route import GuardedRoute
from .parameters import OneScope
from .storage_quota import Quota

router = APIRouter(tags=["athena"], route_class=GuardedRoute)

_PENDING = "Kafka has it, and the pipeline is behind: do not send it again under another id"
_MAY_PEND: dict[int | str, dict[str, Any]] = {202: {"description": _PENDING}}


def _session_for(right: Right) -> Any:
    async def find(
        session_id: Identifier,
        caller: Annotated[Caller, needs(right)],
        stores: AppStores,
        tenant_id: Identifier | None = None,
        user_id: Identifier | None = None,
    ) -> Session:
        found = await stores.mongo.sessions.named(session_id, caller.tenant(tenant_id), caller.user_id or user_id)
        if not found:  # the answer is the same whether it does not exist or is somebody else's
            raise ApiError(404, "not_found", "there is no such session", "session_id")
        if len(found) > 1:
            message = "several users have a session with this id: add the tenant_id and user_id query parameters"
            raise ApiError(409, "ambiguous_session", message, "user_id")
        caller.counted(found[0].tenant_id)
        return found[0]

    return Depends(find)


Readable = Annotated[Session, _session_for(Right.READ)]
Writable = Annotated[Session, _session_for(Right.WRITE)]


def _ids(session: Session) -> Json:
    return session.model_dump(include={"tenant_id", "user_id", "agent_id", "session_id"})


@router.post("/sessions")
async def create_session(body: athena.NewSession, caller: MayWrite, stores: AppStores) -> athena.SessionInfo:
    user, session_id = caller.user(body.tenant_id, body.user_id), str(uuid.uuid4())
    session = Session(
        **user._asdict(),
        key=user.session_key(session_id),
        session_id=session_id,
        agent_id=body.agent_id or DEFAULT,
        metadata=redact_json(metadata_of(body.metadata)),
        created_at=utc_now(),
    )
    await stores.mongo.sessions.insert([session])
    return athena.SessionInfo(**dict(session))


@router.get("/sessions/{session_id}")
async def get_session(session: Readable) -> athena.SessionInfo:
    return athena.SessionInfo(**dict(session))


@router.delete("/sessions/{session_id}")
async def delete_session(session: Writable, stores: AppStores) -> athena.Done:
    """End a session: its open segments close, and these routes forget it. What was said stays remembered."""
    command = _ids(session) | {"type": "close", "agent_id": None, "command_id": uuid.uuid4().hex}
    message = Outgoing(Topic.COMMANDS, as_text(command).encode(), session.user)
    await stores.publisher.publish_within([message], stores.settings.write_wait_seconds)
    await stores.mongo.sessions.end(session, utc_now())
    return athena.Done(message="the session has ended; its events are still remembered")


async def _write(stores: Stores, response: Response, records: dict[str, Json]) -> str:
    if await write_events(stores, records):
        return ""
    response.status_code = 202
    return _PENDING


@router.post("/sessions/{session_id}/interactions", responses=_MAY_PEND)
async def store_interaction(
    body: athena.NewInteraction, session: Writable, stores: AppStores, quota: Quota, response: Response
) -> athena.InteractionStored:
    interaction_id = body.interaction_id or uuid.uuid4().hex
    shared = _ids(session) | {"timestamp": body.timestamp, "metadata": body.metadata, "scope": body.scope}
    if body.user_message is None and body.agent_response is None:  # they may be misspelt, and their text would be lost
        raise ApiError(400, "missing_content", "give user_message, agent_response or both", "user_message")
    turn = {"user": body.user_message, "agent": body.agent_response}
    said = {role: text for role, text in turn.items() if text and text.strip()} or {"user": body.user_message}
    records = {
        digest(interaction_id, role): as_our_record(shared | {"role": role, "content": text})
        for role, text in said.items()
    }
    async with quota.admitting(session.user, records):
        message = await _write(stores, response, records)
    return athena.InteractionStored(interaction_id=interaction_id, event_ids=list(records), message=message)


@router.post("/sessions/{session_id}/events", responses=_MAY_PEND)
async def store_event(
    body: athena.NewEvent, session: Writable, stores: AppStores, quota: Quota, response: Response
) -> athena.EventStored:
    event_id = body.event_id or uuid.uuid4().hex
    # Athena demands a `type`. A body with neither that nor `content` has more likely misspelt its text than meant none.
    record = as_our_record(dict(body) | _ids(session), may_be_empty=bool(body.type) or body.content is not None)
    async with quota.admitting(session.user, {event_id: record}):
        message = await _write(stores, response, {event_id: record})
    return athena.EventStored(event_id=event_id, message=message)


@router.get("/sessions/{session_id}/context")
async def session_context(
    session: Readable,
    retriever: AppRetriever,
    limit: Annotated[athena.Limit, Query(description=f"10 unless it is above 0, and {MAX_RESULTS} at most.")] = 0,
    query: Annotated[str, Query(max_length=MAX_QUERY_CHARS)] = "",
    scope: Annotated[AnyId | None, Query(description="To read besides the unscoped memory.")] = None,
) -> athena.SessionContext:
    """As in Athena, the window is that of the session's agent, so it carries over from one session to the next."""
    request = ContextRequest(agent_id=session.agent_id, query=query, scopes=[scope] if scope else None)
    found = await session_parts(retriever, session.user, request, limit or 10)
    return athena.SessionContext(
        stm_events=[_window_event(event) for event in found.window],
        relevant_pages=[
            athena.RelevantPage(
                id=hit.id,
                session_id=hit.session_id or "",
                topic=hit.name or "",
                summary=hit.content,
                timestamp=hit.timestamp,
            )
            for hit in found.chains
        ],
        ltpm=athena.LongTerm(status="degraded" if found.degraded else "available", facts=found.facts),
    )


def _window_event(event: Event) -> athena.WindowEvent:
    blob = {"blob_uri": event.blob_uri or "", "blob_mime_type": event.blob_mime_type or ""}
    return athena.WindowEvent.model_validate(dict(event) | blob)


@router.post("/sessions/{session_id}/context/search")
async def session_search(body: athena.SessionSearch, session: Readable, retriever: AppRetriever) -> athena.SessionHits:
    """Search all of the user's agents and sessions."""
    scopes = [body.scope] if body.scope else None
    request = SearchRequest(query=body.query, limit=body.limit or 5, metadata=body.filter, scopes=scopes)
    found = await search(retriever, session.user, request)
    return athena.SessionHits(results=[_session_hit(hit) for hit in found.results], degraded=found.degraded)


def _session_hit(hit: Hit) -> athena.SessionHit:
    """Athena has no event results, so an event's source is its chain, or its session until it has a chain."""
    in_chain = hit.kind in ("event", "chain")
    return athena.SessionHit(
        **dict(hit),
        similarity_score=hit.score,
        source_type="cognitive_chain" if in_chain else "ltm_node",
        source_id=(hit.chain_id or hit.session_id or "") if in_chain else hit.id,
    )


@router.get("/sessions/{session_id}/segments")
async def session_segments(session: Readable, stores: AppStores, scope: OneScope = None) -> athena.Segments:
    segments = await stores.mongo.segments.of_session(session.user, session.session_id, scope)
    return athena.Segments(segments=[athena.SegmentInfo(**dict(segment)) for segment in segments])


async def _chains(session: Session, scope: str | None, stores: Stores) -> list[athena.ChainInfo]:
    now = utc_now()
    segments = await stores.mongo.segments.of_session(session.user, session.session_id, scope)
    chains = await stores.mongo.chains.get(session.user, {segment.chain_id for segment in segments if segment.chain_id})
    return [
        athena.ChainInfo(**dict(chain) | {"chain_id": chain.id, "heat_score": heat(chain, now, stores.settings)})
        for chain in sorted(chains.values(), key=lambda chain: chain.started_at)
    ]


@router.get("/sessions/{session_id}/analysis/topics")
async def session_topics(session: Readable, stores: AppStores, scope: OneScope = None) -> athena.Topics:
    return athena.Topics(topics=await _chains(session, scope, stores))


@router.get("/sessions/{session_id}/analysis/heat")
async def session_heat(session: Readable, stores: AppStores, scope: OneScope = None) -> athena.Heat:
    chains = sorted(await _chains(session, scope, stores), key=lambda chain: -chain.heat_score)
    return athena.Heat(average_heat=fmean(chain.heat_score for chain in chains) if chains else 0, chains=chains)


@router.post("/admin/analytics/trigger")
async def trigger_analytics(caller: MayAdminister, stores: AppStores) -> athena.Done:
    """Start the analytics job for the credential's tenant."""
    settings = stores.settings
    ticks = Outgoing.ticks(Job.ANALYTICS, range(settings.partitions), utc_now(), caller.tenant_id)
    await stores.publisher.publish_within(ticks, settings.write_wait_seconds)
    return athena.Done(message="analytics has started")
