"""Whose index the API keeps, and how small."""

from memstream.recall.retrieve import index_cache, pace
from memstream.recall.retrieve.user_index import UserIndex
from memstream.schemas.ids import User
from support.conversations import say


async def two_users(pump, user, monkeypatch):
    """Return them with a cache that holds either, but not both."""
    users = [User("default", f"{user}-{number}") for number in range(2)]
    for one in users:
        await pump.ingest(say(one.user_id, *["Hello"] * 30))
    monkeypatch.setattr(index_cache, "cache_units", lambda _: 60)
    return users


async def test_room_is_made_while_an_index_loads_and_not_only_afterwards(pump, user, reader, monkeypatch):
    first, second = await two_users(pump, user, monkeypatch)
    cache, add_event, has_first = reader.retriever.indexes, UserIndex.add_event, []
    async with cache.open(first):
        pass

    def watch(*arguments, **options):
        has_first.append(cache.last_used(first, None) is not None)
        add_event(*arguments, **options)

    monkeypatch.setattr(UserIndex, "add_event", watch)
    for name in ("_FIRST_SECONDS", "_SLICE_SECONDS"):
        monkeypatch.setattr(pace, name, 0)
    async with cache.open(second):
        assert (len(has_first), has_first[0], has_first[-1]) == (30, True, False)


async def test_an_index_that_is_being_read_is_kept_until_a_later_read_needs_its_room(pump, user, reader, monkeypatch):
    first, second = await two_users(pump, user, monkeypatch)
    cache = reader.retriever.indexes
    async with cache.open(first), cache.open(second):
        assert cache.last_used(first, None)
    async with cache.open(second):
        assert not cache.last_used(first, None)


async def test_stored_documents_share_their_sets_of_fields_and_still_change_alone(pump, user):
    for content in ("I keep bees", "The ferry leaves at noon"):
        await pump.command("remember", user, content=content)
    one, other = await pump.stores.mongo.memories.of_user(User("default", user))
    assert one.model_fields_set is other.model_fields_set
    assert one.observations[0].model_fields_set is other.observations[0].model_fields_set

    before = other.model_dump(exclude_unset=True)
    one.pinned = True
    assert one.model_copy(update={"tags": ["garden"]}).pinned
    assert other.model_dump(exclude_unset=True) == before == other.model_dump()
