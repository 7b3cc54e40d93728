"""For commands that go through every user, and can go on where an interrupted run stopped."""

from collections.abc import AsyncIterator

from ..schemas.ids import User
from ..sinks.mongo import Mongo
from ..sinks.mongo.collection import USERS_PER_PAGE, Page
from ..sinks.mongo.meta import Resumable
from .console import console


async def resume_point(mongo: Mongo, command: Resumable) -> str:
    if after := await mongo.meta.done_up_to(command):
        console.print("Going on where an earlier run stopped. --restart begins again.")
    return after


async def users_after(mongo: Mongo, after: str) -> AsyncIterator[User]:
    while True:
        page = Page(partition=0, partitions=1, after=after)
        found = {*await mongo.events.users(page), *await mongo.memories.users(page)}
        if not found:
            return
        for user in sorted(found, key=lambda user: user.key)[:USERS_PER_PAGE]:
            yield user
            after = user.key
