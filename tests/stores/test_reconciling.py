"""The one method by which repair and `reindex` make a user's vectors agree with MongoDB."""

from datetime import timedelta

import pytest

from memstream.schemas.base import utc_now
from memstream.schemas.ids import User, digest
from memstream.schemas.topics import Job
from memstream.sinks.milvus import Passage, Space
from memstream.sinks.vectors import Encoder, VectorIndex
from support.conversations import numbered, say
from support.documents import handbook


@pytest.mark.parametrize("space", Space)
async def test_missing_outdated_and_stray_vectors_are_all_put_right(pump, user, steady, space):
    await pump.ingest([*numbered([user], 18), *say(user, handbook(4))])
    owner, milvus = User("default", user), pump.stores.milvus
    right, index = await milvus.digests_of(space, owner), VectorIndex(space, pump.stores, Encoder(steady))
    missing, outdated, *_ = right
    await milvus.delete(space, [missing])
    await index.ensure([Passage(key, "wrong", owner, "", key, utc_now()) for key in (outdated, digest(user))])

    assert await index.reconcile(owner) == len(right)
    assert await milvus.digests_of(space, owner) == right

    await milvus.delete(space, [outdated])  # which this index has now cached
    await index.reconcile(owner)
    assert await milvus.digests_of(space, owner) == right


async def test_a_chain_that_is_revived_while_its_vectors_are_deleted_keeps_them(new_pump, steady, monkeypatch):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I keep bees"))
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
    await pump.run()
    owner, index = User("default", "ana"), VectorIndex(Space.EVENTS, pump.stores, Encoder(steady))
    await index.ensure([Passage.of(event) for event in await pump.stores.mongo.events.after(owner, 0)])
    delete = pump.stores.milvus.delete

    async def revive_then_delete(*arguments):
        assert rig.mongo.cognitive_chains.update_one({}, {"$set": {"status": "active"}}).modified_count == 1
        await delete(*arguments)

    monkeypatch.setattr(pump.stores.milvus, "delete", revive_then_delete)
    await index.reconcile(owner)
    assert set(rig.vectors("stm_embeddings")) == {"e-0"}
