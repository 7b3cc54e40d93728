"""Tells a secret that is assigned to a name such as `password` from code that only refers to one."""

import re

REDACTED = "[REDACTED]"

SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:access|auth|refresh)[_ -]?token)"
PASSWORD_NAME = r"(?:password|passwd|passphrase)"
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
    rf"(?P<name>(?P<password>{PASSWORD_NAME})|{SECRET_NAME})(?:"
    rf"(?P<sign>(?:{_QUOTE})?(?:\??: ?{_TYPE}(?= ?=))?[ \t]{{0,4}}(?:(?P<compared>===?|!==?)|:=|=>|[:=])[ \t]{{0,4}})"
    rf"(?:{_FALLBACK})?|(?P<argument>{_QUOTE}, ?(?:default=)?)(?={_QUOTE}))(?:[bfr]?(?P<quote>{_QUOTE}))?",
    re.IGNORECASE,
)
_KEY = re.compile(r"[\w.~+/=-]{16,}")
_QUOTED_PASSWORD = re.compile(r"""[^"'\\\n]{4,}""")
_BARE_PASSWORD = re.compile(r"""[^\s"'\\]{4,}""")

_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|key|token|hash)"
PLACEHOLDER = (
    r"(?:\$?\{\{ ?[a-z_.][^{}\n]{0,80}\}\}|\$\{[a-z_][\w.]{0,80}(?::\?[\w ]{0,80}|:-)?\}"
    r"|\$\([a-z]{2,20} [^()\n]{1,120}\)|<[a-z][a-z_ -]{1,60}>|%\(\w{1,64}\)s|%[a-z_]{3,64}%"
    rf"""|#?\{{[a-z_.]{{1,80}}(?:[(\[][\w"'\\]{{0,64}}[)\]])?\}}"""
    rf"|\$(?:env:)?(?:(?-i:[A-Z]{{2,32}}(?:_[A-Z0-9]{{1,32}}){{0,8}})|[a-z_>-]{{0,40}}{_SECRET_WORD})"
    rf"|process\.env\.\w{{1,64}}|os\.environ\[{_QUOTE}\w{{1,64}}{_QUOTE}\])"
)
END = r"""(?=[,;.:)\]}`]{0,4}(?:[\s"'\\]|\Z)|[,;&]\w{1,32}[=:])"""
WHOLE_PLACEHOLDER = re.compile(rf"(?:(?:bearer|basic|token) )?{PLACEHOLDER}(?={_QUOTE}|\Z)", re.IGNORECASE)
# Words in snake or camel case, which the random letters of a key are not.
_WORDS = r"(?-i:(?:[A-Z]?[a-z]{2,32}+|[A-Z]{2,32}+(?![a-z])|[a-z](?=\.)|b?64|256|[_.]|\?\.|->|::){1,16}+)"
_EXPRESSION = re.compile(
    rf"(?:`?{PLACEHOLDER}|{_TYPE}|None|null|nil|undefined|true|false|\.\.\.){END}"
    r"|(?-i:await|lambda|raise|return|!Ref|!Sub|!secret|!vault) |(?:Callable|Union|Annotated)\["
    rf"|(?=\w{{1,64}}[.:-]|_?[a-z]{{1,32}}_){_WORDS}(?<![._:])[(\[]"
    r"|(?-i:[a-z]{3,32}\.[a-z][a-z\d_]{2,64})\("
    rf"""|{_WORDS}[(\[](?:[bfr]?{_QUOTE}|\n|\\n|\){END}|{_WORDS}(?:[,=(\[]|[)\]]{END})|\d\d?[)\]][,)])""",
    re.IGNORECASE,
)
_NOT_A_PHRASE = r"(?!my|super|top|very)"  # "my_secret_password" is one
ATTRIBUTE = re.compile(
    r"(?:(?:self|this|settings|config|cfg|conf|args|opts|options|env|process|req|request|form|props|params|secrets|var)"
    rf"\??\.{_WORDS}|{_NOT_A_PHRASE}(?=\w{{1,64}}\??\.)(?=[\w.?]{{1,120}}{_SECRET_WORD}\b){_WORDS})!?{END}",
    re.IGNORECASE,
)
_VARIABLE = re.compile(
    rf"{_NOT_A_PHRASE}(?=(?:{PASSWORD_NAME}|\w{{1,64}}(?:_|(?-i:(?=[A-Z]))){_SECRET_WORD})\b){_WORDS}{END}",
    re.IGNORECASE,
)
_ANY_VARIABLE = re.compile(_WORDS + END)
_LOOKUP = re.compile(r"""(?:get|env|config|fetch|setdefault)\(\\?["'][\w.-]*$""", re.IGNORECASE)


def redact_assignments(text: str) -> str:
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
        return bool(is_prompt or is_type or WHOLE_PLACEHOLDER.match(value))
    sign = head["sign"]
    is_shell_check = re.search(r"\$\{\w*\Z", before) and value.startswith(("?", "-}"))  # ${PASSWORD:?required}
    if _EXPRESSION.match(value) or is_shell_check or before.endswith(":param "):
        return True
    if head["compared"]:  # or a password that starts with "="
        return sign.endswith(" ") or bool(_ANY_VARIABLE.match(value))
    # In a .env or YAML file, even `password` and `db.password` are literals.
    if head["name"].isupper() and sign.rstrip() in ("=", ":") and sign != "= ":
        return bool(ATTRIBUTE.match(value) and value.startswith(("settings.", "config.", "self.", "this.")))
    if re.search(r"\b(?:self|this)\.\w*\Z", before) and "=" in sign and _ANY_VARIABLE.match(value):
        return True
    if sign == " = " and re.match(rf"[A-Z]+(?:_[A-Z]+)+{END}", value):
        return True
    variable = _VARIABLE.match(value)
    return bool(ATTRIBUTE.match(value) or (variable and ("=" in sign or re.match(r" ?[,)}]", value[variable.end() :]))))
