"""The parts of a sentence that assert something."""

import re
from typing import NamedTuple

from ..caches import by_text
from ..frequency import is_unlisted
from ..rewrites import Rewrites
from .vocabulary import PEOPLE, PRODUCTS, TOOL_ROLES

_PERSON = "|".join(sorted(PEOPLE - {"client", "customer"}))
_SHORT_FORMS = Rewrites(
    [
        ("can't|cant|cannot", r"\b(?:can'?t|cannot)\b", "can not"),
        ("won't", r"\bwon't\b", "will not"),
        ("n't|dont|doesnt|didnt", r"n't\b|(?<=\bdo)nt\b|(?<=\bdoes)nt\b|(?<=\bdid)nt\b", " not"),
        ("i'm|im", r"\bi'?m\b", "I am"),
        ("i've|ive", r"\bi'?ve\b", "I have"),
        ("id ", r"\bid(?= (?:\w+ly )?(?:love|like)\b)", "I would"),
        (
            "hes|hats|its ",
            r"\b(s?he|that|what)s\b|\b(it)s(?= (?:a|an|the|my|our|for|not|all|been|written|built|made|\w+ing)\b)",
            r"\1\2 is",
        ),
        ("never", r"\bnever could\b|\bcould never\b", "can not"),
        ("'s ", rf"\b({'|'.join(sorted(TOOL_ROLES))})'s (?=an? |\S+(?:,|\W*$| and ))", r"\1 is "),
        ("me and ", r"^me and ((?:\w+ ){1,3}?)(?=are |have )", r"\1& I "),
        (" and i ", r"^((?:my \w+ )?(?-i:[A-Z])\w+) and I ", r"\1 & I "),  # one subject, so no break between clauses
        (", ", rf"^the (?:{'|'.join(sorted(PRODUCTS))}), ((?-i:[A-Z])\w+),", r"\1"),
        (
            "myself|describe",
            r"^(?:I (?:consider|call) myself|I (?:would )?describe myself as|\w+ describes? me as)\b",
            "I am",
        ),
        (" mind|be up for", r"\bwould(?: not|n't) mind\b|(?:\bwould|'d) be up for\b", " would like"),
        ("thru", r"\bthru\b", "through"),
        ("wanna", r"\bwanna\b", "want to"),
        ("bc|cuz|coz", r"\b(?:bc|cuz|coz)\b", "because"),
        # What others say of the speaker is a way of owning up to it.
        (
            "i am ",
            r"^(?:people|every(?:one|body)|friends|my \w+)\b[^,.]{0,30}? (?:says?|tells? me)(?: that)? (?=I am )",
            "",
        ),
        ("'re", r"'re\b", " are"),
        ("'ve", r"'ve\b", " have"),
        ("'ll", r"'ll\b", " will"),
        ("'d", r"'d\b", " would"),
        ("'s", r"\b(it|he|she|that|what|there|who|name)'s\b", r"\1 is"),
        ("dr.|mr.|mrs.|ms.|prof.|st.", r"\b(Dr|Mr|Mrs|Ms|Prof|St)\.", r"\1"),
    ]
)
_NAME_THEN_ROLE = re.compile(
    rf"\b(?P<name>[A-Z]\w+),(?: (?:s?he|who) is)? (?P<role>(?:my|our) (?:\w+ )?(?:{_PERSON}))(?:,|(?=\W*$))"
)
# Someone else's words, a caption or an aside. A quoted title of a few words is kept.
_QUOTED = re.compile(r'"[^"]*\b(?:I|we|my|our)\b[^"]*"|\[(?!REDACTED)[^\[\]]*\]|\([^()]*\)', re.IGNORECASE)

_SUBJECT = r"(?:I|we|(?:all )?(?:my|our)|he|she|they|it|you)\b"
_ASKS = (
    r"(?:(?:what|how|why|where|when|which|who)(?! I | we )(?: \w+){0,2}? )?"
    r"(?:do|does|did|is|are|am|was|were|can|could|should|would|will|have|has|may|shall) "
    r"(?:not )?(?:I|we|you|it|that|this|there|they|he|she|anyone)\b|any (?:\w+ )?\w+s\b|any advice\b|(?:what"
    r"|how) (?!I |we )"
)
_APPOSITION = rf"(?<=, )(?:my|our) (?:[\w-]+ ){{0,2}}(?:{'|'.join(sorted(PRODUCTS))})(?:,|\W*$)"
# After one of these, the mood of the sentence starts afresh.
_STRONG_BREAK = re.compile(r"; |: |,? but |, (?:so|yet|although|though|whereas) | [-–—]+ |[–—]", re.IGNORECASE)
_WEAK_BREAK = re.compile(
    rf"(?:,? (?:and|so|because|since|while|as|although|plus)|,) (?!{_APPOSITION})(?={_SUBJECT}|{_ASKS})"
    r"| (?=(?:how|what|where|why|when) (?:do|can|should) (?:I|we) )"
    r"|,? (?:and|because|while) (?=(?:the \w+(?: \w+)?|(?-i:[A-Z])\w+) (?:is|are|has|uses|works|runs|lives|loves) )"
    r"|(?:,? and|,) (?=(?!(?:which|who|that|this|what|there)\b)[a-z]+ (?:is|are|does|goes|comes? from|handles) )",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    rf"(?:(?:so|and|but|also|well|hey|hi|ok|okay),? )?(?:{_ASKS}|(?:is|are|does|should|can(?! not)|could) )",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|unless|in case|provided that|had I|were I|were we)\b", re.IGNORECASE)
