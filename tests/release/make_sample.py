"""Run this version on invented conversations, stop it with work waiting for every stage, and save all that it holds.

Each stage has a process of its own, and they are stopped from the last to the first, so that messages pile up in front
of each in turn. Each user is there to show one thing, and `test_upgrade.py` looks for it under their name.
"""

import base64
import json
import os
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import get_args

from memstream.ops.local.processes import Supervisor
from memstream.ops.local.servers import Broker, Servers
from memstream.schemas.internal import InternalMessage
from memstream.schemas.settings import Settings
from memstream.schemas.topics import STAGE_INPUTS, Job
from memstream.sinks.kafka.publisher import Outgoing
from support.rig import Rig, succeeded
from support.waiting import wait_for

from .sample import FOLDER, INPUT_TOPICS, PARTITIONS, PAYLOAD, TENANT, committed_offsets, save
from .surface import PROJECT

BEES = [
    "My bees swarmed out of the north hive in May. I keep bees.",
    "Bees swarm when the hive is crowded, so give the hive more frames before May.",
    "I added four frames to the north hive, and here is the log of the hive.",
    "With nine frames in the hive, the bees have room and should stop swarming.",
]
POSTGRES = [
    "Postgres vacuum is slow on the orders table. I use Postgres.",
    "Lower the autovacuum scale factor for the Postgres orders table, so that each vacuum has less to do.",
]
TIDES = [  # this states no fact, so only its heat can promote it
    "Why are spring tides higher than neap tides in the harbour?",
    "At spring tides the sun and the moon pull in line, so the tides in the harbour rise higher than at neap tides.",
]
SETTINGS = {
    "MEMSTREAM_PARTITIONS": PARTITIONS,
    "MEMORY_OS_PROMOTER_THRESHOLD": 1,  # only segments with facts are promoted
    "MTM_ARCHIVE_SCAN_DAYS": 0,  # with the next, the archive job takes every chain that there is
    "MTM_FREEZING_POINT": 1,
}


