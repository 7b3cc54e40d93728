"""Removes secrets from text before it is stored or embedded. Every pattern runs in linear time.

Code that only refers to a secret stays. What could be either a reference or a secret goes.
"""

import re
from typing import Any

from ..schemas.commands import Command, parse_command
from ..schemas.events import InputEvent
from ..schemas.ids import User

REDACTED = "[REDACTED]"

_SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:access|auth|refresh)[_ -]?token)"
_PASSWORD_NAME = r"(?:password|passwd|passphrase)"
_QUOTE = r"""\\?["']"""  # escaped inside the JSON of a tool's arguments
_PATH = r"[a-z_]\w{0,63}+(?:(?:\??\.|->|::)[a-z_]\w{0,63}+){0,8}+"
_TYPE = (
    r"(?:&?str|string|bytes|bool|boolean|any|Secret(?:Str|Bytes|String)|(?:Optional|Option|Mapped)[\[<]\w{1,20}[\]>])"
    r"(?: ?\| ?(?:None|null|undefined))?"
)
# What stands between an assignment and its literal in `getenv("PW", "x")`, `SecretStr("x")` and `env.PW || "x"`.
_FALLBACK = (
    rf"(?:[\w.]{{0,40}}(?:get|env|config|fetch)\({_QUOTE}[\w.-]{{1,64}}{_QUOTE}, ?(?:default=)?"
    rf"|{_PATH}\(default=|Secret(?:Str|Bytes)\("
    rf"|{_PATH}(?:[(\[]{_QUOTE}[\w.-]{{1,64}}{_QUOTE}[)\]])? (?:or|\|\||\?\?) )(?={_QUOTE})"
)
_ASSIGNED = re.compile(
    rf"(?P<name>(?P<password>{_PASSWORD_NAME})|{_SECRET_NAME})(?:"
    rf"(?P<sign>(?:{_QUOTE})?(?:\??: ?{_TYPE}(?= ?=))?[ \t]{{0,4}}(?:(?P<compared>===?|!==?)|:=|=>|[:=])[ \t]{{0,4}})"
    rf"(?:{_FALLBACK})?|(?P<argument>{_QUOTE}, ?(?:default=)?)(?={_QUOTE}))(?:[bfr]?(?P<quote>{_QUOTE}))?",
    re.IGNORECASE,
)
_KEY = re.compile(r"[\w.~+/=-]{16,}")
_QUOTED_PASSWORD = re.compile(r"""[^"'\\\n]{4,}""")
_BARE_PASSWORD = re.compile(r"""[^\s"'\\]{4,}""")

