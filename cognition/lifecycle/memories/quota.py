"""What happens when a tier is full."""

from datetime import datetime

from ....schemas.errors import BadInput
from ....schemas.memories import CURRENT, Memory, Tier
from .user_memories import Cause, UserMemories


def make_room(memories: UserMemories, tier: Tier, cause: Cause) -> bool:
    """Return whether the tier can take one more memory. If it is full, its least important episode is pruned."""
    rows, excess = memories.rows.values(), memories.held[tier] - memories.settings.memory_quota
    if excess < 0:
        return True
    if tier == "short-term":
        return sum(row.status in CURRENT and row.expired(cause.now) for row in rows) > excess
    weakest = None
    for row in rows:  # the score is compared first, since it rules out most rows at the least cost
        if weakest is None or (row.importance <= weakest.importance and _standing(row) < _standing(weakest)):
            weakest = row if _may_give_way(row) and not memories.has_replaced_another(row) else weakest
    if weakest:
        memories.put(weakest.model_copy(update={"status": "pruned"}), "prune", cause)
    return weakest is not None


def require_room(memories: UserMemories, tier: Tier, cause: Cause) -> None:
    if not make_room(memories, tier, cause):
        quota = memories.settings.memory_quota
        raise BadInput("quota_exceeded", f"this user has {quota:,} {tier} memories: delete some, or raise the quota")


def _standing(memory: Memory) -> tuple[float, datetime, str]:
    return memory.importance, memory.valid_from, memory.id


def _may_give_way(memory: Memory) -> bool:
    """What came from a conversation is still in its event. A direct write is nowhere else."""
    return memory.is_current_fact and memory.fades and not any(seen.position for seen in memory.observations)
