import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition import redaction
from memstream.cognition.redaction import assignments, fingerprints, redact, redact_command, redact_json
from memstream.cognition.redaction.fingerprints import command_fingerprint, event_fingerprint
from memstream.schemas.base import Position
from memstream.schemas.commands import parse_command
from memstream.schemas.errors import BadInput
from memstream.schemas.ids import User
from memstream.schemas.parsing import parse_event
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


def as_arguments(code):
    return json.dumps({"path": "app.py", "text": f"{code}\nrun()"})


@pytest.mark.parametrize(
    "code",
    [
        "api_key = settings.api_key",
        "client = OpenAI(api_key=settings.openai_api_key)",
        "SECRET_KEY = django_settings.SECRET_KEY",
        "api_key=load_key_from_vault()",
        "api_key = DEFAULT_OPENAI_API_KEY",
        'password = os.environ["DB_PASSWORD"]',
        'PASSWORD=os.getenv("DB_PASSWORD")',
        'password := os.Getenv("PW")',
        "password = getpass()",
        "password = hashlib.pbkdf2_hmac(name, raw)",
        "api_key = API_KEY_FOR_STAGING",
        ":param password: Password of the account.",
        "password = hash(raw)",
        "password = await vault.read(name)",
        "password = models.CharField(max_length=128)",
        "password: z.string().min(8),",
        "{ apiKey: process.env.OPENAI_API_KEY, password: req.body.password }",
        "password = user.hashed_password",
        "export PASSWORD=$DB_PASSWORD",
        'PASSWORD="${DB_PASSWORD}"',
        "PASSWORD: ${DB_PASSWORD:?required}",
        "PASSWORD=$(cat /run/secrets/db)",
        "password: ${{ secrets.DB_PASSWORD }}",
        'password: "{{ vault_password }}"',
        'f"host=db password={password} user=app"',
        "password: <your-password>",
        "password: string;",
        "def login(password: str, api_key: SecretStr):",
        "password: Optional[str] = None",
        "connect(password=password, host=host)",
        "login({ password: newPassword })",
        "self.password = password",
        "this.password = value;",
        '{"password":null,"show_password":true}',
        "if password==confirmation:",
        'typeof password === "string"',
        "if not password: raise ValueError",
        "Authorization: Bearer ${token}",
        "postgres://app:${DB_PASSWORD}@db",
        'f"redis://:{settings.password}@cache"',
        'password = input("Password: ").strip()',
        'print("Wrong password: " + reason + "!")',
        'fields = ["password", "username"]',
    ],
)
def test_code_that_refers_to_a_secret_stays(code):
    assert redact(code) == code
    assert redact(as_arguments(code)) == as_arguments(code)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *[("password: {}", word) for word in ("hunter22", "db_password", "Summer(2024)", "$ecret123", "xK9(mQ)z")],
        *[("password={}", word) for word in ("correcthorse", "correct.horse", "my_secret_password", "None4you")],
        ("password={}", "${PREFIX}hunter22"),
        ("password=={}", "x7#kQ2"),
        ("POSTGRES_PASSWORD={}", "password"),
        ("PASSWORD={}", "${PW:-hunter22}"),
        ('password = "{}"', "settings.password"),
        ('password = "{}"', ")hunter22"),
        ('password = b"{}"', "hunter22"),
        ('password: str = "{}"', "hunter22"),
        ("'password' => '{}'", "hunter22"),
        ('if password == "{}":', "hunter22"),
        ('password = os.getenv("PW", "{}")', "hunter22"),
        ('connect(os.environ.get("DB_PASSWORD", "{}"))', "hunter22"),
        ('password: process.env.PW || "{}"', "hunter22"),
        ('password = SecretStr("{}")', "hunter22"),
        ('password: str = Field(default="{}")', "hunter22"),
        ('password=derive(old_password="{}")', "hunter22"),
        ("access_token = {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("api_key: {}", "SG." + "aBcD" * 5 + "." + "eFgH" * 10),
        ("postgres://app:{}@db", "$ecret1"),
    ],
)
def test_a_literal_in_code_goes(template, secret):
    code, clean = template.format(secret), template.format("[REDACTED]")
    assert redact(code) == redact(clean) == clean
    assert redact(as_arguments(code)) == as_arguments(clean)


