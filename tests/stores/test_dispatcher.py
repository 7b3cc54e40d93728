"""What the dispatcher does for every stage, shown on a stage whose handlers only take notes."""

import pytest

from memstream.schemas.base import Position, utc_now
from memstream.schemas.errors import Conflict
from memstream.schemas.ids import User
from memstream.schemas.internal import Close, MemoriesRead, Recalled, RepairRequest, SegmentClosed, Tick
from memstream.schemas.topics import Job, StageName, Topic
from memstream.sinks.mongo.collection import USERS_PER_PAGE
from memstream.streams import record as record_module
from memstream.streams.record import Record
from memstream.streams.stage import DispatchingStage, Handlers, JobHandler
from support.conversations import say


class NoteTaker(DispatchingStage):
    name = StageName.FORMATION

    def __init__(self, stores, users=(), meanwhile=None):
        self.calls, self.cache_drops = [], 0

        async def note(*arguments):
            self.calls.append(arguments[-1])
            if meanwhile:
                await meanwhile()
            return []

        async def find_users(tick, page):
            return list(users)

        messages = {SegmentClosed: note, Close: note, Recalled: None}
        super().__init__(stores, Handlers(messages, {Job.PROMOTE: JobHandler(find_users, note)}, note, note))

    def drop_caches(self):
        self.cache_drops += 1


def records(*messages):
    values = (m if isinstance(m, bytes) else m.model_dump_json().encode() for m in messages)
    return [Record(Position(topic="test", partition=0, offset=n), value) for n, value in enumerate(values)]


def closed(user, segment_id="s"):
    return SegmentClosed(user_id=user, segment_id=segment_id)


def tick():
    return Tick(id="t", job=Job.PROMOTE, partition=0, now=utc_now())


async def test_neighbours_of_one_type_reach_their_handler_together_and_in_order(stores, user):
    stage, close = NoteTaker(stores), Close(user_id=user, command_id="c")
    await stage.process(records(closed(user, "1"), closed(user, "2"), close, closed(user, "3")))
    expected = [[closed(user, "1"), closed(user, "2")], [close], [closed(user, "3")]]
    assert [run.messages for run in stage.calls] == expected


async def test_a_type_is_skipped_only_if_the_table_says_so(stores, user):
    stage = NoteTaker(stores)
    assert await stage.process(records(Recalled(user_id=user, id="r", chain_ids=[], at=utc_now()))) == []
    with pytest.raises(KeyError):
        await stage.process(records(MemoriesRead(user_id=user, id="r", memory_ids=[], at=utc_now())))
    assert stage.calls == []


@pytest.mark.parametrize("kind", ["message", "job", "repair"])
async def test_a_handler_that_an_erasure_overtakes_starts_the_purge_again(pump, user, kind):
    message = {"message": closed(user), "job": tick(), "repair": RepairRequest(user_id=user)}[kind]
    stage = NoteTaker(pump.stores, [User("default", user)], meanwhile=lambda: pump.command("erase", user))
    with pytest.raises(Conflict):
        await stage.process(records(message))
    first, again = pump.messages(Topic.TO_CHAIN_BREAK, kind="purge")
    assert (again["tombstone_id"], again["command"]) == (first["tombstone_id"], None)


async def test_a_run_of_repair_requests_drops_the_caches_once_and_repairs_each_user_once(stores):
    stage = NoteTaker(stores)
    await stage.process(records(*(RepairRequest(user_id=name) for name in ("ana", "ben", "ana"))))
    assert (stage.cache_drops, stage.calls) == (1, [User("default", "ana"), User("default", "ben")])


async def test_a_repair_is_asked_for_each_user_whatever_else_the_batch_held(stores):
    requests = NoteTaker(stores).repair_requests(records(closed("ana"), tick(), b"{broken", closed("ana", "2")))
    assert [(topic, message) for topic, message, *_ in requests] == [(Topic.TO_FORMATION, RepairRequest(user_id="ana"))]


@pytest.mark.parametrize(("count", "goes_on"), [(USERS_PER_PAGE - 1, False), (USERS_PER_PAGE, True)])
async def test_a_job_goes_on_in_another_tick_after_a_full_page(stores, count, goes_on):
    users = [User("default", f"paged-{number}") for number in range(count)]
    following = await NoteTaker(stores, users).process(records(tick()))
    assert [outgoing.message.after for outgoing in following] == ([users[-1].key] if goes_on else [])


async def test_chain_break_parses_a_record_once(pump, user, monkeypatch):
    pump.publish(say(user, "I keep bees", "They swarmed in May"))
    await pump.run(skip=[StageName.CHAIN_BREAK])
    stage, batch, parsed = pump.stages[StageName.CHAIN_BREAK], pump.topics[Topic.TO_CHAIN_BREAK], []
    parse = record_module._MESSAGE.validate_json
    monkeypatch.setattr(record_module._MESSAGE, "validate_json", lambda value: parsed.append(value) or parse(value))

    stage.look_ahead([], batch)
    stage.look_ahead(batch, [])
    await stage.process(batch)
    stage.repair_requests(batch)
    assert parsed == [record.value for record in batch]
