"""Other ways of saying a thing, as the usual one. A replacement becomes two clauses."""

from ..language.rewrites import Rewrites
from .lexicon import NUMBER_WORDS

_REWRITES = Rewrites(
    [
        ("user's", r"^(?:the )?user's\b", "my"),
        ("user is", r"^(?:the )?user (?:is\b)", "I am"),
        ("user", r"^(?:the )?user\b", "I"),
        ("can not| fan of", r"\bcan not (?:stand|bear)\b|\b(?:am|is) not an? (?:\w+ )?fan of\b", "hate"),
        ("hate ", r"\b(hate .*) any ?more\b", r"\1 now"),
        (
            "over as|became|become",
            r"\b(?:has )?(?:took over as|taken over as|became|become) (?=(?:my|our) )",
            "is now ",
        ),
        ("half past", r"\bhalf past (\w+)", lambda said: f"{NUMBER_WORDS.get(said[1], said[1])}:30"),
        ("main |primary |usual ", r"\b(?:my|our) (?:main|primary|usual) (?=\w+ is )", "my "),
        (" fan", r"\b(?:an? )?(?:big|huge|massive) fan\b", "a fan"),
        ("100%|for a living|dollars|euros|pounds", r"\b100%|\bfor a living\b|\b(?:dollars|euros|pounds)\b", ""),
        ("free", r"\b(?:am|is|are) (\w+)[- ]free$", r"have no \1"),
        ("-year-old", r"\b(\w+)-year-old\b", r"\1"),
        ("day|week|month|year|hour", r"\b(?:one|a)[- ](?=(?:day|week|month|year|hour)\b \w)", "1 "),
        ("-", r"\b(two|three|four|five|six)-", r"\1 "),
        ("annoy|irritate|bother", r"^(.{1,40}?) (?:annoys?|irritates?|bothers?) me$", r"I hate \1"),
        (
            "like it |i would ",
            r"\bI (?:would )?like it (?:when|if)\b|\bI would (?:like|rather|prefer)(?! to)\b",
            "I prefer",
        ),
        ("'s name is", r"'s name is\b", " is called"),
        (" up", r"\b(?:get|gets|getting) up\b", "wake"),
        ("work", r"\b(?:work(?:s|ing)?) on\b(?! (?:mon|tues|wednes|thurs|fri|satur|sun)day| weekend)", "build"),
        (" old", r"(\d) years? old\b", r"\1"),
        ("renamed", r"\brenamed (?!it |from )((?-i:[A-Z])\w+) (?:to|as) (.*)", r"renamed it \2; no longer \1"),
        (" over ", r"^(.{1,40}?) (?:has )?(?:took|taken) over (.{1,40}?) from (.*)", r"\1 took over \2; no longer \3"),
        (" into", r"\b(?:am|is) (?:\w+ly )?into\b", "like"),
        (
            " my | our ",
            r"^((?!(?:I|we|my|our|it|this|that|the)\b)[\w .+#'-]{1,40}?) (is|are) (?:now )?((?:my|our) [^,]+?)( now)?$",
            r"\3 \2 \1\4",
        ),
        (" use ", r"^(I|we) use ([\w .+#-]{1,30}?) as ((?:my|our) [\w -]+?)( now)?$", r"\3 is \2\4"),
        ("something|what|a thing", r"^(.{1,40}?) (?:is|are) (?:something|what|a thing) ((?:I|we) .*)$", r"\2 \1"),
        (
            "replaced|swapped|traded|ditched|dropped|left|quit",
            r"\b(replaced|swapped(?: out)?|traded(?: in)?|ditched|dropped|left|quit) (.{1,40}?) (?:with|for"
            r"|to join) (?!good\b)(.*)",
            r"replaced \3; no longer \2",
        ),
        (
            "replaced|over from|succeeded",
            r"^(.{1,40}?) (?:has )?(?:replaced|took over from|taken over from"
            r"|succeeded) (?!.*; no longer)(.{1,40}?)( as .*)?$",
            r"\1 replaced\3; no longer \2",
        ),
        (
            " from ",
            r"^(.*\b(?:switched|moved|migrated|changed|went|gone|graded|ported|renamed|transferred"
            r"|relocated)\b.{0,40}?) from (.{1,40}?) (?:over )?to (.*)",
            r"\1 to \3; no longer \2",
        ),
        (
            " from ",
            r"^(.*\b(?:switched|moved|migrated|changed)\b.{0,40}? to .{1,40}?) from (?!now\b)(.*)",
            r"\1; no longer \2",
        ),
        ("instead of|rather than|in place of", r",? (?:instead of|rather than|in place of) ", "; not "),
        ("prefer", r"\b(prefers? (?!to ).{1,40}?) (?:over|to) ", r"\1; not "),
    ]
)


def in_usual_words(text: str) -> str:
    return _REWRITES.apply(text, count=1)