@pytest.mark.parametrize(
    "value", [None, True, "${DB_PASSWORD}", "Bearer ${token}", {"anyOf": [{"type": "string"}], "title": "Password"}]
)
def test_a_reference_or_a_schema_under_a_secret_key_stays(value):
    assert redact_json({"password": value}) == {"password": value}


def test_one_secret_does_not_hide_the_name_of_the_next():
    assert "a1a1" not in redact(f'password=abcd;api_key="{"a1" * 8}"')


def test_a_secret_cannot_hide_in_a_schema():
    assert "hunter22" not in str(redact_json({"password": {"type": "string", "default": "hunter22"}}))
    assert "hunter22" not in str(redact_json({"password": {"oneOf": [{"type": "string", "const": "hunter22"}]}}))
    assert redact_json({"password": {"old": "hunter22"}}) == {"password": "[REDACTED]"}


@pytest.mark.parametrize(
    "piece", ["password=a.b(", "password=${", "secret=", 'password", "', "password:aaAaaAaa", "://a:{"]
)
def test_hostile_text_is_redacted_quickly(piece):
    start = time.process_time()
    redact(piece * 5_000)
    assert time.process_time() - start < 2


def test_metadata_is_redacted_by_its_key_too():
    assert redact_json({"db_password": "abc", "step": "1"}) == {"db_password": "[REDACTED]", "step": "1"}


@given(st.lists(st.sampled_from(["password", "=", '"', " ", "hunter22", "bearer ", "://a:", "@", "4242" * 4])))
def test_redacting_twice_changes_nothing_more(parts):
    once = redact(" ".join(parts))
    assert redact(once) == once


_PATTERNS = [redaction.UNMISTAKABLE, redaction._BEARER, redaction._CARD, *redaction._VALUES, *fingerprints._VALUES]


@pytest.mark.parametrize("pattern", [*_PATTERNS, assignments._ASSIGNED], ids=lambda pattern: pattern.pattern[:20])
def test_the_quick_test_passes_on_whatever_a_pattern_matches(pattern):
    samples = [
        *("<PRIVATE>x</private>", "-----BEGIN PRIVATE KEY-----", "AKIA" + "A" * 16, "ASIA" + "A" * 16, "078-05-1120"),
        *(start + "a" * 40 for start in ("ghp_", "github_pat_", "sk-", "xoxb-", "BEARER ", "apı \u212aey=", "secret:")),
        *(start + "a" * 40 for start in ("auth token=", "pa\u017f\u017fwd='", "passphrase: ", "password is 1")),
        *("x://a:b@c", "4242" * 4, "4242 4 2-4 2 4242 4242", "4٢٤٢" * 4),
    ]
    matched = [found[0] for sample in samples if (found := pattern.search(sample))]
    assert matched
    assert all(map(redaction.may_hold_secret, matched))
    assert not redaction.may_hold_secret("On 3 May 2026 I ran 10 km, in 58:10.")


@pytest.mark.parametrize("cut", [None, -3], ids=["whole", "cut short"])
def test_a_dead_letter_hides_secrets_behind_json_escapes(cut):
    value = rb'{"content": "ssn:\n078-05-1120", "a": "\u003cprivate\u003emy diary\u003c/private\u003e"}'
    record = Record(Position(topic="t", partition=0, offset=0), value[:cut])
    shown = dead_letter("intake", record, BadInput("code", "reason")).message.record
    assert ("ssn:" in shown, "078" in shown, "diary" in shown) == (True, False, False)


def test_what_release_0_1_0_redacted_keeps_its_fingerprint_and_is_still_a_repeat():
    user, fields = User("default", "a"), {"content": "password = self.password", "metadata": {"api_key": "${KEY}"}}
    command = redact_command(parse_command("remember", fields, user, "c"), user)
    event = parse_event({"user_id": "a", "content": "api_key = settings.api_key"})
    assert (command.content, redact(event.content)) == (fields["content"], event.content)
    assert event_fingerprint(event) == "4e0ca74fef83c62a33c13c1a80ed941c"
    assert command_fingerprint(command) == "682e6090b192c3dcc952c85aea9228e5"
