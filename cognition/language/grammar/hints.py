"""For a clause that fits no rule: a word of difficulty, interest or character, and the thing that it is about."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ....schemas.facts import Entity
from ..frequency import is_coined
from ..names import is_known_tool
from .context import Context, names_in
from .phrases import Phrase, read_thing, read_things
from .predicates import ADVERB, Triple, triple
from .roles import named_in_passing
from .verbs import INTERESTED, STRUGGLES, TRAIT
from .vocabulary import COMMON_VERBS, PEOPLE, PETS, TRAIT_NOUNS, TRAITS

SELF = re.compile(r"\b(?:I|we|my|our|me|us|mine|ours|myself)\b", re.I)
OTHERS = re.compile(r"\b(?:your?|he|she|his|her|him|their|people|some(?:one|body)|every(?:one|body))\b", re.I)
DENIAL = re.compile(r"\b(?:not|never|no|nobody|nothing|none|neither|hardly|barely|rarely|seldom|zero)\b", re.I)
NOT_NOW = re.compile(
    r"\b(?:could|might|may|will|should|used to|ago|once|anymore|no longer|stopped|quit|lost interest|former(?:ly)?)\b",
    re.I,
)
# It is over or unreal, or else welcome: "I love getting lost in a book".
_NO_HARDSHIP = re.compile(r"\b(?:would|was|were|had|did|love|enjoy|happily)\b", re.I)


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.I)


# Whoever calls a thing baffling is baffled by it, so these need no "I" or "me".
_FELT_HARD = _cue(
    r"(?:confus|baffl|bewilder|perplex|mystify|infuriat|madden)ing|impenetrable|incomprehensible|black magic"
    r"|a (?:\w+ )?(?:nightmare|struggle|battle|slog)|(?:so|totally|completely|hopelessly) (?:lost|stuck|confused)"
)
_HARD = _cue(
    r"confus\w+|struggl(?:e|ing)|struggles(?= with)|stuck(?! in )|dread|freeze up|my worst \w+|my head (?:spin|hurt)"
    r"|baffl\w+|stump(?:s|ed)|bane|nightmare|nemesis|kryptonite|achilles'? heel"
    r"|downfall|undoing|(?:weak(?:est)?|blind|sore) (?:spot|point|area|subject)|stumbling block|headaches?(?= \w)"
    r"|(?:gets?|getting|am|feel) (?:\w+ )?(?:lost|tangled|muddled)|shaky|rusty|clueless|out of my depth|flounder\w*"
    r"|stumbl(?:e|ing)(?! (?:up)?on| across)|fail\w*(?= at )|falls? (?:down|apart)|mix(?:es|ing)? up"
    r"|(?:keeps?|always) (?:botch|fumbl|flunk|screw|forget(?=\w* how))\w*(?: up)?"
    r"|(?:hard|difficult|tough|tricky|impossible|painful|challenging|a mystery)(?= (?:for|to) (?:me|us)\b)"
    r"|finds? it (?:\w+ )?(?:hard|difficult|tough|tricky|impossible)|(?:hardest|toughest|trickiest) \w+"
    r"|(?:(?:get|beat|bit|los|defeat|kill|break|melt|hurt|wreck|kick|do|fry|throw|floor)(?:e?s|t?ing)?) "
    r"(?:me(?= every| each| again|\W*$)|my (?:brain|head|butt|ass))|over my head|beyond me|tearing my hair|a wall"
)
# Denied, each of these is a struggle.
_EASE = _cue(
    r"(?<!hard to )understand|understood|grasp(?:ed)?|grok(?:ked)?"
    r"|(?:get|got|gotten) (?:the hang|a (?:grip|handle)|along|on with)"
    r"|(?:click|sink|sunk|stick)(?:s|ed|ing)?(?! (?:to|with|on|around|the|a)\b)|sense|comes? (?:naturally|easily)"
    r"|strong (?:suit|point)|forte|(?:good|great|confident|comfortable)(?= (?:at|with) )|master(?:ed)?"
    r"|(?:idea|clue|remember)(?= how )|(?<=can not )do(?=\W*$)|get(?! (?:a|an|the|any|to|much|enough)\b)"
)
_FELT_INTEREST = _cue(
    rf"(?:sounds?|looks?|seems?|is|are) (?:(?:{ADVERB}) )*(?:fascinating|intriguing|captivating|interesting)"
)
_INTEREST = _cue(
    r"(?:fascinat|intrigu|captivat|enthrall)(?:es?|ed|ion)|obsess(?:ed|ion|ing)|hooked(?= on |\W*$)|curious(?= about)"
    r"|curiosity|an? (?:\w+ )?interest"
    r"|soft spot|rabbit hole|(?:has|got) me (?:\w+ly )?(?:curious|excited|interested)|up my (?:street|alley)"
    r"|my (?:(?:bucket|wish|reading|learning) ?list|radar|(?:\w+ )?list (?:of \w+ )?to (?:learn|try|read|explore))"
    r"|(?:mad|crazy|nuts|wild)(?= about )|calling (?:to )?me|idea of (?:learning|taking up)"
    r"|keep (?:coming back|returning)|(?:geek|nerd)(?:ing)? out"
    r"|(?:read|watch|bing|listen|devour)(?:e?ing)(?: \w+){0,3}? (?:videos|books|podcasts|lectures|talks|papers"
    r"|articles|documentaries|tutorials)(?= on | about )"
    r"|(?:want|hop|plan|lov|lik|keen|eager|excited|tempted|dying|itching|meaning|curious|decided)\w{0,3} (?:to|on) "
    r"(?:\w+ly )?(?:learn(?:ing)?(?: more)?|try(?= (?:it|that|out)\b)|explore|study|(?:get|dig|dive|look) into"
    r"|get started|dabble|(?:take|do) (?:a |some )?(?:course|class|lesson)\w*|give(?=(?: \w+){1,3} a (?:go|try|shot)))"
)
_CAN_NOT_STOP = _cue(r"can not (?:stop (?:reading|thinking|watching videos)|get enough)")
_DEVOTEE = re.compile(
    r"\bam an? (?:\w+ )??(?:huge |big |total |bit of an? )?([\w -]{3,30}?) (?:nerd|geek|buff|enthusiast|junkie)\b"
)

_TRAIT_WORD = rf"(?:(?:night|early|control|neat|people|\w+al|quick|slow) )?(?:{'|'.join(sorted(TRAITS))})"
_DEGREE = (
    rf"(?:(?:{ADVERB}|an?|bit|of|little|such|that|more|way|far|total|chronic|classic|typical|lifelong|born|complete) )*"
)
_PASSING = r"(?! (?:to|today|tonight|right now|this|about|with|for)\b)"
_TRAIT_FRAMES = [
    re.compile(pattern, re.I)
    for pattern in [
        r"\b(?:(?<!like )(?<!stop )being|calls? me|makes me"
        rf"|I (?:am|have (?:\w+ )?been)(?: \w+ and)?) {_DEGREE}({_TRAIT_WORD})\b{_PASSING}",
        rf"^as an? {_DEGREE}({_TRAIT_WORD}),? I\b",
        rf"(?:^|\bme, ){_DEGREE}({_TRAIT_WORD})(?: (?:here|as (?:ever|always|usual)|me)\b|(?<=,) )",
        rf"\bI (?:am|have (?:\w+ )?been) {_DEGREE}([\w-]+) (?:person )?(?:by nature|by temperament|to a fault"
        r"|at heart)",
        r"\bI am (?:\w+ )?too ([\w-]+) for my own good",
        r"\b(?:known|notorious) for my (\w+(?:ness|ity|ism|ence))",
        r"\bI am (?:naturally|chronically|notoriously|habitually|inherently|pathologically) ([\w-]+)",
        r"\bI am the (?:kind|type|sort) (?:of \w+ )?(?:who|that|to) (?:always )?([\w-]{7,})",
        rf"\bI (?:(?:{ADVERB}|do|keep|am|a|such|get|easily|being) )*((?:procrastinat|over-?(?:think|engineer"
        r"|analy[sz]|commit|explain|plan|complicat|shar|spend|react|prepar|work|promis|apologi)|micromanag|second-guess"
        r"|rambl|double-check|multitask|nitpick|distract|fidget|catastrophi|dither|interrupt|hoard)\w*)",
        rf"\b({'|'.join(sorted(TRAIT_NOUNS))}) (?:is|has|runs|gets|strikes)\b.*\b(?:I|me|my|mine)\b",
    ]
]

_BEINGS = PEOPLE | PETS
_OPENING = re.compile(rf"(?:(?:ugh|wow|and|but|also|well|man|ok|yeah|oh|ooh|{ADVERB}),? )*", re.I)
_LINK = re.compile(r" (?:(?:when it comes to|about|with|by|on|over|of|into|in|at|for|to|how(?: to(?: use)?)?) )?")
_COPULA = re.compile(r" (?:is|are|has (?:\w+ )?been) ")
_POINTS_BACK = re.compile(r"(?:it|they|them|that|this|these)\b(?! (?:you|I|we)\b)", re.I)


def read_hints(text: str, context: Context) -> Iterator[Triple]:
    text = _OPENING.sub("", text, count=1)
    who = context.speaker
    if (named := next(named_in_passing(text, context), None)) and not named[1].start():
        who, text = named[0].object, f"I {text[named[1].end() :].lstrip(', ')}"
    elif (first := read_thing(text)) and not _BEINGS.isdisjoint(first.name.lower().split()):
        return
    yield from _traits(who, text) or _struggles(who, text, context) or _interests(who, text, context)


def _traits(who: Entity, text: str) -> list[Triple]:
    frames = (match for frame in _TRAIT_FRAMES if (match := frame.search(text)))
    match = next((match for match in frames if _holds(text, match) and not DENIAL.search(match[0])), None)
    return [triple(who, TRAIT, match[1])] if match else []


def _struggles(who: Entity, text: str, context: Context) -> list[Triple]:
    is_personal = bool(SELF.search(text))
    if _NO_HARDSHIP.search(text):
        return []
    cue = _HARD.search(text) if is_personal else None
    cue = cue or (None if re.search(r"\b(?:today|tonight|right now)\b", text) else _FELT_HARD.search(text))
    if cue and _holds(text, cue):
        topics = _topics(text, cue, context, or_earlier=is_personal)
    elif (cue := _EASE.search(text)) and _holds(text, cue, denied=True) and (is_personal or text.startswith("no ")):
        topics = _topics(text, cue, context, or_earlier=True)
        if cue[0] == "get":  # "I do not get Webpack" is a struggle, and "I do not get emails" is not.
            topics = [name for name in topics if is_coined(name.lower()) or is_known_tool(name)]
    else:
        return []
    return [triple(who, STRUGGLES, name) for name in topics]


def _interests(who: Entity, text: str, context: Context) -> list[Triple]:
    is_personal = bool(SELF.search(text))
    if (devotee := _DEVOTEE.search(text)) and _holds(text, devotee) and (topic := read_thing(devotee[1])):
        return [triple(who, INTERESTED, topic.name)]
    cue = (is_personal and (_CAN_NOT_STOP.search(text) or _INTEREST.search(text))) or _FELT_INTEREST.search(text)
    if not (cue and _holds(text, cue)):
        return []
    return [triple(who, INTERESTED, name) for name in _topics(text, cue, context, or_earlier=is_personal)]


def _holds(text: str, cue: re.Match[str], *, denied: bool = False) -> bool:
    """Whether the cue is said of the speaker, as things are now."""
    before = text[: cue.start()].rpartition(", ")[2]
    is_theirs = (OTHERS.search(before) and not cue[0].startswith("call")) or re.match(
        r" (?:for|to) (?:you|him|her|them|some|most|many)", text[cue.end() :]
    )
    return bool(DENIAL.search(before)) == denied and not (is_theirs or NOT_NOW.search(text))


def _topics(text: str, cue: re.Match[str], context: Context, *, or_earlier: bool) -> list[str]:
    """What follows the cue, or else the subject, or else what "it" stands for."""
    before, after = text[: cue.start()], text[cue.end() :]
    subject = _subject(before.rpartition(", ")[2]) or _subject(before)
    if subject:
        return [subject.name]
    if not _COPULA.search(f" {before}") and before.lower().startswith(("the ", "my ")):
        after = " " + "".join(_COPULA.split(after, 1)[1:])  # "the hardest part is the grammar"
    rest = after[link.end() :] if (link := _LINK.match(after)) else ""
    rest = re.sub(r" works?\b.*", "", rest) if link and "how" in link[0] else rest
    if things := list(takewhile(_is_subject_matter, read_things(rest))):
        return [thing.name for thing in things]
    if not (or_earlier and (_POINTS_BACK.match(rest) or _POINTS_BACK.match(text))):
        return []
    names = names_in(before) or [context.thing]
    return [names[0]] if len(names) == 1 and names[0] else []


def _subject(text: str) -> Phrase | None:
    """Less its verb, which with no tagger reads as one more noun."""
    said = text.split()
    kept = said[:1] + list(takewhile(lambda word: word.removesuffix("s") not in COMMON_VERBS, said[1:]))
    thing = read_thing(" ".join(kept))
    return thing if thing and _is_subject_matter(thing) else None


def _is_subject_matter(thing: Phrase) -> bool:
    is_term = thing.determiner == "the" and (thing.is_uncommon or " " in thing.name)
    return thing.head not in _BEINGS and (thing.is_name or is_term or not thing.determiner)
