import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition.redaction import redact, redact_json
from memstream.schemas.base import Position
from memstream.schemas.errors import BadInput
from memstream.streams.dead_letters import dead_letter
from memstream.streams.record import Record


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("before {} after", "<private>my\ndiary</private>"),
        ("key {} end", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----"),
        ("cut short: {}", "-----BEGIN PRIVATE KEY-----\nabc"),
        ("id {}.", "AKIA" + "A1" * 8),
        ("token {}", "ghp_" + "a1" * 18),
        ("Authorization: Bearer {}", "abc.def-" * 4),
        ("API_KEY={} next", "a1" * 8),
        ('{{"password": "{}", "user": "ana"}}', "correct horse"),
        ("my password is {}", "hunter22"),
        ("postgres://app:{}@db/billing", "s3cret"),
        ("SSN {}", "078-05-1120"),
        ("card {}.", "4242 4242 4242 4242"),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(template, secret):
    assert redact(template.format(secret)) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password again",
        "the password is wrong",
        "order 4242424242424241 shipped at 1773480600000",
        "see https://example.org:8080/a@b",
        "the bearer of bad news",
        "How do I use the <private> tag? My deadline is Friday.",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text


def test_metadata_is_redacted_by_its_key_too():
    assert redact_json({"db_password": "abc", "step": "1"}) == {"db_password": "[REDACTED]", "step": "1"}


@given(st.lists(st.sampled_from(["password", "=", '"', " ", "hunter22", "bearer ", "://a:", "@", "4242" * 4])))
def test_redacting_twice_changes_nothing_more(parts):
    once = redact(" ".join(parts))
    assert redact(once) == once


@pytest.mark.parametrize("cut", [None, -3], ids=["whole", "cut short"])
def test_a_dead_letter_hides_secrets_behind_json_escapes(cut):
    value = rb'{"content": "ssn:\n078-05-1120", "a": "\u003cprivate\u003emy diary\u003c/private\u003e"}'
    record = Record(Position(topic="t", partition=0, offset=0), value[:cut])
    shown = dead_letter("intake", record, BadInput("code", "reason")).message.record
    assert ("ssn:" in shown, "078" in shown, "diary" in shown) == (True, False, False)
