"""What happens when a tier is full."""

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
    spare = (row for row in rows if _may_give_way(row) and not memories.has_replaced_another(row))
    if weakest := min(spare, key=lambda row: (row.importance, row.valid_from, row.id), default=None):
        memories.put(weakest.model_copy(update={"status": "pruned"}), "prune", cause)
    return weakest is not None


def require_room(memories: UserMemories, tier: Tier, cause: Cause) -> None:
    if not make_room(memories, tier, cause):
        quota = memories.settings.memory_quota
        raise BadInput("quota_exceeded", f"this user has {quota:,} {tier} memories: delete some, or raise the quota")


def _may_give_way(memory: Memory) -> bool:
    """What came from a conversation is still in its event. A direct write is nowhere else."""
    return memory.is_current_fact and memory.fades and not any(seen.position for seen in memory.observations)