# All that follows one of these is made up, or someone else's claim.
_SUPPOSITION = re.compile(
    r"\b(?:suppose|supposing|imagine|pretend|assume|assuming|hypothetical(?:ly)?|in theory|let's say|role-?play|maybe"
    r"|perhaps|wish|hopefully|someday|(?<!other )one day|dreamt|dreamed|translate|rephrase|proofread|for example"
    r"|an example|example sentence|rewrite this"
    r"|according to|said|says|claims?|thinks|not true|(?:not|never) (?:say|think|mean|sure)|doubt|kidding"
    r"|in an? \w+ world)\b"
    r"|^say\b|like I am|\bin (?:my|the|this) (?:novel|story|screenplay|dream)\b",
    re.IGNORECASE,
)
# Text that is handed over to be worked on: "Make this shorter: I use Vim".
_HANDED_OVER = re.compile(
    r"(?:\b(?:summari[sz]e|rewrite|reword|paraphrase|shorten|simplify|(?:edit|correct)(?= )|improve|polish|classify"
    r"|parse|make (?:this|it)|grammar|spelling|punctuation|example|sample|sentence)\b)[\w ]{0,30}: .*",
    re.IGNORECASE,
)

_REPORTS = ("said", "says", "claims", "thinks")
_TAG = re.compile(
    r"(?:right|yes|no|ok|okay|correct|remember|or .*|\w+ (?:not )?(?:I|we|it|you|they|he|she))\W*", re.IGNORECASE
)


class Clause(NamedTuple):
    text: str
    asserted: bool  # or else asked


def spell_out(text: str) -> str:
    return _SHORT_FORMS.apply(text.replace("’", "'").replace("`", ""))


@by_text
def split_clauses(sentence: str) -> list[Clause]:
    """Clauses with their short forms spelled out, less those that suppose. Denials are left to the verbs."""
    text = spell_out(_QUOTED.sub(" ", sentence.replace("“", '"').replace("”", '"')))
    text = " ".join((_NAME_THEN_ROLE.sub(_role_first, text) if "," in text else text).split())
    text = _HANDED_OVER.sub("", text) if ": " in text else text
    asked_from = _start_of_question(text)
    clauses, asking = [], False
    for half, is_asked in ((text[:asked_from], False), (text[asked_from:], True)):
        for part in _STRONG_BREAK.split(half) if half else ():
            for clause in _WEAK_BREAK.split(part):
                if supposing := _SUPPOSITION.search(clause):
                    before = clause[: supposing.start()].rpartition(", ")[0]
                    is_plain = before and not (asking or is_asked or _QUESTION.match(before) or _CONDITION.search(part))
                    return [*clauses, Clause(before, True)] if is_plain and supposing[0] in _REPORTS else clauses
                asking = asking or is_asked or bool(_QUESTION.match(clause))
                if (trimmed := clause.strip(" ,*-•")) and not _CONDITION.search(part):
                    clauses.append(Clause(trimmed, not asking))
    return clauses


def _role_first(said: re.Match[str]) -> str:
    """ "Ana, my manager," reads as "my manager Ana". "Thanks, my friend" names nobody."""
    return f"{said['role']} {said['name']}" if is_unlisted(said["name"].lower()) else said[0]


def _start_of_question(text: str) -> int:
    """ "I use Figma, any plugins?" says something before it asks. "I use Figma, right?" does not."""
    if "?" not in text[-3:]:
        return len(text)
    breaks = [*_STRONG_BREAK.finditer(text), *_WEAK_BREAK.finditer(text), *re.finditer(", ", text)]
    last = max(breaks, key=re.Match.end, default=None)
    if last is None or _TAG.fullmatch(text[last.end() :]):
        return 0
    asks = _QUESTION.match(text[last.end() :]) or ("and" not in last[0] and " " in text[last.end() :])
    return last.start() if asks else 0
