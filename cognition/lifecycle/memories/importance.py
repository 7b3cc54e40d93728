"""Which tier a memory belongs in, how much it matters, and when it no longer does. The formulas are Engram's."""

import math
import re
from datetime import datetime, timedelta

import numpy as np

from ....schemas.base import as_instant
from ....schemas.errors import BadInput
from ....schemas.limits import LONGEST_KEYED_TTL_SECONDS, LONGEST_TTL_SECONDS, SHORTEST_TTL_SECONDS
from ....schemas.memories import Memory, Tier
from ....schemas.settings import Settings
from ...ranking.columns import Column
from ...reading.quality import cue_bonus

_PASSING = re.compile(
    r"\b(?:today|tonight|tomorrow|right now|currently|at the moment|working on|in progress"
    r"|just (?:started|finished|did|updated)|this (?:morning|afternoon|evening|week)|temporary|reminder"
    r"|don['’]?t forget)\b",
    re.IGNORECASE,
)
_WEIGHTY_TAGS = {"critical", "important", "pinned"}
_RECENCY_HALF_LIFE = timedelta(days=30)


def choose_tier(content: str, ttl: float | None, *, pinned: bool) -> Tier:
    return "short-term" if ttl is not None or (not pinned and _PASSING.search(content)) else "long-term"


def expiry(ttl: float | None, now: datetime, settings: Settings, *, has_key: bool = False) -> datetime:
    """A caller who gives a key keeps records here, so their `ttl` is obeyed or refused, and never clamped."""
    seconds = settings.short_term_ttl_seconds if ttl is None else ttl
    if has_key and not 0 < seconds <= LONGEST_KEYED_TTL_SECONDS:
        raise BadInput("invalid_field", f"`ttl`: it must be above 0, and {LONGEST_KEYED_TTL_SECONDS:,} at most")
    if has_key:
        return as_instant(now + timedelta(seconds=seconds))
    return now + timedelta(seconds=round(min(max(seconds, SHORTEST_TTL_SECONDS), LONGEST_TTL_SECONDS)))


def importance(memory: Memory, now: datetime, settings: Settings) -> float:
    """Score a memory from 0 to 1. Each time that it was said again counts as a read."""
    uses = memory.access_count + len(memory.observations) - 1
    score = 0.35 + min(0.25, 0.04 * math.log2(uses + 1))
    score += cue_bonus(memory.content)
    score += 0.08 * any(tag.lower() in _WEIGHTY_TAGS for tag in memory.tags)
    if memory.pinned:
        return round(min(1.0, max(0.9, score + 0.25)), 4)
    used_at = max(memory.observations[-1].recorded_at, memory.last_accessed_at or memory.created_at)
    idle_days = max(0.0, (now - used_at) / timedelta(days=1)) if memory.fades else 0
    if days := memory.refers_to:  # a plan does not start to fade until its day has passed
        idle_days = min(idle_days, max(0, (now.date() - days.end).days))
    return round(min(1.0, score * 0.5 ** (idle_days / settings.importance_half_life_days)), 4)


def has_earned_promotion(memory: Memory, settings: Settings) -> bool:
    """The memory is scored as of its last read, so that a late job decides as a prompt one would."""
    return (
        (memory.type, memory.status) == ("short-term", "active")
        and not memory.key  # it expires when its caller said
        and memory.access_count >= settings.promotion_reads
        and importance(memory, memory.last_accessed_at or memory.created_at, settings) >= settings.promotion_importance
    )


def may_be_pruned(memory: Memory, now: datetime, settings: Settings) -> bool:
    """The profile and instructions are never pruned: an allergy stays true even if nobody asks about it."""
    here_since = memory.observations[0].recorded_at if memory.imported else memory.created_at
    return (
        memory.fades
        and importance(memory, now, settings) < settings.prune_importance
        and now - here_since >= timedelta(days=settings.prune_age_days)
    )


def ranking_weights(age_seconds: Column, importances: Column) -> Column:
    """Return a factor from 0.7 to 1 for each match. Adding it instead would lift memories that do not match at all."""
    recency = 0.5 ** np.maximum(0.0, age_seconds / _RECENCY_HALF_LIFE.total_seconds())
    return 0.7 + 0.2 * recency + 0.1 * importances
