"""For a clause that fits no rule: whether a name in it is a tool, a project or a client, by the words around it."""

import re
from collections.abc import Iterator

from ....schemas.facts import Entity
from ..frequency import is_coined
from ..names import is_known_tool
from ..text import word_set
from .context import Context, names_in
from .hints import DENIAL, NOT_NOW, OTHERS, SELF
from .phrases import is_well_known, read_thing
from .predicates import Triple, triple, with_details
from .roles import named_in_passing
from .verbs import BUILT_FOR, HANDLES, USES, WORKS_ON
from .vocabulary import ORGANISATIONS, PRODUCTS, TOOL_ROLES

_MAX_NAMES = 3
_PRODUCT = "|".join(sorted(PRODUCTS - TOOL_ROLES - {"server", "system"}))
# What is only wished for, heard of or given up is not in use.
_NOT_IN_USE = re.compile(
    r"\b(?:without|would|was|were|had|did|went|dropped|left|gave up|got rid|removed|uninstalled|abandoned|ditched|old"
    r"|previous|away|off|instead|than|like|as though|going|tried|competitors?|rivals?|getting started|heard?|read|saw"
    r"|asked|told|(?:want|need|plan|hop|try|think|consider|evaluat|compar|look|apply|suggest|recommend)\w*)\b",
    re.I,
)
# With no "I" or "our", these still place a clause in the speaker's own work.
_AT_HOME = re.compile(r"\b(?:here|at (?:work|home)|the team|in prod\w*|since \w+ing to)\b|^(?:back|still|all) ", re.I)
_ORDER = re.compile(r"(?:please )?(?!I |we )\w*[^\Ws] (?:me|us) ", re.I)  # "show me it in Rust"
_OUTING = re.compile(
    r"\b(?:fl(?:y|ying|ew)|driv(?:e|ing)|travel\w*|trip|visit\w*|holiday|vacation|stay\w*|lunch|dinner|coffee|drinks"
    r"|met|meet\w*|chat\w*|walk\w*|hik\w+|born|married|date|play\w*|watch\w*|listen\w*|cook\w*|eat\w*)\b",
    re.I,
)
_BUILDS = re.compile(
    rf"\b(?:(?:my|our) (?:[\w-]+ ){{0,2}}(?:{_PRODUCT})|(?:re)?build(?:ing)?|maintain\w*|develop(?:s|ing|er)?"
    r"|ship(?:ping|ped)|releas(?:e|ed|ing)|launch\w*"
    r"|refactor\w*|(?:re)?writing|rewrote|cod(?:e|ing)|fix(?:ed|ing)|debugging|patch\w+|adding|added|push(?:ed|ing)"
    r"|merged|polishing|porting|deliver(?:ed|ing)|finish(?:ed|ing)|commits?|sprint|roadmap|backlog|milestone|features?"
    r"|bugs|my (?:\w+ )?(?:week|time|days?|job|focus|work|baby)|work(?:ing)? on|back on|busy|owner"
    r"|(?<!my )(?<!our )owns?|tak(?:en|ing) over|lead(?:s|ing)?)\b",
    re.I,
)
_WORK = re.compile(rf"\b(?:{HANDLES}|switch\w+|migrat\w+|connects?)\b", re.I)
_AFTER_PRODUCT = re.compile(rf"\b(?:my|our|their) (?:[\w-]+ ){{0,2}}(?:{_PRODUCT}|shop),? $", re.I)
_BEFORE_PRODUCT = re.compile(
    rf",(?: which is)? (?:my|our) (?:[\w-]+ ){{0,2}}(?:{_PRODUCT})\b| (?:team|project|repo|codebase)\b"
)
_LEADS_TO_TOOL = re.compile(
    r"\b(?:(?:in|on|with|(?<!way )to|into|through|via|over|behind|under|inside|using|runs?|open|all|got|have|out of|by)"
    r"(?: a| an)?|my|our) $",
    re.I,
)
_BEFORE_ANY_NOUN = word_set("my our a an got have")
_BEFORE_ANY_NAME = _BEFORE_ANY_NOUN | word_set("with to in by")
_AFTER_TOOL = re.compile(
    r" (?:user|customer|subscriber|shop|house|person|is what|is where|is how|(?:has )?replaced|handles|powers|hosts"
    r"|open|installed|set up|configured|running|wired|hooked up|instance|cluster|account"
    r"|subscription|licen[cs]e|setup|config)\b"
)
_SERVES_US = re.compile(
    r" (?!is |was |has |says |wants |thinks |needs |asks |likes |loves |hates )\w+s (?:\w+ ){0,2}(?:our|my"
    r"|everything)\b"
)
_CLOSES = re.compile(
    r"\W*$|,| (?:and|for|at|on|in|now|these|every|all|since|here|because|but|so|to|my|mostly|where|first|daily)\b"
)
# "Secrets are kept in Vault", "alerts come from Icinga".
_ROUTED = re.compile(
    rf"(?:all )?(?:the |our |my )?(?P<what>[\w-]+(?: [\w-]+){{0,2}}?) (?:all )?"
    rf"(?:(?P<verb>(?:is|are|gets?) (?:all )?{HANDLES}"
    r"|(?:go(?:es)?|comes?|ends?|lands?|flows?|lives?|sits?|runs?|talks?|syncs?)(?: up| out)?)|is|are) "
    r"(?:in|into|on|to|by|with|via|through|from|of) ",
    re.I,
)
_CLIENT = re.compile(
    r"\b(?:(?:our|my|a|the) (?:\w+ )?(?:client|customer),? (?:is |called )?|(?:freelanc|consult|contract)ing for "
    r"|contract (?:to|with) )",
    re.I,
)
_IS_CLIENT = re.compile(r",? (?:is |are )?(?:our|my|a|the) (?:\w+ )?(?:client|customer)\b|,? (?:commissioned|ordered) ")


