"""How much the fault run streams, and which faults it makes how often."""

from typing import NamedTuple

from . import faults

STORES = ("kafka", "mongo", "redis", "milvus", "blobs")  # as health names them


class Plan(NamedTuple):
    events: int
    users: int
    faults: dict  # how often each comes, by its function and arguments
    erasures: int  # besides those behind transactions; of a scope, a user and a session in turn
    replicated: bool
    settings: dict
    turns_in_a_row: int = 1
    small_talk: float = 0

    def scaled(self, scale):
        """Every kind of fault still comes at least once."""

        def times(count, least):
            return max(least, round(count * scale))

        return self._replace(
            events=times(self.events, 1_000),
            users=times(self.users, 12),
            faults={fault: times(count, 1) for fault, count in self.faults.items()},
            erasures=times(self.erasures, 3),
        )


LONG = Plan(
    events=50_000,
    users=100,
    faults={
        (faults.kill_worker,): 14,
        (faults.freeze_worker,): 6,
        (faults.add_and_remove_worker,): 8,
        **{(faults.kill_store, store): 3 if store in ("redis", "milvus") else 1 for store in STORES},
        **{(faults.kill_store_for_long, store): 1 for store in STORES},
        **{(faults.freeze_store, store): 1 for store in STORES},
        **{(faults.freeze_store_for_long, store): 1 for store in STORES},
        (faults.fill_redis,): 5,
        (faults.make_redis_read_only,): 4,
        (faults.refuse_blob_writes,): 5,
        (faults.kill_leader,): 6,
        (faults.freeze_leader,): 2,
        (faults.kill_coordinator,): 4,
        (faults.kill_controller,): 4,
        (faults.kill_primary,): 8,
        (faults.freeze_primary,): 2,
        (faults.erase_behind_transaction, "committed"): 4,
        (faults.erase_behind_transaction, "aborted"): 4,
    },
    erasures=20,
    replicated=True,
    settings={
        "MEMSTREAM_SESSION_TIMEOUT_SECONDS": 6,
        "MEMSTREAM_STORE_TIMEOUT_SECONDS": 10,
        "MEMSTREAM_EMBEDDER_THREADS": 1,
        "MEMSTREAM_SEARCH_WHOLE_EVENTS": 400,  # so that its users come to have search pages
    },
    # Replicating the memories' writes takes most of the run's time, and these make fewer for each event.
    turns_in_a_row=20,
    small_talk=0.6,
)

SHORT = Plan(
    events=900,
    users=12,
    faults={
        (faults.kill_worker,): 1,
        (faults.freeze_worker,): 1,
        (faults.add_and_remove_worker,): 1,
        **{(faults.kill_store, store): 1 for store in STORES},
    },
    erasures=2,
    replicated=False,
    settings={"MEMSTREAM_STORE_TIMEOUT_SECONDS": 3, "MEMSTREAM_BATCH_SIZE": 16},
)
