"""A whole history through the client, the live API and the topic."""

from memstream.client import Client
from memstream.schemas.env_file import write_env_file


def test_a_history_is_stored_and_published_once_however_it_comes(live, user, tmp_path):
    thinking = {"type": "thinking", "thinking": "Agree.", "signature": "x"}
    messages = [
        {"role": "user", "parts": [{"text": "yes"}]},
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "Good."}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "x"},
        {"type": "human", "content": "yes"},
        {"role": "assistant", "content": "Sure?"},
        {"role": "user", "content": "Quite."},
    ]
    write_env_file(tmp_path / "env", live.environment)
    with Client(env_file=tmp_path / "env", user_id=user) as memory:
        first = memory.add(messages[:3], history=True)
        assert memory.add(messages[:4], history=True).event_ids[:3] == first.event_ids
        live.ingest([{"user_id": user, "history": True, "messages": messages[:5]}], close=False)
        trimmed = memory.add(messages[3:], history=True)
        assert (trimmed.stored, memory.add(messages, history=True).event_ids[-3:]) == (True, trimmed.event_ids)
        assert memory.add(messages[2:3]).event_ids == []
    assert [event["content"] for event in live.events(user)] == ["yes", "Agree.", "Good.", "yes", "Sure?", "Quite."]
    assert len([record for record in live.records("events") if user.encode() in (record.value() or b"")]) == 6
