"""Invented chat between two friends: about 135 characters a turn, in sessions and topics, with no text repeated."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split("|")]


class Topic(NamedTuple):
    pastime: str
    things: list[str]
    deeds: list[str]


_TOPICS = """
gardening: tomato seedlings|compost heap|greenhouse|rose bed|pear tree: watered|replanted|covered|weeded
pottery: teapot|kiln|blue glaze|serving bowl|potter's wheel: fired|trimmed|cleaned|finished
running: marathon plan|trail shoes|hill route|race bib|interval session: tried|changed|repeated|timed
baking: sourdough starter|rye loaf|lemon tart|pastry dough|oven stone: made|ruined|shared|warmed
photography: film camera|zoom lens|portrait series|tripod|darkroom: tested|borrowed|packed|repaired
chess: opening book|club tournament|endgame puzzle|rook sacrifice|clock: studied|lost|won|analysed
sailing: mainsail|dinghy|tide chart|anchor line|harbour mooring: rigged|checked|patched|rented
painting: watercolour|easel|mural sketch|canvas|gallery piece: started|framed|sold|varnished
hiking: ridge trail|tent|route map|backpack|mountain hut: found|booked|carried|reached
programming: test suite|database schema|mobile app|build server|parser: rewrote|debugged|shipped|broke
jazz: saxophone solo|vinyl record|set list|piano part|rehearsal tape: practised|recorded|heard|played
volunteering: food bank|charity auction|shelter rota|donation drive|youth club: organised|joined|ran|visited
cycling: gravel bike|rear brake|coastal loop|saddle|repair kit: adjusted|rode|replaced|ordered
writing: short story|second chapter|poetry collection|book review|outline: drafted|edited|submitted|read
dog training: puppy class|agility course|new leash|recall drill|vet visit: planned|skipped|began|filmed
woodworking: oak table|dovetail joint|bookshelf|hand plane|workbench: sanded|glued|measured|built
"""
TOPICS = [Topic(name, _listed(things), _listed(deeds)) for name, things, deeds in re.findall("(.+):(.+):(.+)", _TOPICS)]
NAMES = _listed("Ana|Ben|Chloe|Dev|Elif|Farid|Greta|Hugo|Ines|Jonas|Kemi|Luca|Mara|Nils|Omar|Priya|Rosa|Sami|Tara|Yuki")

_SLOTS = {
    "friend": NAMES,
    "city": _listed("Leeds|Porto|Ghent|Lyon|Turin|Malmo|Graz|Tartu|Cork|Bergen|Split|Basel|Denver|Austin|Halifax"),
    "when": _listed(
        "yesterday|last week|on Sunday|this morning|last Friday|two days ago|over the weekend|last night|after work"
    ),
    "relative": _listed("sister|brother|mother|neighbour|cousin|uncle|colleague|old teacher|flatmate"),
    "quality": _listed("tricky|rewarding|exhausting|peaceful|surprising|messy|satisfying|slow|expensive|inspiring"),
    "feeling": _listed("proud|nervous|relieved|grateful|curious|hopeful|restless|calm|motivated"),
    "span": _listed("an hour|three hours|all afternoon|two evenings|a whole week|most of the day|twenty minutes"),
}
_OPENERS = _listed(
    "Wow, {other}, that sounds {quality}!|Thanks, {other}!|Oh, I know the feeling.|That's great to hear, {other}.|"
    "Yeah, it was {quality}.|Sorry to hear that.|Good question!|Haha, exactly.|You must be so {feeling}."
)
_REMARKS = _listed(
    "I {deed} the {thing} {when}, and it was more {quality} than I expected.|"
    "The {thing} took {span}, but it left me feeling {feeling}.|"
    "{friend} showed me a {thing} in {city} {when}, which gave me plenty of ideas.|"
    "It can be {quality} at first, so give the {thing} {span} before you judge it.|"
    "We {deed} a {thing} together {when} and talked about {pastime} for {span}.|"
    "Honestly, {pastime} is {quality}, and the {thing} is the part that keeps me {feeling}.|"
    "There was a {pastime} fair in {city} {when}, and someone had {deed} a huge {thing}.|"
    "Maybe ask {friend} about the {thing}, since they {deed} one in {city}."
)
_FACTS = _listed(
    "I love {pastime}.|I live in {city} now.|My {relative} {friend} is into {pastime}.|I'm learning {pastime}.|"
    "I'm working on a {thing}.|I have a {thing} at home."
)
_QUESTIONS = _listed(
    "How did the {thing} turn out?|What got you into {pastime}?|Have you ever {deed} a {thing}?|"
    "Any tips for the {thing}?|Does your {relative} still enjoy {pastime}?"
)
_QUERIES = _listed(
    "When has {other} {deed} the {thing}?|What does {other} think about {pastime}?|"
    "Who showed {other} a {thing} in {city}?|How long did the {thing} take?|Where does {other} live?"
)
_STATEMENTS = _listed(
    "I {deed} a {thing} for my {relative} {other} in {city}.|I bought my {thing} from {other}, a shop in {city}.|"
    "I met {other} at a {pastime} fair in {city}.|My friend {other} taught me a lot about {pastime}.|"
    "I lent my {thing} to {other} for {span}.|I am a member of the {other} {pastime} club.|"
    "I wrote an article about the {thing} for {other} magazine.|I owe {other} a favour for the {thing}."
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def _fill(templates: list[str], topic: Topic, other: str, rng: random.Random) -> str:
    slots = {name: rng.choice(options) for name, options in _SLOTS.items()}
    own = {"pastime": topic.pastime, "thing": rng.choice(topic.things), "deed": rng.choice(topic.deeds)}
    return rng.choice(templates).format(other=other, **slots, **own)


def turns(names: tuple[str, str], rng: random.Random, used: set[str]) -> Iterator[tuple[str, str]]:
    """Yield speakers and texts without end. `used` keeps texts distinct across conversations."""
    speaker, other = names
    while True:
        topic, left = rng.choice(TOPICS), rng.randint(5, 14)
        while left:
            chances = ((_OPENERS, 0.6), (_FACTS, 0.04), (_REMARKS, 1), (_REMARKS, 0.35), (_QUESTIONS, 0.4))
            text = " ".join(_fill(kind, topic, other, rng) for kind, chance in chances if rng.random() < chance)
            if text not in used:
                used.add(text)
                yield speaker, text
                speaker, other, left = other, speaker, left - 1


def statements(rng: random.Random) -> Iterator[str]:
    """Yield statements worth remembering without end. Each has a name of its own, so that none repeats another."""
    names: set[str] = set()
    while True:
        if (name := "".join(rng.choices(_SYLLABLES, k=3)).title()) not in names:
            names.add(name)
            yield _fill(_STATEMENTS, rng.choice(TOPICS), name, rng)


def query(name: str, rng: random.Random) -> str:
    return _fill(_QUERIES, rng.choice(TOPICS), name, rng)
