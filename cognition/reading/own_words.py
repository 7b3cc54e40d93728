"""The parts of a message that could be its writer's own statements."""

import re
from itertools import islice
from typing import NamedTuple

from ..language.text import sentences, words
from ..language.tidying import MARKUP, tidy

_MAX_SENTENCES = 200  # of one message
_MAX_LEAD_IN_WORDS = 30

# A context of ours that comes back, whole or as its dated lines.
_OUR_CONTEXT = re.compile(
    r"<memory>(?s:\s*This is remembered data.*?(?:</memory>|\Z)|(?:(?!<memory>).)*?</memory>)"
    r"|^- \[\d{4}-\d\d-\d\d\] .*(?:\n  .*)*|^This is remembered data about the user\..*",
    re.MULTILINE,
)
_PASTED = re.compile(
    r"""(?s:(```|~~~|\"\"\").*?(?:\1|\Z))"""  # code, or a text set off by triple quotes
    # What a program wraps a document in: a tag that starts its line, or ends it.
    r"|(?:^[ \t]*|(?=<[^<>\n]{1,240}>\r?\n))<([A-Za-z][\w-]{0,40})(?: [^<>\n]{0,200})?>(?s:.*?(?:</\2>|\Z))"
    r"|^[ \t]*>.*|^-{3,} ?(?:Original|Forwarded) [Mm]essage(?s:.*)"
    r"|\[(?:image|photo|file|audio|video):[^\[\]]*\]",
    re.MULTILINE,
)
_QUOTATION = re.compile(r"""["“„«][^"“”„«»]+["“”»]\W*""")
_COLON = re.compile(r": |：")
# "My daughter turns 6 in March, any party ideas" states something, and then asks.
_REQUEST = re.compile(
    r"(?:[,;]| [-–—]+|,? (?:and|but|so)) (?:(?:can|could|would|will|do) you|(?:can|could|should) (?:I|we)"
    r"|(?:is|was|are) (?:this|that|there|it)(?=.*\?)"
    r"|(?:what|how|which|where|why)(?:'s| (?:\w+ )?(?:do|does|is|are|should|would|can))(?=.*\?| (?:I|we|you)\b)"
    r"|any (?:\w+ ){0,2}(?:ideas?|tips|advice|suggestions|recommendations|thoughts)|I(?:'m| am| was) wondering)\b",
    re.IGNORECASE,
)
# A short clause after "but" is likely to take back what came before it, so it is not among these.
_ADDED = re.compile(r", (?:(?:and|so) (?=I\b)|you know, |(?P<contrast>but) (?=I\b(?:\S* ){7}))")
_RUN_ON_WORDS, _MAX_ADDED = 10, 4
_DEPENDS = re.compile(
    r"(?:if|when|since|as|given|considering|because|now that|while|with|for|assuming)\b", re.IGNORECASE
)


class Sentence(NamedTuple):
    text: str
    lead_in: str | None  # what stands before its colon, which may hand over the rest
    is_listed: bool  # it is a heading or an item of a list


def without_pasted(text: str) -> str:
    return _PASTED.sub("\n", without_our_context(text))


def without_our_context(text: str) -> str:
    return _OUR_CONTEXT.sub("\n", text)


def our_context_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _OUR_CONTEXT.finditer(text)] if "This is remembered data" in text else []


def own_sentences(text: str) -> list[Sentence]:
    """Return the sentences in order, less quotations. A request that follows a statement is a sentence of its own."""
    found = []
    for sentence in islice(dict.fromkeys(sentences(without_pasted(text))), _MAX_SENTENCES):
        is_listed, sentence = bool(MARKUP.match(sentence)), tidy(sentence)
        if words(sentence) and not _QUOTATION.fullmatch(sentence):
            found += [Sentence(part, _lead_in(part), is_listed) for part in _split_request(sentence)]
    return found


def added_clauses(sentence: str) -> list[re.Match[str]]:
    """Return the last few places where a statement that is whole already goes on with another."""
    if '"' in sentence or _DEPENDS.match(sentence):
        return []
    joints = list(_ADDED.finditer(sentence[:1_000]))[-_MAX_ADDED:]
    return [joint for joint in joints if sentence.count(" ", 0, joint.start()) >= _RUN_ON_WORDS]


def _lead_in(sentence: str) -> str | None:
    colon = _COLON.search(sentence)
    return (
        sentence[: colon.end()].strip()
        if colon and sentence.count(" ", 0, colon.start()) < _MAX_LEAD_IN_WORDS
        else None
    )


def _split_request(sentence: str) -> list[str]:
    if not (request := _REQUEST.search(sentence[:1_000])) or _DEPENDS.match(sentence):
        return [sentence]
    statement = sentence[: request.start()]
    is_whole = (
        len(words(statement)) > 2 and statement.count('"') % 2 == 0 and statement.count("(") == statement.count(")")
    )
    return [statement, tidy(sentence[request.start() :].lstrip(",;-–— "))] if is_whole else [sentence]
