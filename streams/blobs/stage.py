"""The blob sink: bundle what was archived, then free its vectors and original payloads. It also writes search pages."""

from functools import partial

from ...schemas.chains import Chain, Segment
from ...schemas.internal import PagesDue
from ...schemas.results import ChainResult, SegmentResult
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.search_pages import PageWriter
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, restore_vectors
from ..paging import ask_for_pages
from ..stage import DispatchingStage, Handler, Handlers, Run, count_decision, one_by_one
from .bundles import archive
from .erasure import erase_blobs
from .intake_wait import IntakeWait


class BlobSink(DispatchingStage):
    name = StageName.BLOBS

    def __init__(self, stores: Stores, encoder: Encoder) -> None:
        self._mongo = stores.mongo
        self._encoder = encoder
        messages: dict[type, Handler] = dict.fromkeys([ChainResult, SegmentResult], one_by_one(self._on_archived))
        messages[PagesDue] = self._write_pages
        erase = partial(erase_blobs, stores=stores, encoder=encoder, intake=IntakeWait(stores))
        super().__init__(stores, Handlers(messages, jobs={}, erase=erase, repair=None))

    async def _write_pages(self, run: Run[PagesDue]) -> list[Outgoing]:
        """What is left for a user queues behind the messages that have come meanwhile."""
        writers = {due.user: PageWriter(due.user, self._stores, self._encoder) for due in run.messages}
        for user in {due.user for due in run.messages if due.after_sweep}:
            await writers[user].renew()
        return ask_for_pages([user for user, writer in writers.items() if await writer.extend()])

    async def _on_archived(self, message: ChainResult | SegmentResult) -> list[Outgoing]:
        subject = await self._read(message)
        # Only a chain can be revived and archived again. A segment's version also rises when it is read again.
        if (
            subject
            and subject.status == "archived"
            and (isinstance(subject, Segment) or subject.version == message.version)
        ):
            await archive(subject, self._stores)
            count_decision(self.name, "bundled")
            subject = await self._read(message)
        else:
            count_decision(self.name, "outdated")
        # The chain may have been revived while its vectors were being deleted, here or in a run that then crashed.
        if isinstance(subject, Chain) and subject.status == "active":
            await restore_vectors(subject, self._stores, self._encoder)
        return []

    async def _read(self, message: ChainResult | SegmentResult) -> Chain | Segment | None:
        collection = self._mongo.chains if isinstance(message, ChainResult) else self._mongo.segments
        return await collection.one(message.user, message.subject_id)
