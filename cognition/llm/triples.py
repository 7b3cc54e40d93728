"""A reply's triples, brought inside the graph's ontology."""

import re
from typing import get_args

from ...schemas.events import Event
from ...schemas.facts import Entity, EntityKind, Relation, Triple
from ..language.text import clip
from ..reading.triples import THE_USER
from ..redaction import REDACTED
from .reply import SaidTriple

MAX_NAME_CHARS = 80
_SELF = {"user", "the user", "i", "we", "me"}


def as_triple(said: SaidTriple, source: Event) -> Triple | None:
    speaker = Entity(name=source.name, kind="Identities") if source.name and source.name.strip() else THE_USER
    subject, thing = _entity(said.subject, said.subject_kind, speaker), _entity(said.object, said.object_kind, speaker)
    if not subject or not thing or subject.name == thing.name:
        return None
    predicate = _snake(said.predicate or "") or _snake(said.relation) or "relates_to"
    relation: Relation = next((r for r in get_args(Relation) if r.lower() == _snake(said.relation)), "RELATES_TO")
    return Triple(subject=subject, predicate=predicate, relation=relation, object=thing)


def in_words(triple: Triple) -> str:
    return f"{triple.subject.name} {triple.predicate.replace('_', ' ')} {triple.object.name}"


def is_stated_by(triple: Triple, text: str) -> bool:
    return triple.object.name.casefold() in text.casefold()


def _entity(name: str, kind: str | None, speaker: Entity) -> Entity | None:
    if name.casefold() in {*_SELF, speaker.name.casefold()}:
        return speaker
    if not re.search(r"\w", name) or REDACTED in name:
        return None
    known: EntityKind = next((k for k in get_args(EntityKind) if k.lower() == (kind or "").lower()), "Concepts")
    return Entity(name=clip(name, MAX_NAME_CHARS), kind=known)


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:40]
