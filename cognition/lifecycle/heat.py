"""Heat: a forgetting curve that each recall flattens.

It counts from ingestion or the last recall, never from event time, so imported history starts warm.
"""

import math
from datetime import datetime, timedelta

from ...schemas.chains import Chain
from ...schemas.settings import Settings

_MAX_STRENGTH = 1e6  # thousands of years; without it, daily recalls would overflow a float


def last_touched(chain: Chain) -> datetime:
    return max(chain.last_ingested_at, chain.last_accessed_at or chain.last_ingested_at)


def heat(chain: Chain, now: datetime, settings: Settings) -> float:
    base = (
        settings.heat_weight_intrinsic * chain.intrinsic_importance + settings.heat_weight_density * chain.density_score
    )
    idle_hours = max(0.0, (now - last_touched(chain)) / timedelta(hours=1))
    return round(min(1.0, base) * math.exp(-idle_hours / (settings.heat_decay_tau_hours * chain.recall_strength)), 6)


def recalled(chain: Chain, at: datetime, settings: Settings) -> Chain:
    """Restart the clock. Strength grows only if the previous recall was at least the cooldown ago."""
    previous = chain.last_accessed_at
    if previous and at <= previous:
        return chain
    spaced = previous is None or at - previous >= timedelta(hours=settings.heat_cooldown_hours)
    strength = min(_MAX_STRENGTH, chain.recall_strength * (settings.heat_recall_growth if spaced else 1))
    return chain.model_copy(update={"last_accessed_at": at, "recall_strength": strength})


def is_cold(chain: Chain, now: datetime, settings: Settings) -> bool:
    idle = now - last_touched(chain) > timedelta(days=settings.archive_idle_days)
    return idle and heat(chain, now, settings) < settings.freezing_point
