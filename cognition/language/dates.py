"""The days that a sentence names, counted from the day it was said. A wrong date is worse than none."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

Days = tuple[date, date]

MONTHS = "january february march april may june july august september october november december".split()
YEAR = r"(?:19|20)\d\d"
_GERMAN_FRENCH_SPANISH = """januar februar märz april mai juni juli august september oktober november dezember
    janvier février mars avril mai juin juillet août septembre octobre novembre décembre
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre""".split()
_MONTHS = {"sept": 9} | {n: i % 12 + 1 for i, n in enumerate(MONTHS + [n[:3] for n in MONTHS] + _GERMAN_FRENCH_SPANISH)}
_WEEKDAYS: list[str] = list("monday tuesday wednesday thursday friday saturday sunday weekend".split())
_COUNTS = {n: i for i, n in enumerate("one two three four five six seven eight nine ten eleven twelve".split(), 1)}
_VAGUE = {"a": (1, 1), "a couple": (2, 3), "a few": (2, 5), "couple": (2, 3), "few": (2, 5)}
_STEPS = {"last": -1, "past": -1, "this": 0, "coming": 0, "next": 1}
_NEAR = {"day before yesterday": -2, "vorgestern": -2, "day after tomorrow": 2, "übermorgen": 2, "tomorrow": 1}
_NEAR |= {"yesterday": -1, "last night": -1, "gestern": -1, "ayer": -1, "demain": 1, "heute": 0, "hoy": 0}
_NEAR |= dict.fromkeys(["today", "tonight", "this morning", "this afternoon", "this evening"], 0)
_MONTH, _WEEKDAY, _STEP = "|".join(_MONTHS), "|".join(_WEEKDAYS), "|".join(_STEPS)
_TH, _TO = r"(?:st|nd|rd|th|er)?", r"(?: ?[-\u2013] ?| (?:to|until|till|through|bis|au|al) )(?:the )?"
_UNITS = "minute|hour|day|week|month|year|time|mile|user|word|step|line|row|token|dollar|euro|people|km|ms|[ap]m"
_NO_AMOUNT = rf"(?![\w%+]|[.,:/]\d|[ -](?:{_UNITS})s?\b)"
_CLUES = {*_MONTHS, *_WEEKDAYS, *(n.split()[-1] for n in _NEAR), *"day days week weeks month months year years".split()}
_NAMED = re.compile(
    rf"(?<![\w$€£#/.=@])(?:(?<!-)(?P<iso>{YEAR}-\d\d-\d\d)(?![\d-])|(?<!-)(?P<near>{'|'.join(_NEAR)})\b"
    rf"|(?P<within>in (?:about )?)?(?<!-)(?P<count>\d{{1,3}}|{'|'.join([*_COUNTS, *_VAGUE])}) (?:of )?"
    r"(?P<units>day|week|month|year)s?(?:(?P<ago> ago)| from (?:now|today)|(?(within)|(?!)))\b"
    rf"|(?:(?P<cue>in|during|since|until|early|late|mid|(?:end|start) of)[ -]|(?:this )?(?P<month_step>{_STEP}) )?"
    rf"(?:(?:(?P<start>\d\d?){_TH}\.?(?:{_TO}| and ))?(?P<day>\d\d?){_TH}\.? (?:of |de )?)?"
    rf"(?P<month>{_MONTH})\b(?!'s)"
    rf"(?(day)|(?:\.? (?:the )?(?P<day_after>\d\d?){_TH}(?:{_TO}(?P<end>\d\d?){_TH})?{_NO_AMOUNT})?)"
    rf"(?:,? (?:of |de )?(?:(?P<year>{YEAR}){_NO_AMOUNT}|(?P<year_step>{_STEP}) year\b))?"
    rf"|(?:(?P<week>{_STEP}) week,? (?:on )?|(?:this )?(?P<day_step>{_STEP}) )?(?P<weekday>{_WEEKDAY})\b"
    rf"(?: (?P<week_after>{_STEP}) week\b)?(?!,? (?:the )?(?:\d\d?(?:st|nd|rd|th)|(?:\d\d? )?(?:{_MONTH}))\b)"
    rf"|(?P<step>{_STEP}) (?P<unit>week|month|year)\b|(?:in|since|until) (?P<bare_year>{YEAR}){_NO_AMOUNT}(?!-\d))"
)
# What comes just before a habit, a length of time, a version, or a date that another is counted from.
_NO_DATE_AFTER = re.compile(
    r"\b(?:every(?: other)?|each|version|half|twenty|thirty|forty|fifty|(?:day|week|month)s? (?:before|after)) $"
)
_ONE_OF_MANY = re.compile(r"\b(?:the|an?|my|our|his|her|their|your|that|one|first|any|per|black|good|\w+'s) $")
_PREPOSITION = re.compile(r"\b(?:on|by|for|from|to|of|is|was|the|due|before|after|between|starting|le|\w+day,?) $|\($")
_HABIT = re.compile(r"\b(?:every|each|usually|always|often|daily|weekly|annually|born|monday to friday)\b")
_TENSE = re.compile(
    r"\b(?:(?P<future>ll|will|going to|gonna|plan|planning|due|upcoming|scheduled|booked|by(?! the way)"
    r"|(?:m|am|re) (?:meeting|flying|leaving|going))|\w+[^e\W]ed(?= on )|was|were|had|did|went|got"
    r"|took|met|saw|ran|made|came|left|since|(?:i|we|just) \w+[^e\W]ed)\b"
)
_STRETCH = re.compile(
    rf"\b(?P<the>the )?(?:last|past|previous) (?:(?P<count>\d{{1,3}}|{'|'.join([*_COUNTS, *_VAGUE])}) (?:of )?)?"
    r"(?(count)|(?(the)|(?!)))(?P<units>hour|day|week|month|year)s?\b(?! (?:of|before))"
)
_SURE = 10_000


class NamedDays(NamedTuple):
    days: Days
    phrase: str  # in lower case


def days_named(text: str, said_on: date, *, ahead: bool | None = None) -> Days | None:
    return named.days if (named := find_days(text, said_on, ahead=ahead)) else None


def stretch_back(text: str, today: date) -> NamedDays | None:
    """Read a stretch that ends today, such as "the past month" or "the last three days"."""
    if not (match := _STRETCH.search(text.lower())):
        return None
    length = relativedelta(**{f"{match['units']}s": max(_counts(match["count"] or "a"))})  # pyright: ignore[reportArgumentType]
    return NamedDays(((datetime.combine(today, time.max) - length).date(), today), match[0])


def find_days(text: str, said_on: date, *, ahead: bool | None = None) -> NamedDays | None:
    """The first and last day of the most specific date. `ahead` tells whether a bare "on Friday" is yet to come."""
    lower = " ".join(text.replace("\u2019", "'").lower().split())
    if _CLUES.isdisjoint(re.findall(r"[^\W\d]+", lower)) and not re.search(YEAR, lower):
        return None
    is_move = re.search(r"\b(?:mov|push|postpon|reschedul|extend)(?:e|ed|ing)\b", lower)
    found: list[NamedDays] = []
    end, open_start = 0, None
    for match in islice(_NAMED.finditer(lower), 20):  # more is a table, not a sentence
        before, gap = lower[max(0, match.start() - 16) : match.start()], lower[end : min(end + 16, match.start())]
        is_exact = any(match.group("day", "day_after", "iso", "near", "count"))
        is_open = any(match.group("weekday", "month")) and not re.search(rf"\b(?:{_STEP}|{YEAR})\b", match[0])
        is_habit = _HABIT.search(lower, max(0, match.start() - 40), match.end() + 16)
        if _NO_DATE_AFTER.search(before) or (_ONE_OF_MANY.search(before) and not is_exact) or (is_habit and is_open):
            continue
        joined = found and (re.fullmatch(_TO, gap) or (gap == " and " and "between" in lower[max(0, end - 40) : end]))
        has_cue = bool(joined or re.match(rf"{_TO}(?:{_MONTH})\b", lower[match.end() : match.end() + 24]))
        with suppress(ValueError, OverflowError):  # not a date, 31 February, or beyond the calendar's ends
            first, last = _read(match, said_on, _lean(match, ahead), has_cue)
            if joined and not is_move:  # one end of a range tells the year or the week of the other
                first = _read(open_start, last, -_SURE, True)[0] if open_start and not is_open else found[-1].days[0]
                last = _read(match, first, _SURE, True)[1] if is_open else last
            found[len(found) - bool(joined) :] = [NamedDays((first, last), match[0])]
            end, open_start = match.end(), match if is_open else None
    return min((named for named in found if named.days[0] <= named.days[1]), key=_vagueness, default=None)


def _vagueness(named: NamedDays) -> int:
    return (named.days[1] - named.days[0]).days.bit_length()  # alike for all months, so that the first one wins


def _counts(count: str) -> tuple[int, ...]:
    return _VAGUE.get(count) or (_COUNTS.get(count) or int(count),)


def _lean(match: re.Match[str], ahead: bool | None) -> int:
    """How many times farther a past day counts; negative for a coming one. Tense is weak: "I got seats for 3 May"."""
    if ahead is not None:
        return _SURE if ahead else -_SURE
    verbs = [*_TENSE.finditer(match.string, max(0, match.start() - 120), match.start())][-1:]
    verb = verbs[0] if verbs else _TENSE.search(match.string, match.end(), match.end() + 30)
    return 0 if not verb else 7 if verb["future"] else -7


def _read(match: re.Match[str], today: date, lean: int, has_cue: bool) -> Days:
    if match["iso"] or match["near"]:
        return _around(today + timedelta(_NEAR[match["near"]]) if match["near"] else date.fromisoformat(match["iso"]))
    if match["bare_year"]:
        return _around(date(int(match["bare_year"]), 1, 1), "year")
    if match["unit"]:
        return _around(today, match["unit"], _STEPS[match["step"]])
    if count := match["count"]:
        before = match.string[max(0, match.start() - 60) : match.start()]
        if (
            match["within"]
            and not match["ago"]
            and (lean < 0 or re.search(r"\b(?:can|first|once|times|not)\b", before))
        ):
            raise ValueError("a length of time, as in 'I read it in 3 days'")
        steps = [-n if match["ago"] else n for n in _counts(count)]
        if match["units"] == "week":  # give or take three days, whatever the day of the week
            return today + timedelta(7 * min(steps) - 3), today + timedelta(7 * max(steps) + 3)
        return _around(today, match["units"], min(steps))[0], _around(today, match["units"], max(steps))[1]
    return _in_week(match, today, lean) if match["weekday"] else _in_year(match, today, lean, has_cue)


def _in_week(match: re.Match[str], today: date, lean: int) -> Days:
    if match[0] == "weekend":
        raise ValueError("any weekend")
    first, last = (5, 6) if match["weekday"] == "weekend" else (_WEEKDAYS.index(match["weekday"]),) * 2
    mondays = [_around(today, "week", step)[0] for step in (-1, 0, 1)]
    choices = [(monday + timedelta(first), monday + timedelta(last)) for monday in mondays]
    if week := match["week"] or match["week_after"] or (match["day_step"] == "next" and "next"):
        return choices[1 + _STEPS[week]]
    return _nearest(choices, today, lean or (7 if match["day_step"] else 0), match["day_step"])


def _in_year(match: re.Match[str], today: date, lean: int, has_cue: bool) -> Days:
    name, day, step = match["month"], match["day"] or match["day_after"], match["month_step"]
    year = today.year + _STEPS[match["year_step"]] if match["year_step"] else int(match["year"] or 0)
    before = match.string[max(0, match.start() - 10) : match.start()]
    has_cue = has_cue or bool(match["cue"] or step)
    is_bare = not (has_cue or year or re.search(r"\d[a-z.]|-| to ", match[0]) or _PREPOSITION.search(before))
    # "These 3 may fail", "this may help", "we march 5 abreast".
    is_verb = name in ("may", "march") and is_bare and (match["day"] or before.endswith(("i ", "we ", "they ")))
    is_verb = is_verb or (step, name, day) == ("this", "may", None)
    if is_verb or not (day or year or (has_cue and name in MONTHS)):
        raise ValueError("a verb or a name")
    choices: list[Days] = []
    for each in [year] if year else range(today.year - 1, today.year + 2):
        with suppress(ValueError):
            start, end = (date(each, _MONTHS[name], int(match[side] or day or 1)) for side in ("start", "end"))
            end = start if " and " in match[0] and "between" not in before else end
            choices.append((start, end) if day else _around(start, "month"))
    return _nearest(choices, today, lean, None if year else step)


def _nearest(choices: list[Days], today: date, lean: int, step: str | None) -> Days:
    if step and step != "this":  # "last Friday", said on a Friday, is not today
        choices = [days for days in choices if (days[1] < today if _STEPS[step] < 0 else days[0] > today)]
    early, late = max(1, lean), max(1, -lean)
    return min(choices, key=lambda days: max((today - days[1]).days * early, (days[0] - today).days * late))


def _around(day: date, unit: str = "day", steps: int = 0) -> Days:
    """The calendar day, week, month or year that lies some steps from the one that holds `day`."""
    if unit == "day":
        return day + timedelta(steps), day + timedelta(steps)
    if unit == "week":
        monday = day + timedelta(7 * steps - day.weekday())
        return monday, monday + timedelta(6)
    months, start = (1, day.replace(day=1)) if unit == "month" else (12, day.replace(month=1, day=1))
    first = start + relativedelta(months=months * steps)
    return first, first + relativedelta(months=months, days=-1)