class Story:
    def __init__(self, rig):
        self.rig = rig
        self.workers = {name: rig.start_worker("--stages", name, wait=False) for name in map(str, STAGE_INPUTS)}
        self.api = rig.start_api().http
        self.idle_records = {}  # by topic, those that a stage has read, but that changed nothing
        for worker in self.workers.values():
            worker.wait_ready()

    def tell(self):
        self.with_every_stage()
        for stage, step in {
            "blobs": self.without_blobs,
            "graph": self.without_graph,
            "formation": self.without_formation,
            "chain-break": self.without_chain_break,
        }.items():
            self.stop(stage)
            step()
        self.stop("intake")
        self.stop("commands")
        self.say("ida", "late", ["The ferry leaves at noon."], close=False)
        self.command("ida", "remember", "late", content="I own a green canoe")

    def with_every_stage(self):
        for user in ("ana", "dov", "max", "rey", "zoe", "ben"):
            self.say(user, "bees", BEES)
        self.remember("max", "I collect stamps")
        succeeded(self.rig.cli("reindex"))  # for the record of its progress
        before = {name: self.rig.vectors(name, user_id="max") for name in self.rig.milvus.list_collections()}
        self.tick(Job.ARCHIVE)
        self.command("max", "delete", "delete", memory_id=self.memory("max", "I collect stamps")["_id"])
        for name, rows in before.items():  # as a worker would that woke from a freeze, and wrote these late
            self.rig.milvus.upsert(name, list(rows.values()))

        self.command("zoe", "erase", "erase")
        self.tick(Job.SWEEP, later=timedelta(minutes=10))
        self.keep_waiting("internal.chain-break", kind="purge", last=True)
        self.say("ana", "secret", ["The spare key is under the blue flowerpot. I own a kayak."])
        self.command("ana", "erase", "erase", session_id="secret")

        self.rig.publish([{"tenant_id": TENANT, "user_id": "ana", "role": "nobody", "content": "This is refused."}])
        self.settle()
        succeeded(self.rig.cli("dlq", "replay"))

    def without_blobs(self):
        self.say("bea", "bees", BEES)
        self.say("bea", "greeting", ["hi"])
        self.tick(Job.ARCHIVE)
        self.command("ben", "erase", "erase")

        for user in ("ana", "eli", "gus", "ned", "hal", "lou"):
            self.say(user, "postgres", POSTGRES)
        self.say("ana", "greeting", ["hi"])
        self.remember("ana", "I live in Porto", timestamp=_in(timedelta(days=-90)).isoformat())
        self.remember("ana", "I live in Ghent now", tags=["home"], metadata={"form": "address"}, pinned=True)
        self.remember("ana", "The plumber comes on Friday", ttl=3600)
        session = self.call("POST", "sessions", "ana", agent_id="helper", metadata={"channel": "web"})["sessionId"]
        turn = {"user_message": "How do I prune a pear tree?", "agent_response": "Prune the pear tree in winter."}
        self.api.post(f"/api/v1/sessions/{session}/interactions", json=turn).raise_for_status()

        for text in ("I play the cello", "I am allergic to sesame", "I drive a van", "I grow tomatoes"):
            self.remember("oli", text)
        self.command("oli", "delete", "earlier-delete", memory_id=self.memory("oli", "I grow tomatoes")["_id"])
        self.remember("oli", "I speak Welsh", ttl=3600)
        for user in ("oli", "dan"):
            self.remember(user, "I am a teacher")
            self.remember(user, "I am a musician")
        self.keep_waiting("internal.formation", kind="doubt", user_id="dan")  # with no LLM, it is passed over
        self.command("dan", "promote", "promote", memory_id=self.remember("dan", "I own a tandem", ttl=3600))
        self.keep_waiting("promotions", type="memory.promoted")  # this is the graph stage's own news
        self.remember("jo", "I bake rye bread")

        self.say("cal", "tides", TIDES)
        self.tick(Job.ANALYTICS)
        self.remember("cal", "I use Redis")
        self.remember("cal", "The parcel is at the depot", ttl=3600)
        self.say("cal", "silent", ["The lighthouse needs a new lamp."], close=False)
        self.say("kit", "postgres", POSTGRES, close=False)
        self.say("lou", "open", ["The orders table has a million dead rows."], close=False)

    def without_graph(self):
        self.say("sam", "postgres", POSTGRES)
        self.command("eli", "erase", "erase")
        self.call("GET", f"memories/{self.memory('jo', 'I bake rye bread')['_id']}", "jo")
        self.command("oli", "remember", "remember", content="I own a telescope")
        teacher = {"other_id": self.memory("oli", "I am a teacher")["_id"], "verdict": "compatible"}
        for kind, text, fields in [
            ("update", "I play the cello", {"version": 1, "content": "I play the viola"}),
            ("delete", "I drive a van", {}),
            ("restore", "I grow tomatoes", {}),
            ("promote", "I speak Welsh", {}),
            ("resolve", "I am a musician", teacher),
        ]:
            self.command("oli", kind, kind, memory_id=self.memory("oli", text)["_id"], **fields)
        for job in (Job.SWEEP, Job.DECAY, Job.CONSOLIDATE, Job.ANALYTICS):
            self.tick(job, later=timedelta(days=20), only_for="cal")
        self.mend("internal.graph")

    def without_formation(self):
        self.say("wes", "postgres", POSTGRES)
        self.command("gus", "erase", "erase")
        self.call("POST", "search", "rey", query="Why did the bees swarm out of the hive?", kinds=["chain", "event"])
        self.tick(Job.PROMOTE, only_for="cal")
        self.tick(Job.ARCHIVE, later=timedelta(days=20), only_for="cal")
        self.mend("internal.formation")

    def without_chain_break(self):
        self.say("xia", "bees", BEES, close=False)
        self.command("kit", "close", "close")
        self.command("ned", "erase", "erase")
        self.command("hal", "erase", "erase", event_id="hal-postgres-0")
        self.tick(Job.IDLE, later=timedelta(days=1), only_for="cal")
        self.say("cal", "last", ["The keeper has ordered one."], close=False)
        self.tick(Job.CLOSE, only_for="cal")
        self.mend("internal.chain-break")

    # What the steps are made of

    def say(self, user, session, texts, close=True):
        scope = {"tenant_id": TENANT, "user_id": user, "agent_id": "helper", "session_id": session}
        events = [
            scope | {"event_id": f"{user}-{session}-{n}", "role": "agent" if n % 2 else "user", "content": text}
            for n, text in enumerate(texts)
        ]
        if texts is BEES:
            payload = {"payload": base64.b64encode(PAYLOAD).decode(), "mime_type": "text/csv"}
            events[2] |= payload | {"metadata": {"source": "logbook"}}
        self.rig.publish(events)
        self.settle()
        if close:
            self.command(user, "close", f"close-{session}", session_id=session)

    def command(self, user, kind, command_id, **fields):
        command = {"type": kind, "tenant_id": TENANT, "user_id": user, "command_id": command_id}
        self.rig.publish([command | fields], topic="commands")
        self.settle()

    def call(self, method, path, user, **fields):
        given = {"params" if method == "GET" else "json": {"tenant_id": TENANT, "user_id": user} | fields}
        answer = self.api.request(method, f"/api/v1/{path}", **given).raise_for_status().json()
        self.settle()
        return answer

    def remember(self, user, content, **fields):
        return self.call("POST", "memories", user, content=content, **fields)["id"]

    def memory(self, user, content):
        return self.rig.mongo.memories.find_one({"user_id": user, "content": content})

    def partition_of(self, user):
        key = f"{TENANT}:{user}".encode()
        return next(record.partition() for record in self.rig.records("internal.chain-break") if record.key() == key)

    def tick(self, job, later=timedelta(0), only_for=None):
        """A tick reaches all users of a partition, so a user who gets one alone must have the partition alone."""
        ticks = Outgoing.ticks(job, [self.partition_of(only_for)] if only_for else range(PARTITIONS), _in(later))
        self.rig.with_stores(lambda stores: stores.publisher.publish(ticks))
        self.settle()

    def mend(self, topic):
        """A worker sends this only after a freeze, so it is written here in the worker's place."""
        (model,) = [model for model in get_args(InternalMessage) if _kind_of(model) == "mend"]
        message = model(kind="mend", tenant_id=TENANT, user_id="max").model_dump_json()
        producer = self.rig.producer()
        producer.produce(self.rig.topic(topic), message, f"{TENANT}:max", self.partition_of("max"))
        assert producer.flush(10) == 0

    def keep_waiting(self, topic, **wanted):
        """Count a message as waiting, though it was read, because reading it changed nothing that matters."""
        found = [record for record in self.rig.records(topic) if wanted.items() <= json.loads(record.value()).items()]
        self.idle_records.setdefault(topic, []).append(found[0])

    def settle(self):
        """Messages go down the stages, and some then go back up, so it takes two rounds."""
        for stage in [*self.workers] * 2:
            wait_for(lambda stage=stage: not self.api.get("/api/v1/pipeline").json()["lag"][stage], stage)

    def stop(self, stage):
        self.settle()
        self.workers.pop(stage).child.stop()

    # What is saved

    def records(self):
        found = {topic: self.rig.records(topic) for topic in INPUT_TOPICS}
        for stage, topics in STAGE_INPUTS.items():
            for topic in (str(topic) for topic in topics if topic not in INPUT_TOPICS):
                done = committed_offsets(self.rig, stage, topic)
                waiting = [record for record in self.rig.records(topic) if record.offset() >= done[record.partition()]]
                found[topic] = self.idle_records.get(topic, []) + waiting
        kinds = {json.loads(record.value()).get("kind") for records in found.values() for record in records}
        assert kinds >= set(map(_kind_of, get_args(InternalMessage))), "the story leaves out a kind of message"
        return found

    def notes(self):
        """The keys that were issued, and what this version says about Ana, whom no waiting message concerns."""
        keys = {
            state: json.loads(succeeded(self.rig.cli("keys", "create", "--tenant", TENANT, "--json")))
            for state in ("valid", "revoked")
        }
        succeeded(self.rig.cli("keys", "revoke", keys["revoked"]["id"]))
        paths = ["events", "graph", "commands/erase", "sessions/bees/segments", "memories?include=all"]
        paths += [f"memories/{memory['_id']}/audit" for memory in self.rig.find("memories", user_id="ana")]
        paths += [f"sessions/{session['session_id']}" for session in self.rig.find("sessions", user_id="ana")]
        urls = [f"/api/v1/{path}{'&' if '?' in path else '?'}tenant_id={TENANT}&user_id=ana" for path in paths]
        exported = succeeded(self.rig.cli("export", "--tenant", TENANT, "--user", "ana")).splitlines()
        return {
            "keys": {state: key["key"] for state, key in keys.items()},
            "answers": {url: self.api.get(url).raise_for_status().json() for url in urls},
            "export": [record for record in map(json.loads, exported) if record["kind"] != "blob"],
        }


def _in(later):
    return datetime.now(UTC) + later


def _kind_of(model):
    return get_args(model.model_fields["kind"].annotation)[0]


def main():
    target = FOLDER / f"sample-{PROJECT['version']}.json.gz"
    if target.exists():
        raise SystemExit(f"{target.name} pins a release already. Raise the version in pyproject.toml first.")
    for name in Settings.variables():  # nothing may point this run at a server that it did not start
        os.environ.pop(name, None)
    with Supervisor(Path(tempfile.mkdtemp(prefix="memstream-sample-")), throwaway=True) as supervisor:
        servers = Servers(supervisor)
        servers.environment = servers.start(Broker.KAFKA, Settings.load())
        story = Story(Rig(supervisor, servers, SETTINGS))
        story.tell()
        notes, records = story.notes(), story.records()
        save(story.rig, target, records, notes)
    for topic, kept in records.items():
        messages = [json.loads(record.value()) for record in kept]
        print(topic, dict(Counter(message.get("kind") or message.get("type") for message in messages)))


if __name__ == "__main__":
    main()
