"""Workarounds for aiokafka. Importing this applies them to every client, Faust's too."""

import time
from typing import Any

import aiokafka.consumer.consumer
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.errors import KafkaError

_IDLE_AFTER_SECONDS = 3


class _Fetcher(Fetcher):
    idle_wait_ms: int | None = None  # replaces `fetch_max_wait_ms` once nothing has happened for a while
    _assignment: Any = None
    _busy_at = 0.0

    def _get_actions_per_node(self, assignment: Any) -> Any:
        """A broker answers a connection's requests in order. So a fetch may be held long only if no other will be
        needed meanwhile, which is when it names every partition.
        """
        if self._records or assignment is not self._assignment or not self._can_fetch_all(assignment):
            self._assignment, self._busy_at = assignment, time.monotonic()
        if not self.idle_wait_ms or time.monotonic() < self._busy_at + _IDLE_AFTER_SECONDS:
            return super()._get_actions_per_node(assignment)
        usual = self._fetch_max_wait_ms, self._fetcher_timeout
        self._fetch_max_wait_ms, self._fetcher_timeout = self.idle_wait_ms, 2 * self.idle_wait_ms / 1000
        try:
            return super()._get_actions_per_node(assignment)
        finally:
            self._fetch_max_wait_ms, self._fetcher_timeout = usual

    def _can_fetch_all(self, assignment: Any) -> bool:
        leader_of = self._client.cluster.leader_for_partition
        return all(
            assignment.state_value(tp).has_valid_position and leader_of(tp) not in (None, -1) for tp in assignment.tps
        )

    async def _proc_offset_request(self, node_id: Any, topic_data: Any) -> Any:
        """With no committed offset, aiokafka asks a former leader until its metadata expires, in five minutes."""
        try:
            return await super()._proc_offset_request(node_id, topic_data)
        except KafkaError:
            self._client.force_metadata_update()
            raise


aiokafka.consumer.consumer.Fetcher = _Fetcher  # pyright: ignore[reportPrivateImportUsage]
