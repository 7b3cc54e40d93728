"""Which worker gets which partition."""

import os
import socket
from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class ProcessRangeAssignor(RangePartitionAssignor):
    """Kafka's `range`, with the members in the order of their processes.

    `range` gives partition n of all a group's topics to one member, so a stage with two topics has one owner a user.
    But it orders the members by their ids, which are random in each group. Ordered by process, every stage of a user
    runs in one process, and finds the vectors that the stage before it cached.

    The protocol's name stays `range`, so workers of earlier releases can be in the group, and can lead it.
    """

    @classmethod
    def metadata(cls, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        process = f"{socket.gethostname()}:{os.getpid()}"
        return ConsumerProtocolMemberMetadata(cls.version, list(topics), process.encode())

    @classmethod
    def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, ConsumerProtocolMemberAssignment]:
        ordered = sorted(members, key=lambda member: (members[member].user_data or b"", member))
        places = {f"{place:09}": member for place, member in enumerate(ordered)}
        assigned = super().assign(cluster, {place: members[member] for place, member in places.items()})
        return {member: assigned[place] for place, member in places.items()}
