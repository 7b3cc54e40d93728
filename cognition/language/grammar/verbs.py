"""What each verb says about its subject and object. The first entry that fits a clause is used."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ....schemas.facts import EntityKind, Relation
from . import objects
from .phrases import Phrase
from .vocabulary import CONDITIONS, HANDLING_VERBS, METHODS, OCCUPATIONS, PRODUCTS, STATES, TRAIT_NOUNS, TRAITS


class Meaning(NamedTuple):
    predicate: str
    relation: Relation
    kind: EntityKind  # of the object


USES = Meaning("uses", "USES", "Tools")
WORKS_ON = Meaning("works_on", "WORKS_ON", "Projects")
BUILT_FOR = Meaning("built_for", "BUILT_FOR_CLIENT", "Identities")
STRUGGLES = Meaning("struggles_with", "STRUGGLES_WITH", "Concepts")
LIKES = Meaning("likes", "EXPRESSED_INTEREST", "Concepts")
INTERESTED = Meaning("interested_in", "EXPRESSED_INTEREST", "Concepts")
LEARNS = Meaning("learns", "EXPRESSED_INTEREST", "Concepts")
TRAIT = Meaning("has_trait", "EXHIBITS", "Concepts")
LIVES_IN = Meaning("lives_in", "RELATES_TO", "Concepts")
WORKS_AT = Meaning("works_at", "RELATES_TO", "Identities")
WORKS_AS = Meaning("works_as", "RELATES_TO", "Concepts")
OWNS = Meaning("owns", "RELATES_TO", "Concepts")
IS = Meaning("is", "RELATES_TO", "Concepts")


class Verb(NamedTuple):
    pattern: re.Pattern[str]
    meaning: Meaning
    accepts: Callable[[Phrase], bool]


def _verb(pattern: str, meaning: Meaning, accepts: Callable[[Phrase], bool] = lambda _: True) -> Verb:
    """`~` stands for the endings of a regular verb in the present, and `…` for a few words."""
    pattern = pattern.replace("e~", "(?:e|es|ing)").replace("~", "(?:s|ing)?").replace("…", _FEW_WORDS)
    return Verb(re.compile(f"(?:{pattern}) ", re.IGNORECASE), meaning, accepts)


_FEW_WORDS = r"(?: (?!not\b|never\b|no\b|nothing\b|away\b)[\w.+#'/-]+){0,5}?"
_MUCH = r"(?: (?:\w+ly|a lot|a bit|so much|hard))?"
_BY_MEANS = "(?:in|on|with|via|through|using)"
HANDLES = f"(?:{'|'.join(sorted(verb.removesuffix('e') for verb in HANDLING_VERBS))})(?:e|e?s|ed|ing)?"


def _relates(predicate: str, kind: EntityKind = "Concepts") -> Meaning:
    return Meaning(predicate, "RELATES_TO", kind)


# These follow the subject and its auxiliaries, so "is built with" is listed as "built with".
VERBS = [
    _verb(
        rf"(?:(?:keep~|kept) )?(?:(?:struggle~|struggled|wrestle~|grapple~){_MUCH} (?:with|to \w+)"
        rf"|(?:get|gets|getting|got) (?:stuck|confused|tripped up) (?:on|with|in|by|over)"
        r"|(?:fight~|battle~)(?: with| against)?|(?:trip|trips|tripping) (?:over|up on)|mess~ up)"
        r"|stuck (?:on|with)|(?:confused|baffled|stumped|overwhelmed|frustrated|blocked) (?:by|about|with|on)"
        r"|(?:bad|terrible|awful|hopeless|useless|rubbish|weak|not (?:very )?good|no good) (?:at|with)"
        r"|(?:have|has|having)… (?:trouble|difficulty|difficulties|problems|issues|(?:hard|tough|rough) time)(?: with)?"
        r"(?: understanding| getting| learning)?"
        r"|(?:can not|never) (?:seem to )?(?:(?:get|wrap) \w+ head a?round|figure out|know how to \w+|get the hang of"
        r"|make sense of|grasp)"
        r"|suck at|lost (?:with|on)|banging \w+ head (?:against|on)|keeps? failing(?: at)?"
        r"|(?:keeps? getting|gets?)(?=… wrong\b)|(?:can not|never) (?:seem to )?get(?=… right\b)",
        STRUGGLES,
    ),
    _verb(r"finds?(?=… (?:hard|difficult|confusing|tricky|challenging|tough|frustrating|baffling)\b)", STRUGGLES),
    _verb(r"finds?(?=… (?:fascinating|interesting|intriguing)\b)", INTERESTED),
    _verb(
        r"(?:(?:getting |become |becoming )?interested|an interest) in|(?:curious|passionate|enthusiastic) about"
        r"|(?:fascinated|intrigued) (?:by|with)"
        r"|obsessed with|hooked on|keen on|(?:(?:get|gets|getting|got|gotten)(?: \w+ly| more| back)? )?into"
        r"|(?:reading|read)(?: up on|(?: a (?:lot|ton|bit)| so much| lots| more)? about)|(?:look|div|digg)ing into"
        r"|drawn to|intrigued to try",
        INTERESTED,
        objects.bare,
    ),
    _verb(r"thinking (?:of|about) (?:learning|picking up|taking up|getting into)", INTERESTED, objects.general),
    _verb(r"would (?:love|like) (?:learning|trying|exploring)", INTERESTED, objects.general),
    _verb(r"exploring|eyeing|excited about|tempted by|(?:have|has|got) \w+ eye on", INTERESTED, objects.named),
    _verb(
        r"(?:would (?:\w+ly )?(?:love|like)|wants?|wanted|wanting|keen|eager|excited|dying|itching|meaning|curious"
        r"|hoping|tempted) to "
        r"(?:learn(?: how)?(?: to)?|(?:know|read|hear) more about|play with|tinker with|try(?: out)?|explore|get into"
        r"|study|pick up|take up|dig into|dive into"
        r"|get (?:\w+ )?(?:acquainted|familiar) with|get (?:good|better) at|understand|master|experiment with"
        r"|mess with)",
        INTERESTED,
        objects.general,
    ),
    _verb(
        r"(?:trying to learn|learning)(?: how)?(?: to)?|stud(?:y|ies|ying)|teaching (?:my|her|him)self|(?:took"
        r"|taken) up",
        LEARNS,
    ),
    _verb(
        rf"use~{_MUCH}|(?:rel(?:y|ies|ying)|depend~){_MUCH} on|swears? by|can not (?:live|work) without",
        USES,
        objects.usable,
    ),
    _verb(
        r"(?:switched|switching|migrated|migrating|upgraded|ported|porting)… to|(?:replaced|swapped|ditched)… (?:with"
        r"|for)",
        USES,
        objects.bare,
    ),
    _verb(r"follow~|practi[sc]e~|do|does|doing|adopted|sticks? to", USES, objects.one_of(METHODS)),
    _verb(
        r"(?:built|sits?) on top of|used|adopted(?! an? )|chose|chosen|picked|went with|(?:settled|standardi[sz]ed) on"
        r"|installed|rolled out"
        rf"|(?:written|built|made|implemented|hosted|deployed|stored|managed|developed){_MUCH} {_BY_MEANS}"
        rf"|(?:powered|backed) by|(?:pay~|subscribe~) (?:for|to)|(?:run|runs|running){_MUCH} on"
        r"|deploy~… (?:to|on|with|via)"
        rf"|(?:code~|program(?:s|ming)?|develop~){_MUCH} (?:in|with)"
        r"|(?:go|goes|run|runs) (?:through|via)|(?:sits?|runs?) behind"
        r"|(?:talks?|connects?) to(?= \w+ (?:for|over|via) )",
        USES,
        objects.maybe_named,
    ),
    _verb(rf"(?:moved|moving)… to|(?:work~|worked|live~|based|write~|build~){_MUCH} {_BY_MEANS}", USES, objects.tool),
    _verb(r"(?:moved|moving) (?!from |back |here |house |home |over |out |to )[\w-]+… to", USES, objects.named),
    _verb(r"on|in|have|run|runs|running|write~|set up|deployed", USES, objects.tool),
    _verb(r"work~ in", USES, lambda thing: objects.lone_name(thing) and thing.name.isascii()),
    _verb(r"on|run|runs|running|write|self-host~", USES, objects.lone_name),
    _verb(
        rf"work~{_MUCH} on|building|develop~|(?:co-)?maintain~|designing|(?:re)?writing(?! about)|rebuilding"
        r"|redesigning"
        r"|refactoring"
        r"|prototyping|implementing|contribute~ to|hacking on|in charge of|responsible for|look~ after"
        r"|(?:the |an? )?(?:\w+ )?(?:dev|developer|engineer|maintainer|lead|author|owner|contributor|pm) (?:on|of|to"
        r"|for)"
        r"|(?:got |was )?(?:assigned to|(?:moved|put|staffed) on(?:to)?)",
        WORKS_ON,
        objects.undertaking,
    ),
    _verb(
        r"builds?|built|rebuilt|developed|designed|created|creating|wrote|written|launched|launching"
        r"|shipped|shipping|delivered|delivering|migrating|porting|debugging|worked on|kicked off|kicking off"
        r"|took over|tak(?:en|ing) over|inherited|started|co-?founded|founded",
        WORKS_ON,
        lambda thing: (
            (objects.product(thing) and not objects.tool(thing) and not thing.name.endswith("ing"))
            or "client" in thing.rest
        ),
    ),
    _verb(
        r"made|making|finish(?:ed|ing)(?: up| off)?|wrapp(?:ed|ing) up|doing|did",
        WORKS_ON,
        lambda thing: (
            thing.head in PRODUCTS
            or "client" in thing.rest
            or (objects.lone_name(thing) and (thing.name.istitle() or " for " in thing.rest))
        ),
    ),
    _verb(r"(?:splits?|divides?) \w+ time between|spen(?:ds?|t|ding)… on", WORKS_ON, objects.product),
    _verb(r"lead~|heading(?: up)?|manage~|owns?|handle~", WORKS_ON, lambda thing: thing.head in PRODUCTS),
    _verb(r"runs?|running", USES, lambda thing: thing.is_name and not thing.determiner and " " not in thing.name),
    _verb(r"joined|on|part of", WORKS_ON, lambda thing: thing.is_name and thing.head in ("team", "project", "squad")),
    _verb(r"lead~|runs?|running", WORKS_ON, lambda thing: bool(thing.determiner) or thing.is_name),
    _verb(
        rf"(?:wrote|{HANDLES})(?! (?:not|never|no|nothing|on \w+ing)\b)… (?:{_BY_MEANS}|(?<=ed )by|(?<=built )by)",
        USES,
        objects.means,
    ),
    _verb(r"loves?|likes?|enjoy~|adores?|prefers?|loved|(?:a )?(?:big |huge |massive )?fan of", LIKES, objects.general),
    _verb(r"hates?|dislikes?|detests?", _relates("dislikes"), objects.general),
    _verb(r"allergic to", _relates("allergic_to")),
    _verb(r"(?:afraid|scared|terrified) of", Meaning("fears", "EXHIBITS", "Concepts"), objects.general),
    _verb(r"intolerant (?:to|of)", _relates("allergic_to")),
    _verb(r"suffer~ from|(?:was |got )?diagnosed with", _relates("has_condition")),
    _verb(r"have|has|got", _relates("has_condition"), objects.one_of(CONDITIONS)),
    _verb(r"tends? to (?:be|get)|known for being", TRAIT),
    _verb(r"can be(?: \w+ly| a bit| quite| pretty| very| so)?", TRAIT, objects.trait),
    _verb(r"gets?(?: \w+ly| so)?", TRAIT, lambda thing: thing.head in ("anxious", "nervous", "bored", *TRAITS)),
    _verb(r"tends? to|prone to|can not help", TRAIT, lambda thing: thing.is_uncommon),
    _verb(r"an? (?:\w+ )?(?:habit of|tendency to)|guilty of", TRAIT),
    _verb(r"have|has", TRAIT, objects.one_of(TRAIT_NOUNS)),
    _verb(r"speaks?|fluent in", _relates("speaks"), lambda thing: " " not in thing.name),
    _verb(r"live~ in|lived in(?=… (?:for|since|all) )|rents? an? \w+ in", LIVES_IN, objects.general),
    _verb(r"(?:based|settled) in|(?:moved|relocated)(?: back| house| from…)? to", LIVES_IN, objects.named),
    _verb(
        r"(?:originally |comes? )?from|(?:grew up|(?:was )?(?:born|raised)) in", _relates("comes_from"), objects.named
    ),
    _verb(rf"work~{_MUCH} (?:at|for)|employed (?:at|by)|(?:a )?(?:new )?job at|teach(?:es)? at", WORKS_AT),
    _verb(
        r"joined|(?:started|interning) at|(?:freelanc|consult|contract)ing for",
        WORKS_AT,
        lambda thing: thing.is_name and not thing.determiner,
    ),
    _verb(r"work~ as|(?:a )?(?:new )?job as", WORKS_AS),
    _verb(r"work~ with", _relates("works_with", "Identities"), objects.named),
    _verb(r"reports? to", _relates("reports_to", "Identities"), objects.named),
    _verb(r"(?:married|engaged) to", _relates("has_partner", "Identities"), objects.named),
    _verb(
        r"a member of|on the (?:board|committee) (?:of|at)|(?:sing|play)s? in|belongs? to|volunteer~ (?:at|for|with)",
        _relates("member_of", "Identities"),
    ),
    _verb(
        r"stud(?:y|ies|ying) at|(?:doing )?an? (?:\w+ )?(?:student|phd|degree|masters|postdoc) at",
        _relates("studies_at", "Identities"),
        objects.named,
    ),
    _verb(r"go(?:es)? to|attends?", _relates("attends", "Identities"), objects.institution),
    _verb(r"owns?", OWNS),
    _verb(r"bought", OWNS, lambda thing: thing.determiner in ("a", "an")),
    _verb(r"have|has|got|adopted", _relates("has"), objects.possession),
    _verb(r"keeps?(?! \w+ing\b)", _relates("keeps"), lambda thing: not thing.determiner and thing.head[-1] == "s"),
    _verb(r"drives?|rides?", Meaning("drives", "USES", "Tools"), lambda thing: thing.determiner in ("a", "an")),
    _verb(r"play~", _relates("plays"), lambda thing: thing.determiner != "a"),
    _verb(
        r"(?:sail|climb|train|dance|sing|swim|ski|row|hike|cycle|live)s? with",
        _relates("spends_time_with", "Identities"),
        objects.named,
    ),
    _verb(r"(?:teach|coach)(?:es)?", _relates("teaches"), objects.bare),
    _verb(r"collects?(?!… with )|practi[sc]es?", LIKES, objects.general),
]

# After "am", "is" or "are" alone.
DESCRIPTIONS = [
    _verb("", IS, objects.one_of(STATES)),
    _verb("", WORKS_AS, objects.one_of(OCCUPATIONS)),
    _verb("", TRAIT, objects.trait),
]

# The thing comes first, and the speaker after: "monads confuse me".
REVERSED = [
    _verb(
        r"(?:drive~ (?:me|us) (?:crazy|mad|nuts|up)|(?:keeps? )?(?:trip|trips|tripping) (?:me|us) up"
        r"|(?:keeps? )?(?:confuse~|baffle~|frustrate~|killing|defeat~|beat~|bite~|stump~|elude~|scares?) (?:me|us)"
        r"|(?:keeps? )?give~ (?:me|us)… (?:trouble|grief|headaches?|hard time)"
        r"|(?:hard|difficult|confusing|tricky|a struggle|a nightmare|a mystery) (?:for|to) (?:me|us))\W?",
        STRUGGLES,
    ),
    _verb(
        r"(?:(?:fascinates?|interests?|intrigues?) (?:me|us)|(?:fascinated|intrigued|interested) (?:me|us)|appeal(?:s"
        r"|ed)? to (?:me|us)"
        r"|(?:caught|piqued) (?:my|our) (?:eye|interest|attention|curiosity))\W?",
        INTERESTED,
    ),
]
