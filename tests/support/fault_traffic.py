"""What the fault run publishes, and so what the stores must hold at its end."""

import json

from memstream.schemas.ids import DEFAULT, User

from .workload import events_for

ERASED_WORD = "Zanzibar"  # in every text that is erased or aborted, and in no other

_PATIENCE_SECONDS = 300
_SCOPES = (None, None, "billing", "shop")


class Traffic:
    def __init__(self, rig, dice, plan, seed):
        self._rig, self._dice = rig, dice
        self.users = [f"user-{number}" for number in range(plan.users)]
        # Faults take more events than planned on a fast machine.
        self._stream = events_for(self.users, 2 * plan.events, seed, plan.turns_in_a_row, plan.small_talk, _SCOPES)
        self.streamed, self._latest = 0, []
        self._others = []  # events that must be stored too, of the users that erasures and transactions bring
        self.commands, self.partly_erased = [], set()
        self._producer = rig.producer(**{"enable.idempotence": True, "message.timeout.ms": 0})
        self._undelivered = []
        self._live_keys = set()

    @property
    def events(self):
        return self._stream[: self.streamed] + self._others

    def feed(self, count):
        """The next events, some repeats of earlier ones, a direct write, and some writes by key."""
        self._latest = self._stream[self.streamed : self.streamed + count]
        self.streamed += len(self._latest)
        repeats = [self._stream[self._dice.randrange(self.streamed)] for _ in range(3)]
        self._produce("events", self._latest + repeats)
        content = f"Locker {len(self.commands)} holds the spare keys"
        where = {"scope": self._dice.choice(_SCOPES), "memory_type": "long-term"}
        self._command("remember", self._dice.choice(self.users), content=content, **where)
        for _ in range(2):
            self._write_by_key()

    def _write_by_key(self):
        """There are few keys, so each is written again, deleted, and moved between the tiers."""
        dice, number = self._dice, len(self.commands)
        named = user, scope, key = dice.choice(self.users[:2]), dice.choice((None, "billing")), "editor"
        if named in self._live_keys and dice.random() < 0.2:
            self._live_keys.remove(named)
            self._command("delete", user, scope=scope, key=key)
        else:
            self._live_keys.add(named)
            fields = {"content": f"I use {dice.choice(['Vim', 'Emacs', 'Helix'])}", "value": {"number": number}}
            self._command("remember", user, scope=scope, key=key, ttl=dice.choice([None, None, 86_400]), **fields)

    def unstored(self):
        """How many events of the last feed are not in MongoDB yet."""
        keys = [User(DEFAULT, event["user_id"]).event_key(event["event_id"]) for event in self._latest]
        return len(keys) - self._rig.mongo["cognitive_events"].count_documents({"_id": {"$in": keys}})

    def flush(self):
        assert (self._producer.flush(_PATIENCE_SECONDS), self._undelivered) == (0, [])

    # Erasures

    def prepare_erasure(self, user, extent):
        """Publish what is to be erased, and return the function that asks for the erasure."""
        events = events_for([user], 60, self._dice.random())
        if extent == "user":
            self._produce("events", map(_marked, events))
            return lambda: self.erase(user)
        # An erased session shares chains and facts with the two around it, and an erased scope shares their session.
        before, erased, after = (
            [event | {extent: name} for event in events[20 * number :][:20]]
            for number, name in enumerate(("before", "erased", "after"))
        )
        self._produce("events", [*before, *map(_marked, erased), *after])
        self._others += before + after
        self._command("remember", user, key="boat", content=f"I sail to {ERASED_WORD}", **{extent: "erased"})
        self.partly_erased.add(user)
        return lambda: self.erase(user, **{extent: "erased"})

    def erase(self, user, **only):
        self.flush()  # an erasure covers only what was published before it
        self._command("erase", user, **only)

    def open_transaction(self, leaver, bystander, commits):
        """Leave a transaction open, with the leaver's events in it and behind it. Return the function that ends it."""
        partition = self._dice.randrange(self._rig.settings.partitions)
        leavers = [_marked(event) for event in events_for([leaver], 12, self._dice.random())]
        bystanders = events_for([bystander], 12, self._dice.random())
        producer = self._rig.producer(**{"transactional.id": bystander, "transaction.timeout.ms": 900_000})
        producer.init_transactions(_PATIENCE_SECONDS)
        producer.begin_transaction()
        for event in [*(bystanders if commits else map(_marked, bystanders)), *leavers[:4]]:
            producer.produce(self._rig.topic("events"), json.dumps(event), event["user_id"], partition=partition)
        assert producer.flush(_PATIENCE_SECONDS) == 0
        self._produce("events", leavers[4:], partition=partition)
        self._others += bystanders if commits else []
        return lambda: (producer.commit_transaction if commits else producer.abort_transaction)(_PATIENCE_SECONDS)

    def _command(self, kind, user, **fields):
        self.commands.append({"type": kind, "command_id": f"c-{len(self.commands)}", "user_id": user, **fields})
        self._produce("commands", self.commands[-1:])

    def _produce(self, topic, records, **where):
        for record in records:
            self._producer.produce(
                self._rig.topic(topic),
                json.dumps(record),
                record["user_id"],
                on_delivery=lambda error, _: error and self._undelivered.append(error),
                **where,
            )


def _marked(event):
    return event | {"content": f"{event['content']} I own a boat in {ERASED_WORD}."}
