"""A whole history, passed every turn, against a model of the event log."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.cognition.redaction.fingerprints import event_fingerprint
from memstream.ops.importing.importer import Importer
from memstream.schemas.history import History, is_history
from memstream.schemas.history_ids import LINK_PREFIX, StoredLink
from memstream.schemas.parsing import parse_event, split_messages


class Log:
    """With `joins`, it looks for a cut-off start, as the API does. Without, it is the topic."""

    def __init__(self, joins=False):
        self.events = {}
        self._joins = joins

    def add(self, messages, **fields):
        """Return the texts of the new events."""
        request_id = f"request-{len(self.events)}"
        history = History({"user_id": "ana", "event_id": request_id, "messages": messages} | fields, event_fingerprint)
        for thread in history.unnamed_threads() if self._joins else ():
            links = [(i, e.role) for i, e in self.events.items() if e.thread == thread and i.startswith(LINK_PREFIX)]
            history.join(thread, self.events, [StoredLink(*link) for link in links])
        new = []
        for _, part in history.parts():
            ((_, again),) = split_messages(part)
            event = parse_event(again)
            new += [] if event.event_id in self.events else [event.text]
            assert event_fingerprint(self.events.setdefault(event.event_id, event)) == event_fingerprint(event)
        return new


def chat(*texts, start=0):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts, start)]


def system(text):
    return {"role": "system", "content": text}


either_way = pytest.mark.parametrize("joins", [False, True], ids=["topic", "api"])
TURNS = st.lists(st.lists(st.sampled_from(["yes", "no"]), min_size=1, max_size=3), min_size=1, max_size=7)


@either_way
@settings(max_examples=40)
@given(turns=TURNS, data=st.data())
def test_each_message_is_stored_once_whatever_is_repeated_regenerated_or_retried(joins, turns, data):
    log, texts, seen, passed = Log(joins), [], set(), []
    for n, turn in enumerate(turns):
        texts = texts[: len(texts) - data.draw(st.integers(0, min(2, len(texts))))] + turn
        paths = [tuple(texts[: end + 1]) for end in range(len(texts))]
        passed.append([system(f"Turn {n}"), *chat(*texts)])
        assert log.add(passed[-1]) == [f"Turn {n}", *(path[-1] for path in paths if path not in seen)]
        assert log.add(data.draw(st.sampled_from(passed))) == []
        seen.update(paths)


@either_way
@settings(max_examples=40)
@given(turns=TURNS, window=st.integers(1, 5))
def test_a_trimmed_history_with_ids_stores_exactly_what_is_new(joins, turns, window):
    log, texts = Log(joins), []
    for turn in turns:
        kept, texts = max(0, len(texts) - window), texts + turn
        assert log.add([message | {"id": f"m{n}"} for n, message in enumerate(chat(*texts))][kept:]) == turn


@settings(max_examples=80)
@given(turns=TURNS, window=st.integers(1, 5))
def test_a_trimmed_history_without_ids_loses_nothing_unless_it_begins_as_an_earlier_one_did(turns, window):
    log, texts, beginnings = Log(joins=True), [], set()
    for turn in [["hello"], *turns]:
        if len(turn) > 2 and turn[:2] == texts[-2:]:  # more than an exchange, and it opens by repeating the last one
            break
        kept, texts = max(0, len(texts) - window), texts + turn
        messages = chat(*texts[kept:], start=kept)
        new, old = log.add(messages), len(messages) - len(turn)
        if json.dumps(messages[: old + 1]) in beginnings:  # which cannot be told from a retry
            break
        assert new[-len(turn) :] == turn
        beginnings |= {json.dumps(messages[: end + 1]) for end in range(len(messages))}


@pytest.mark.parametrize("head", [[], [system("Be brief.")], chat("Summary", "Noted."), chat("q0", "OK")])
def test_the_api_finds_where_a_trimmed_or_summarised_history_goes_on(head):
    log, texts = Log(joins=True), ["q0", "OK", "q1", "OK", "q2", "OK", "q3", "OK"]
    log.add(chat(*texts))
    for n in range(4, 8):
        texts += [f"q{n}", "OK"]
        fresh = [message["content"] for message in head if n == 4 and message["content"] not in texts]
        assert log.add([*head, *chat(*texts[-6:])]) == [*fresh, f"q{n}", "OK"]
        assert log.add([*head, *chat(*texts[-6:])]) == []
    assert log.add([*head, *chat(*texts[-6:-1], "Better")]) == ["Better"]
    assert log.add([*head, *chat(*texts[-6:-2], "Edited", "Fine")]) == ["Edited", "Fine"]
    assert log.add([*head, *chat(*texts[-4:-2], "Edited", "Fine", "More")]) == ["More"]


def test_an_edit_that_ends_as_the_conversation_did_is_not_taken_for_a_trimmed_history():
    log = Log(joins=True)
    log.add(chat("a", "b", "c", "d", "yes", "OK"))
    assert log.add(chat("a", "b", "yes", "OK")) == ["yes", "OK"]


def test_a_result_whose_call_was_trimmed_away_is_not_stored_again():
    log, call = Log(joins=True), {"role": "assistant", "tool_calls": [{"id": "c", "name": "log"}]}
    rest = [{"role": "tool", "tool_call_id": "c", "content": "calm"}, *chat("Calm.", "Thanks", start=1)]
    log.add([*chat("Hive 3?"), call, *rest])
    assert log.add([*rest, *chat("Welcome", start=1)]) == ["Welcome"]


def test_another_session_scope_or_agent_is_another_conversation():
    log, places = Log(joins=True), [{}, {"session_id": "s"}, {"scope": "work"}, {"agent_id": "b"}]
    assert [log.add(chat("hi", "hello"), **place) for place in places * 2] == [["hi", "hello"]] * 4 + [[]] * 4


@either_way
def test_dropping_old_thoughts_and_clearing_old_results_stores_nothing_again(joins):
    log, use = Log(joins), {"type": "tool_use", "id": "c", "name": "log", "input": {}}
    thinking = {"type": "thinking", "thinking": "Look.", "signature": "x"}
    response = {"id": "msg", "type": "message", "role": "assistant", "content": [thinking, use], "usage": {"n": 1}}

    def result(text):
        return [{"type": "tool_result", "tool_use_id": "c", "content": text}]

    assert log.add([*chat("Hive 3?"), response]) == ["Hive 3?", "Look.", "log({})"]
    assert log.add(chat("Hive 3?", [thinking, use], result("calm"), "Calm.")) == ["calm", "Calm."]
    assert log.add(chat("Hive 3?", [use], result("[cleared]"), "Calm.", "Thanks")) == ["[cleared]", "Thanks"]


def test_a_streaming_vercel_message_stores_each_part_once_it_is_done():
    log, asked = Log(), {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Hive 3?"}]}

    def add(*parts, then=()):
        return log.add([asked, {"id": "a", "role": "assistant", "parts": list(parts)}, *then])

    thought, tool = {"type": "reasoning", "text": "Look."}, {"type": "tool-log", "toolCallId": "c", "input": {"n": 3}}
    done, cut = (
        tool | {"state": "output-available", "output": "calm"},
        {"type": "text", "text": "Ca", "state": "streaming"},
    )
    assert add() == ["Hive 3?"]
    assert add(thought, tool | {"state": "input-streaming", "input": {}}) == ["Look."]
    assert add(thought, done | {"output": "ca", "preliminary": True}) == ['log({"n":3})']
    assert add(thought, done, cut) == ["calm"]
    assert add(thought, done, {"type": "text", "text": "Calm.", "state": "done"}) == ["Calm."]
    assert add(thought, done, cut, then=chat("Stop")) == ["Ca", "Stop"]


def test_ids_that_a_framework_makes_up_anew_are_not_trusted():
    from langchain_core.messages import AIMessage, HumanMessage

    log = Log()
    assert [log.add([HumanMessage("hi").model_dump(), AIMessage("hello").model_dump()]) for _ in "12"][1] == []
    fake = {"id": "__fake_id__", "role": "assistant", "content": "OK"}
    assert [log.add([*chat(question), fake]) for question in "ab"] == [["a", "OK"], ["b", "OK"]]


def test_an_empty_message_is_skipped_a_broken_one_is_named_and_a_given_id_is_kept():
    messages = [*chat("hi", ""), {"role": "narrator", "content": "x"}, {"content": "mine", "event_id": "e"}]
    history = History({"user_id": "ana", "messages": messages}, event_fingerprint)
    assert [(error.code, error.reason[:13]) for error in history.errors] == [("unknown_role", "messages[2]: ")]
    # Stored ids must stay the same in every release.
    assert [part.get("event_id") for _, part in history.parts()] == [
        "h-5b4b0c7c14647357-fa37f472cd86bc3557527953",
        None,
        "e",
    ]


def test_only_true_beside_messages_makes_a_history():
    records = [{"History": True, "messages": []}, {"history": ["a"], "messages": []}, {"history": True, "content": "a"}]
    assert list(map(is_history, records)) == [True, False, False]


def test_send_gives_a_history_the_ids_that_the_topic_does(tmp_path):
    log, record = Log(), {"user_id": "ana", "session_id": "s", "history": True}
    log.add(chat("yes", "OK", "yes"), session_id="s")
    lines = [json.dumps(record | {"messages": chat("yes", "OK", "yes")[:end]}) for end in (1, 3)]
    (tmp_path / "turns.jsonl").write_text("\n".join(lines))
    assert {one.event_id for one in Importer({}).read_paths([tmp_path])} == set(log.events)


@pytest.mark.parametrize("window", range(4, 9))
@pytest.mark.parametrize("step", [1, 2], ids=["after each message", "after each turn"])
def test_a_sliding_window_is_stored_once_though_short_messages_and_whole_exchanges_recur(window, step):
    said = "hi a0 ok Done b a1 ok Done c Done ok a2 d Done e Done ok Done f a3".split()
    log, stored = Log(joins=True), []
    for end in range(step, len(said) + 1, step):
        start = max(0, end - window)
        stored += log.add(chat(*said[start:end], start=start))
    assert stored == said
