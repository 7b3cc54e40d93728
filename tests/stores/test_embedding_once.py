"""The stages of one process share the vectors of sentences."""

from memstream.cognition.language.text import words
from memstream.schemas.ids import User
from support.conversations import demo, say
from support.documents import handbook
from support.pump import CountingEmbedder, Pump


async def test_events_passages_statements_and_summaries_take_one_pass_over_the_words(stores, steady, user):
    turns = [one for one in demo("default") if isinstance(one.get("content"), str) and one.get("role") == "user"]
    texts = [*dict.fromkeys(one["content"] for one in turns), handbook(sections=6)]
    model = CountingEmbedder(steady)
    await Pump(stores, model).ingest(say(user, *texts, name="Ana"))

    owner = User("default", user)
    assert len(await stores.mongo.memories.of_user(owner)) > 5
    assert len(await stores.mongo.chains.of_user(owner)) > 1
    assert len(set(model.texts)) == len(model.texts)
    assert len(words(" ".join(model.texts))) < 1.1 * len(words(" ".join(texts)))