def read_mentions(text: str, context: Context) -> Iterator[Triple]:
    if _ORDER.match(text):
        return
    if found := list(_routed(text, context)):
        yield from found
        return
    is_ours = SELF.search(text) or _AT_HOME.search(text)
    people = {link.object.name for link, _ in named_in_passing(text, context)}
    for name in names_in(text)[:_MAX_NAMES]:
        before, _, after = text.partition(name)
        if _is_doubtful(before + re.split(r",| needs? | and ", after)[0]):
            return
        if name in (*people, context.client, context.person and context.person.name):
            continue
        if is_ours and _is_project(before, name, after):
            yield from with_details(triple(context.speaker, WORKS_ON, name), after, context)
            return
        if is_ours and _is_tool(before, name, after):
            yield triple(context.speaker, USES, name)


def _is_doubtful(text: str) -> bool:
    return any(words.search(text) for words in (DENIAL, NOT_NOW, OTHERS, _NOT_IN_USE))


def _routed(text: str, context: Context) -> Iterator[Triple]:
    """Where the speaker's things go, or what they are done with."""
    route = _ROUTED.match(text)
    if not route or _is_doubtful(text) or names_in(route["what"]) or not read_thing(route["what"]):
        return
    if (tool := read_thing(text[route.end() :])) and not tool.determiner and _CLOSES.match(tool.rest):
        is_new = is_coined(tool.name.lower()) and " " not in tool.name
        is_handled = (route["verb"] or "").startswith(("is ", "are ", "get"))
        # After a mere "is in" or "comes from", a capital more likely marks a town.
        if (
            is_known_tool(tool.name)
            or (is_new and tool.name.islower())
            or (is_handled and tool.could_be_name and not is_well_known(tool.name))
        ):
            yield triple(context.speaker, USES, tool.name)


def _is_project(before: str, name: str, after: str) -> bool:
    if is_known_tool(name) or name.isupper() or name.lower().split()[-1] in ORGANISATIONS or _OUTING.search(before):
        return False
    if not name.islower() and (_AFTER_PRODUCT.search(before) or _BEFORE_PRODUCT.match(after)):
        return True
    # A misspelt last word of a phrase looks coined too, so a project's name must stand apart.
    stands_apart = not name.islower() or re.search(r"(?:^|, |\b(?:on|in|into|to|of|is|called|\w+ing|\w+ed) )$", before)
    is_means = re.search(r"\b(?:with|using|for|via|at|(?:cod|writ|build|develop)\w+ (?:\w+ ){0,3}in) $", before)
    if is_means or _AFTER_TOOL.match(after) or " " in name or not is_coined(name.lower()):
        return False
    return bool(stands_apart and _BUILDS.search(f"{before} {after}"))


def _is_tool(before: str, name: str, after: str) -> bool:
    known, is_work = is_known_tool(name), _WORK.search(before)
    # A capital alone may as well mark a person or a town.
    is_new = is_coined(name.lower()) or (not is_well_known(name) and (is_work or _AFTER_TOOL.match(after)))
    if not known and (not is_new or " " in name or name.isupper() or _OUTING.search(before)):
        return False
    if _AFTER_TOOL.match(after):
        return True
    if not before:
        return bool(_SERVES_US.match(after) and (known or re.search(r" (?:our|all|whole|every\w*) ", after)))
    if not (lead := _LEADS_TO_TOOL.search(before)):
        return False
    # After these, a word that English lacks is as likely a friend, a village or a slip of the pen.
    doubtful = _BEFORE_ANY_NAME if name.istitle() and not is_work else _BEFORE_ANY_NOUN
    return known or (lead[0].lower().split()[-1] not in doubtful and bool(_CLOSES.match(after)))


def note_client(text: str, context: Context) -> None:
    """From "our client Halden" or "Halden is our client"."""
    first, introduced = read_thing(text), _CLIENT.search(text)
    if first and first.is_name and not first.determiner and _IS_CLIENT.match(first.rest):
        context.client = first.name
    elif introduced and (name := read_thing(text[introduced.end() :])) and name.is_name:
        context.client = name.name


def client_of(project: Entity, text: str, context: Context) -> Iterator[Triple]:
    """A project and a client that are named close together belong together."""
    if context.client and context.client != project.name and not re.search(r"\b(?:not|no|own|side|personal)\b", text):
        yield triple(project, BUILT_FOR, context.client)
