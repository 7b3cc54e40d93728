"""An invented user with more messages, topics, facts and edges than one answer of the API holds."""

import itertools
from datetime import UTC, datetime, timedelta

from memstream.schemas.base import utc_now
from memstream.schemas.topics import Job

MAYA = {"tenant_id": "long", "user_id": "maya"}
SESSIONS, TURNS, RECORDS, LINKED = 44, 24, 1_020, 170
POSTGRES_MESSAGES = SESSIONS // 2
OLDEST_FACT = "My first bicycle was a green Raleigh"
LONG_MESSAGE = "The survey of the old mill goes on. " * 180 + "Its waterwheel is made of larch."
SENT_LATE = "We walked across the frozen lake to the lighthouse."

_THINGS = """
    sourdough telescopes beehives kayaks violins tomatoes chess marathons pottery mortgages passports aquariums
    knitting volcanoes espresso bonsai sailing origami taxes puppies glaciers calligraphy drones mushrooms opera
    plumbing fossils tennis wallpaper satellites cheese camping poetry scooters orchids karate libraries candles
    trains coral puzzles tattoos honeymoons chimneys
""".split()
_NAMES = [
    "".join(parts) for parts in itertools.product("BDKLMNRSTV", ["ar", "el", "in", "os"], ["a", "o", "ia", "an", "ek"])
]
_TOOLS = "Rust Kafka Redis Docker Grafana Terraform Figma Python Kotlin Ansible".split()
_START = datetime(2025, 2, 1, 9, tzinfo=UTC)


def _session(number):
    thing, start = _THINGS[number], _START + timedelta(days=4 * number)
    for turn in range(TURNS):
        text = (
            f"Here is tip {turn} on {thing}: good {thing} take patience."
            if turn % 2
            else f"What about {thing}, part {turn}?"
        )
        yield MAYA | {
            "event_id": f"m-{number}-{turn}",
            "session_id": f"s-{number}",
            "role": "agent" if turn % 2 else "user",
            "content": f"I use Postgres. {text}" if (turn, number % 2) == (0, 0) else text,
            "timestamp": (start + timedelta(minutes=turn)).isoformat(),
        }


def _said(event_id, text, timestamp, session_id, **fields):
    return MAYA | {"event_id": event_id, "content": text, "timestamp": timestamp, "session_id": session_id} | fields


def remembered(owner, text, timestamp, **fields):
    return owner | {"type": "remember", "memory_type": "long-term", "content": text, "timestamp": timestamp} | fields


def flagged_pair(owner, earlier, later):
    """An import names the pair itself, so no test depends on what the judge makes of the words."""
    marks = [{"id": earlier}, {"id": later, "contradicts": [earlier]}]
    for text, day, mark in zip((earlier, later), ("2025-03-01", "2025-04-01"), marks, strict=True):
        yield remembered(owner, text, day, imported=mark | {"updated_at": day})


def _records():
    """A key keeps each apart from the others, however alike they are."""
    for number in range(RECORDS):
        text = f"{_NAMES[number]} uses {_TOOLS[number % 10]}" if number < LINKED else f"Parcel {number} came by post"
        when = (_START + timedelta(hours=4 * number)).isoformat()
        yield remembered(MAYA, text, when, key=f"record-{number}", category="profile" if number < LINKED else "episode")


def store(rig):
    """It archives every chain that the deployment has, so call it first."""
    early, late = ([event for number in part for event in _session(number)] for part in (range(8), range(8, SESSIONS)))
    rig.ingest(early)
    rig.job(Job.ARCHIVE, utc_now() + timedelta(days=400))
    facts = [remembered(MAYA, OLDEST_FACT, "2019-05-01"), *_records()]
    facts += [*flagged_pair(MAYA, "My desk is by the window", "My desk is by the door")]
    facts += [*flagged_pair(MAYA, "The spare key is under the mat", "The spare key is in the shed")]
    facts += [remembered(MAYA, "The shop's database is SQLite", "2025-05-01", scope="shop")]
    rig.publish(facts, "commands")
    others = [
        _said("long", LONG_MESSAGE, "2025-03-03T12:00:00Z", "mill", role="agent"),
        _said("scoped", "The shop opens at nine.", "2025-05-02T12:00:00Z", "shop", scope="shop"),
        _said("in-winter", SENT_LATE, "2025-01-05T12:00:00Z", "lake"),
        _said("in-spring", "The lake has thawed.", "2025-01-25T12:00:00Z", "lake"),
    ]
    rig.ingest([*late, *others])