_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|key|token|hash)"
_PLACEHOLDER = (
    r"(?:\$?\{\{ ?[a-z_.][^{}\n]{0,80}\}\}|\$\{[a-z_][\w.]{0,80}(?::\?[\w ]{0,80}|:-)?\}"
    r"|\$\([a-z]{2,20} [^()\n]{1,120}\)|<[a-z][a-z_ -]{1,60}>|%\(\w{1,64}\)s|%[a-z_]{3,64}%"
    rf"""|#?\{{[a-z_.]{{1,80}}(?:[(\[][\w"'\\]{{0,64}}[)\]])?\}}"""
    rf"|\$(?:env:)?(?:(?-i:[A-Z]{{2,32}}(?:_[A-Z0-9]{{1,32}}){{0,8}})|[a-z_>-]{{0,40}}{_SECRET_WORD})"
    rf"|process\.env\.\w{{1,64}}|os\.environ\[{_QUOTE}\w{{1,64}}{_QUOTE}\])"
)
_END = r"""(?=[,;.:)\]}`]{0,4}(?:[\s"'\\]|\Z)|[,;&]\w{1,32}[=:])"""
_WHOLE_PLACEHOLDER = re.compile(rf"(?:(?:bearer|basic|token) )?{_PLACEHOLDER}(?={_QUOTE}|\Z)", re.IGNORECASE)
# Words in snake or camel case, which the random letters of a key are not.
_WORDS = r"(?-i:(?:[A-Z]?[a-z]{2,32}+|[A-Z]{2,32}+(?![a-z])|[a-z](?=\.)|b?64|256|[_.]|\?\.|->|::){1,16}+)"
_EXPRESSION = re.compile(
    rf"(?:`?{_PLACEHOLDER}|{_TYPE}|None|null|nil|undefined|true|false|\.\.\.){_END}"
    r"|(?-i:await|lambda|raise|return|!Ref|!Sub|!secret|!vault) |(?:Callable|Union|Annotated)\["
    rf"|(?=\w{{1,64}}[.:-]|_?[a-z]{{1,32}}_){_WORDS}(?<![._:])[(\[]"
    r"|(?-i:[a-z]{3,32}\.[a-z][a-z\d_]{2,64})\("
    rf"""|{_WORDS}[(\[](?:[bfr]?{_QUOTE}|\n|\\n|\){_END}|{_WORDS}(?:[,=(\[]|[)\]]{_END})|\d\d?[)\]][,)])""",
    re.IGNORECASE,
)
_NOT_A_PHRASE = r"(?!my|super|top|very)"  # "my_secret_password" is one
_ATTRIBUTE = re.compile(
    r"(?:(?:self|this|settings|config|cfg|conf|args|opts|options|env|process|req|request|form|props|params|secrets|var)"
    rf"\??\.{_WORDS}|{_NOT_A_PHRASE}(?=\w{{1,64}}\??\.)(?=[\w.?]{{1,120}}{_SECRET_WORD}\b){_WORDS})!?{_END}",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    rf"{_NOT_A_PHRASE}(?=(?:{_PASSWORD_NAME}|\w{{1,64}}(?:_|(?-i:(?=[A-Z]))){_SECRET_WORD})\b){_WORDS}{_END}",
    re.IGNORECASE,
)
_ANY_VARIABLE = re.compile(_WORDS + _END)
_LOOKUP = re.compile(r"""(?:get|env|config|fetch|setdefault)\(\\?["'][\w.-]*$""", re.IGNORECASE)
_SCHEMA_MARKS = {"type", "$ref", "anyOf", "oneOf", "allOf"}
_SCHEMA_WORDS = _SCHEMA_MARKS | {"title", "description", "format", "pattern", "minLength", "maxLength"}

_WHOLE = re.compile(
    r"(?is:<private>(?:(?!<private>).)*?</private>)"
    r"|(?s:-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z))"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|sk-[\w-]{32,}|xox[abprs]-[\w-]{20,})"
    r"|(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])"
)
# The first group stays, so that a reader can see what kind of secret it was.
_BEARER = re.compile(rf"(\bbearer[ \t]{{1,4}})(?!{_ATTRIBUTE.pattern})[\w.~+/=-]{{20,}}", re.IGNORECASE)
_VALUES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(\bpassword is[ \t]{{1,4}})(?!{_PLACEHOLDER}{_END})(?=\S{{0,64}}\d)[^\s\"\\]{{4,}}",
        rf"(://[^\s:/@]{{0,128}}:)(?!{_PLACEHOLDER}@)[^\s/@]{{1,256}}(?=@)",
    )
]
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,12}(?![\w-])")
_ESCAPE = re.compile(r"\\u(00[0-7][0-9a-fA-F])|\\[nrt]")
_END_PRIVATE = "\n</private>"
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|{_PASSWORD_NAME}|authorization)$", re.IGNORECASE)


def redact(text: str) -> str:
    text = _redact_assignments(_BEARER.sub(rf"\1{REDACTED}", _WHOLE.sub(REDACTED, text)))
    for pattern in _VALUES:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return _CARD.sub(lambda match: REDACTED if _passes_luhn(match[0]) else match[0], text)


