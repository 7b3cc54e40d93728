"""Makes a reading of the model's reply, which is trusted only as far as it can be checked."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from ...schemas.events import Event
from ...schemas.facts import Category, Days, Statement, Triple
from ...schemas.memories import Memory
from ..language.text import clip
from ..reading.reader import Reading
from ..reading.statements import refers_to, said_at
from ..reading.summary import MAX_SUMMARY_CHARS
from .evidence import Evidence, is_quoted_from, own_share, stems
from .reply import Reply, Said, SaidTriple
from .triples import MAX_NAME_CHARS, as_triple, in_words, is_stated_by

_MAX_STATEMENTS, _MAX_TRIPLES, _MAX_STATEMENT_CHARS = 50, 10, 400
_MOSTLY = 0.5
_MAX_YEARS_AWAY = 120
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def apply_reply(reply: Reply, local: Reading, events: Sequence[Event], related: Sequence[Memory] = ()) -> Reading:
    """`related` holds the memories that the model was shown, in their order."""
    evidence = Evidence(events, related)

    def checked(text: str | None, otherwise: str, limit: int) -> str:
        return clip(text if text and not evidence.is_foreign(text) else otherwise, limit)

    return Reading(
        topic=checked(reply.topic, local.topic, MAX_NAME_CHARS),
        summary=checked(reply.summary, local.summary, MAX_SUMMARY_CHARS),
        importance=local.importance if reply.importance is None else min(1.0, max(0.0, reply.importance)),
        statements=_Checker(evidence, local.statements, related).statements(reply),
    )


class _Checker:
    def __init__(self, evidence: Evidence, local: Sequence[Statement], related: Sequence[Memory]) -> None:
        self._evidence = evidence
        self._local = local
        self._related = dict(enumerate(related, 1))
        self._kept: dict[tuple[str, str], Statement] = {}  # by event and content

    def statements(self, reply: Reply) -> list[Statement]:
        listed = reply.facts if reply.statements is None else reply.statements
        if listed is None and reply.triples is None:
            return list(self._local)
        listed = (listed or [])[:_MAX_STATEMENTS]
        for said in listed:
            self._keep(self._statement(said, borrows_triples=reply.triples is None))
        for triple in [*(reply.triples or ()), *_without_text(listed)][:_MAX_STATEMENTS]:
            self._keep(self._statement_for(triple))
        # A list of `facts` never meant that there are no triples.
        if reply.statements is None and reply.triples is None and all(said.triples is None for said in listed):
            for own in self._local:
                if any(not self._stating(triple, own.event_id) for triple in own.triples):
                    self._keep(own)
        return list(self._kept.values())

    def _keep(self, statement: Statement | None) -> None:
        if statement:
            first = self._kept.get(key := (statement.event_id, statement.content), statement)
            triples = {triple.model_dump_json(): triple for triple in (*first.triples, *statement.triples)}
            replaces = dict.fromkeys((*first.replaces, *statement.replaces))
            self._kept[key] = first.model_copy(update={"triples": [*triples.values()], "replaces": [*replaces]})

    def _stating(self, triple: Triple, event_id: str) -> Statement | None:
        return next(
            (s for s in self._kept.values() if s.event_id == event_id and is_stated_by(triple, s.content)), None
        )

    def _statement_for(self, said: SaidTriple) -> Statement | None:
        """A triple joins the statement that also makes it, so that they are one memory."""
        source = self._evidence.source(f"{said.subject} {said.predicate or ''} {said.object}", said.turn)
        if not source.is_user_message or not (triple := as_triple(said, source)):
            return None
        if stating := self._stating(triple, source.event_id):
            return stating.model_copy(
                update={"triples": self._own_triples([triple], self._nearest(stating.content, source))}
            )
        return self._checked(Said(text=in_words(triple), triples=[said]), source, borrows_triples=False)

    def _statement(self, said: Said, *, borrows_triples: bool) -> Statement | None:
        source = self._evidence.source(said.text, said.turn)
        return self._checked(said, source, borrows_triples=borrows_triples) if said.text else None

    def _checked(self, said: Said, source: Event, *, borrows_triples: bool) -> Statement | None:
        text = clip(said.text, _MAX_STATEMENT_CHARS)
        local = self._nearest(text, source)
        asked = said.category or (local.category if local else "profile")
        category = _allowed(asked, text, source)
        has_local_wording = category != asked == "instruction" and local and local.category == "instruction"
        if has_local_wording or (category and self._evidence.is_foreign(text)):
            return local and local.model_copy(update={"replaces": self._ended(said, local, source)})
        if category is None:
            return None

        triples = [triple for one in (said.triples or ())[:_MAX_TRIPLES] if (triple := as_triple(one, source))]
        if said.triples is None and borrows_triples and local:
            triples = [triple for triple in local.triples if is_stated_by(triple, text)]
        health = (local.health if local else 0) if said.health is None else float(said.health)
        lender = self._evidence.leans_on(text, source)
        statement = Statement(
            content=text,
            category=category,
            health=0 if category == "lesson" else health,
            refers_to=_days(said.refers_to, source) or refers_to(text, said_at(source)),
            triples=[] if category == "lesson" else self._own_triples(triples, local),
            # No word in common means a translation, or an invention.
            confidence=0.8 if self._evidence.overlap(text, source) else 0.6,
            event_id=source.event_id,
            timestamp=source.timestamp,
            speaker=source.name,
            leans_on=lender.event_id if lender else None,
        )
        return statement.model_copy(
            update={"replaces": self._ended(said, statement, source) if category == asked else []}
        )

    def _nearest(self, text: str, source: Event) -> Statement | None:
        """Return the event's local statement that has most words in common with the text."""
        wanted = stems(text)
        shared = [(len(wanted & stems(own.content)), own) for own in self._local if own.event_id == source.event_id]
        count, nearest = max(shared, key=lambda pair: pair[0], default=(0, None))
        return nearest if count else None

    def _own_triples(self, triples: Sequence[Triple], local: Statement | None) -> list[Triple]:
        own = [triple for triple in triples if not self._evidence.is_foreign(in_words(triple))]
        objects = {triple.object.name.casefold() for triple in own}
        spare = local.triples if local and len(own) < len(triples) else []
        return own + [triple for triple in spare if triple.object.name.casefold() not in objects]

    def _ended(self, said: Said, statement: Statement, source: Event) -> list[str]:
        """Only a user's own words end a user's memory, so neither a tool nor a document can have one ended."""
        is_lesson = statement.category == "lesson"
        if not (is_lesson or own_share(statement.content, source) or self._is_answer(statement, source)):
            return []
        named = (self._related[number] for number in said.replaces if number in self._related)
        return [
            memory.id
            for memory in named
            if (memory.category == "lesson") == is_lesson
            and (None in (memory.speaker, statement.speaker) or memory.speaker == statement.speaker)
        ]

    def _is_answer(self, statement: Statement, source: Event) -> bool:
        """A statement made of "Not any more" takes its words from the question."""
        question = self._evidence.question_before(source)
        return bool(question and self._evidence.overlap(statement.content, question))


def _allowed(category: Category, text: str, source: Event) -> Category | None:
    """Return the category that the source can vouch for, or None if the statement must go."""
    if not source.is_user_message:
        return category if category == "lesson" and (source.role == "agent" or source.type == "observation") else None
    if category == "lesson" or (category == "instruction" and not is_quoted_from(text, source)):
        return "episode" if own_share(text, source) >= _MOSTLY else None
    return category


def _without_text(listed: Sequence[Said]) -> Iterator[SaidTriple]:
    for said in listed:
        if not said.text:
            yield from (triple.model_copy(update={"turn": said.turn}) for triple in said.triples or ())


def _days(given: str, source: Event) -> Days | None:
    with suppress(ValueError):
        days = [date.fromisoformat(day) for day in _DAY.findall(given)]
        is_near = all(abs(day.year - said_at(source).year) <= _MAX_YEARS_AWAY for day in days)
        if len(days) in (1, 2) and days[0] <= days[-1] and is_near:
            return Days(start=days[0], end=days[-1])
    return None