def redact_json(value: Any) -> Any:
    """Redact a decoded value. In encoded JSON, escapes would hide a secret's edges from the patterns."""
    if isinstance(value, dict):
        return {
            key: _redact_field(item) if _SECRET_KEY.search(key) else redact_json(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def redact_fragment(text: str) -> str:
    """Redact what may be broken or truncated JSON. A text with no secret is returned as it is."""
    plain = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    clean = redact(plain + _END_PRIVATE).removesuffix(_END_PRIVATE)
    return text if clean == plain else clean


def redact_event(event: InputEvent) -> InputEvent:
    return event.model_copy(
        update={
            "content": redact(event.content),
            "metadata": redact_json(event.metadata),
            "tool_calls": [call.model_copy(update={"arguments": redact(call.arguments)}) for call in event.tool_calls],
            "links": [link.model_copy(update={"uri": redact(link.uri)}) for link in event.links],
        }
    )


def redact_command(command: Command, user: User) -> Command:
    """A command that changed is validated again, since `[REDACTED]` can be longer than the secret."""
    texts = command.model_dump(include={"content", "tags", "metadata"})
    if (clean := redact_json(texts)) == texts:
        return command
    return parse_command(command.type, command.model_dump() | clean, user, command.command_id or "")


def _redact_assignments(text: str) -> str:
    parts, done = [], 0
    for head in _ASSIGNED.finditer(text):
        if head.end() < done or _is_code(head):
            continue
        shape = _KEY if not head["password"] else _QUOTED_PASSWORD if head["quote"] else _BARE_PASSWORD
        if secret := shape.match(text, head.end()):
            parts += [text[done : head.end()], REDACTED]
            done = secret.end()
    return "".join([*parts, text[done:]])


def _is_code(head: re.Match[str]) -> bool:
    """Whether what follows `password =` or the like is no secret. Only a bounded stretch around it is read."""
    before, value = head.string[max(0, head.start() - 80) : head.start()], head.string[head.end() : head.end() + 256]
    if head["argument"] and not _LOOKUP.search(before):
        return True  # a list of names
    if quote := head["quote"]:
        # In `input("Password: ")` the quote closes a string.
        is_open = re.search(
            rf"[(\[,=+:\s][bfr]?{re.escape(quote)}[^{quote[-1]}\n]*\Z", before + head[0].removesuffix(quote)
        )
        is_prompt = is_open and re.match(r"[)\]},;]| [+%]|\s*\n", value)
        is_type = head["compared"] and before.endswith("typeof ")
        return bool(is_prompt or is_type or _WHOLE_PLACEHOLDER.match(value))
    sign = head["sign"]
    is_shell_check = re.search(r"\$\{\w*\Z", before) and value.startswith(("?", "-}"))  # ${PASSWORD:?required}
    if _EXPRESSION.match(value) or is_shell_check or before.endswith(":param "):
        return True
    if head["compared"]:  # or a password that starts with "="
        return sign.endswith(" ") or bool(_ANY_VARIABLE.match(value))
    # In a .env or YAML file, even `password` and `db.password` are literals.
    if head["name"].isupper() and sign.rstrip() in ("=", ":") and sign != "= ":
        return bool(_ATTRIBUTE.match(value) and value.startswith(("settings.", "config.", "self.", "this.")))
    if re.search(r"\b(?:self|this)\.\w*\Z", before) and "=" in sign and _ANY_VARIABLE.match(value):
        return True
    if sign == " = " and re.match(rf"[A-Z]+(?:_[A-Z]+)+{_END}", value):
        return True
    variable = _VARIABLE.match(value)
    return bool(
        _ATTRIBUTE.match(value) or (variable and ("=" in sign or re.match(r" ?[,)}]", value[variable.end() :])))
    )


def _redact_field(value: Any) -> Any:
    """Redact what lies under a key such as `password`, unless it is a flag, a reference or a JSON schema."""
    if isinstance(value, dict) and _SCHEMA_MARKS & value.keys():
        return {key: _redact_schema_part(key, item) for key, item in value.items()}
    if isinstance(value, str) and (_WHOLE_PLACEHOLDER.fullmatch(value) or _ATTRIBUTE.fullmatch(value)):
        return redact(value)
    return value if value is None or isinstance(value, bool) else REDACTED


def _redact_schema_part(key: str, value: Any) -> Any:
    if key.endswith("Of") and isinstance(value, list):
        return [_redact_field(choice) for choice in value]
    return redact_json(value) if key in _SCHEMA_WORDS else _redact_field(value)  # a default or an example is a secret


def _passes_luhn(number: str) -> bool:
    """The checksum spares nine in ten order and parcel numbers of a card's length."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
