"""What English marks a change with, and which things one has only one of."""

import re

from ..language.grammar.vocabulary import ADVERBS, CALENDAR, CHAT_WORDS, OCCUPATIONS, PEOPLE, PETS, PREPOSITIONS
from ..language.names import canonical_name
from ..language.text import STOP_WORDS, word_set
from .thesaurus import root


def _any(words: frozenset[str]) -> str:
    return "|".join(sorted(words))


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def _classes(table: str) -> list[list[str]]:
    return [group.split() for group in table.split(",")]


_UNIT = r"(?:day|week|weekend|month|year|quarter|spring|summer|autumn|fall|winter|night|term|semester|sprint)"
_DAY = f"(?:{_any(CALENDAR)})"

# When it happened. That is no part of what happened.
WHEN = _pattern(
    rf"\b(?:(?:starting|since|as of|from|effective) (?:today|tomorrow|yesterday|(?:this|next|last) \w+|(?:in "
    rf"|on )?{_DAY}"
    rf"|(?:19|20)\d\d)(?! to )(?: on(?:wards?)?\b)?|(?:earlier |over the )?(?:last|this) (?:{_UNIT}|morning|{_DAY})"
    rf"|over the {_UNIT}|(?:a few|a couple of|\w+) {_UNIT}s? (?:ago|back)|yesterday|today|a while (?:ago|back)"
    r"|at the moment|right now|for now|for good|at last|in the end|after all)\b"
)
WHEN_IT_HAPPENED = _pattern(rf"\b(?:on|in) (?:{_DAY}|the {_UNIT})\b(?! \d)")
SO_FAR = _pattern(rf"(\b(?:have|has) (?:been|lived|worked|had|used) .*?) for (?:\w+ ){{0,3}}(?:{_UNIT}s|ages)\b")
REASON = _pattern(
    r"^(?:since|after|because of|thanks to|following) (?!I |we )(?:[\w'-]+ ){0,4}?[\w'-]+,? (?=I |we |my |our )"
)

LEAD_IN = _pattern(
    r"^(?:(?:actually|also|now|nowadays|these days|from now on|going forward|correction|update|btw|fyi|well|oh|sorry"
    r"|(?:it )?turns out(?: that)?|scratch that|on second thoughts?|I (?:have )?changed my mind|I was wrong|good news"
    r"|(?:remember|note)(?: that)?|just so you know|change of plans?|for the record|by the way|heads up|sadly"
    r"|unfortunately)\W+)+"
)
REPLACES = _pattern(
    r"\b(?:from now on|going forward|instead|switch(?:ed|ing)(?: over)?|migrated|chang(?:ed|ing)(?: my mind)?|swapped"
    r"|replaced|traded|(?:up|down)graded|renamed|rebranded|rescheduled|postponed|delayed|pushed(?: back| out)?|slipped"
    r"|brought forward|(?:moved|shifted)(?: over| up| back)?|relocated|promoted|re(?:booked|assigned|set|vised"
    r"|placed)|(?:gone|went|am|is|are) back (?:to|on)|change of plans?|transferred|converted|ported|rewrote|rewritten"
    r"|updated"
    r"|raised|increased|bumped(?: up)?|lowered|reduced|decreased|cut(?: down| back)?(?=.* to )|(?:scaled|went|gone|is"
    r"|are|am"
    r"|dropped) (?:up|down)(?=.* to )|dropped to|extended|shortened|doubled|halved|grew to|grown to|rose to|fell to"
    r"|(?:took|taken|taking|takes) over|correction|scratch that|turns out|I meant|I was wrong|on second thoughts?"
    r"|update(?=:))\b"
)
IS_NEW = _pattern(
    r"\b(?:now(?:adays)?|these days|lately|(?:starting|as of|effective) \w+|from (?:today|this \w+)|actually|again"
    r"|(?:my|our|the|a) new|bec[ao]me|turned)\b"
)
ADDS = _pattern(
    r"\b(?:also|as well|too(?=\W*$|,)|in addition|additionally|on the side|another|an? (?:second|third|extra"
    r"|additional)"
    r"|second|alongside|besides|on top of|plus|part[- ]time|sometimes|occasionally|one more|added|still)\b"
)
_VERB_AFTER = r"(?= (?!to\b|by\b|at\b|for\b)\w)"
ENDS = _pattern(
    rf"\b(?:no longer|no more|stop(?:ped)?{_VERB_AFTER}|quit|(?:gave|given|giving) (?:up(?: on)?|away)|sold"
    r"|cancell?ed|left(?![- ]hand)|dropped(?: out of)?(?! to\b| by\b)|ditched|abandoned|uninstalled|deleted|closed"
    r"|shut down|decommissioned|retired(?: from)?(?= \w)|resigned(?: from| as)?|stepped (?:down|back) (?:from|as)"
    r"|(?:pulled|backed|opted) out of"
    r"|(?:got|gotten) (?:rid of|over)|(?:moved|migrated|switched|walked) (?:away from|off(?: of)?|out of)|done with"
    r"|(?:broke|broken|split) up with|divorced(?= \w)|finished|completed|wrapped up|graduated(?: from)?|paid off"
    r"|(?:gone|went|came|come|am|are) off|cut out|outgr[eo]wn?|grew out of|recovered from|paused|goodbye(?: to)?"
    r"|lost (?:all )?interest in|lost(?= my)"
    r"|(?:fired|laid off|let go) (?:from|by)|unsubscribed from|scrapped|shelved|removed|returned(?= my| the)|rehomed"
    r"|handed (?:over|off)|turned off|disabled|called off|killed|withdr[ae]wn? from|skip|avoid|forget(?: about)?"
    r"|overc[ao]me)\b"
)
# These end their subject.
IS_OVER = _pattern(
    r"\b(?:died|passed away|(?:is|are|was|were|been|got) (?:\w+ly )?(?:cancell?ed|over|done|finished|fixed|resolved"
    r"|closed"
    r"|sold|stolen|gone|off|dead|called off|shut down|scrapped|shelved|retired|decommissioned|removed|lifted|paid off)"
    r"|ended|expired|healed|cleared up|went away|shut down|closed|(?:broke|split) up|moved out|left|quit|resigned"
    r"|on hold|removed|taken (?:off|out|down))\W*$"
)
ANY_MORE = _pattern(r"\bany ?(?:more|longer)\b")
DENIES = _pattern(r"\b(?:not(?! only| just)|never|no|none|nothing|neither)\b")
FORMERLY = _pattern(r"(?<!am )(?<!is )(?<!are )\bused to\b|\b(?:previously|formerly|originally)\b")
# What once happened stays true.
HISTORY = _pattern(
    r"\b(?:been to|visited|born|gr[eo]wn? up|degree|won|as a (?:child|kid|teenager|student)|when I was|back in"
    r"|in (?:19|20)\d\d|before (?:I|we|that|\w+ing)|my (?:first|previous|former|old|last|ex)|lived|worked|studied)\b"
)
PLANNED = _pattern(
    r"\b(?:might|may(?= [a-z])|maybe|perhaps|thinking (?:of|about)|considering|(?:wants?|hopes?|hoping|plan(?:s|ning)?"
    r"|would (?:like|love)) to|someday|one day|if|wish|dream of|interview(?:ing)?|applied|visiting|trip to)\b"
)
RELATIVE = rf"(?:{_any((PEOPLE | PETS | {'twin', 'family', 'sibling', 'fiancé', 'fiancée'}) - {'lead'})})s?"

_VALUE = r"(?P<value>[^,;]+?)(?=$|[,;]| (?:as|with|and|since|on|for|in|at|from|near) )"
_NUMBER = r"(?P<value>[$€£]?\d[\d,.]*k?)"
# Attributes with one value at a time, and the ways of stating each. A pattern is matched against one clause.
SLOTS = {
    name: [_pattern(rf"\b(?:{form})") for form in forms]
    for name, forms in {
        "home": [
            rf"(?:liv(?:e|es|ing)|resid(?:e|es|ing)|based|settled|located) in {_VALUE}",
            rf"(?:moved|relocated|emigrated)(?: back| house| home| over)?(?: from [^,]+?)? to {_VALUE}",
            rf"home(?: city| base)? is (?:in )?{_VALUE}",
        ],
        "employer": [
            rf"(?:work(?:s|ing)?|employed)(?: full[- ]time)?(?: (?:as|in) [^,]+?)? (?:at|for|by) {_VALUE}",
            rf"(?:joined|started at|hired by|employer is|(?:job|position|role) (?:at|with)) {_VALUE}",
            rf"(?:am|is) (?:an?|the) [\w -]*?(?:{_any(OCCUPATIONS)}) (?:at|for|with) {_VALUE}",
            r"(?:am|is) (?P<value>unemployed|retired|self-employed|between jobs)|(?:I|have) (?P<value2>retired)$",
        ],
        "job": [
            rf"(?:work(?:s|ing)?(?: full[- ]time)? as|promoted to|retrained as|(?:job|title|role) (?:is|as)) {_VALUE}",
            rf"(?:am|is|became|become) (?:an?|the) (?P<value>[\w -]*?\b(?:{_any(OCCUPATIONS)}))\b",
            r"(?:am|is) (?P<value>unemployed|retired|between jobs)|(?:I|have) (?P<value2>retired)$",
        ],
        "manager": [rf"(?:report(?:s|ing)? (?:directly )?to|my (?:line )?(?:manager|boss|supervisor) is) {_VALUE}"],
        "marriage": [
            r"(?:am|is|are|got|been|getting) (?:\w+ly )?(?P<value>single|married|engaged|divorced|widowed|separated)"
        ],
        "partner": [rf"(?:married to|engaged to|dating|my (?:partner|wife|husband|girlfriend|boyfriend) is) {_VALUE}"],
        "diet": [
            r"(?:am|is|are|went|gone|became|become|been|turned) (?:an? )?(?:\w+ly )?(?P<value>vegan|vegetarian"
            r"|pesc[ae]tarian)",
            r"(?:eat|eats|eating) (?P<value>meat)",
        ],
        "age": [rf"(?:am|is|turned) {_NUMBER}(?: years? old\b|$)"],
        "name": [rf"(?:my (?:first )?name (?:is|to)|call me|go(?:es)? by|am called|address me as) {_VALUE}"],
        "car": [rf"(?:driv(?:e|es|ing)|my car is) an? {_VALUE}"],
        "rate": [rf"(?:charg(?:e|es|ing)|bill|rate (?:is|to)) {_NUMBER}"],
        "pay": [rf"(?:earn(?:s|ing)?|am paid|(?:salary|income|pay) (?:is|to)) {_NUMBER}"],
        "workplace": [
            r"work(?:s|ing)? (?:\w+ )?(?P<value>remote(?:ly)?|from home|on-?site|hybrid)|(?:to|in|from"
            r"|at) the (?P<value2>office)\b"
        ],
        "hours": [r"(?:am|is|become) (?:more of )?an? (?P<value>morning person|early (?:bird|riser)|night owl)"],
    }.items()
}
# These change only when a word such as "now" says so: one can work at home on some days.
LOOSE_SLOTS = frozenset({"workplace"})
NAMED_SLOTS = frozenset({"home", "employer", "manager", "partner", "name"})

# Words that state the same thing in chat, which a dictionary keeps apart.
_SAME = {
    root(word): root(group[0])
    for group in _classes(
        """like love enjoy adore fan fond keen passionate passion, hate dislike detest loathe despise,
        learn study, fear afraid scared scare terrified terrify frighten frightened phobia, have own owner got keep,
        use rely user powered, big large biggest largest, client customer, code program, food dish cuisine meal,
        infrastructure infra, child kid, mother mom mum, father dad, wife spouse, speak fluent,
        short brief concise terse succinct, long detailed verbose lengthy thorough, answer reply response,
        deadline due, live reside based, move relocate, buy purchase, begin start, day daily, week weekly,
        month monthly,
        dollar usd buck, hour hourly, year yearly annual annually, bike bicycle cycle, film movie,
        struggle trouble difficulty difficult hard,
        manager boss, job work, remote remotely, call name, prefer preference favourite favorite rather, cost price,
        wake rise, write written,
        interest interested curious fascinated fascinate, phone mobile, flat apartment, database db, hold host deploy"""
    )
    for word in group
}


def key_of(word: str) -> str:
    return _SAME.get(key := root(word), key)


OPPOSITES = [
    {key_of(word) for word in group}
    for group in _classes(
        "like hate, short long, tab space, formal casual, formal informal, metric imperial, easy hard"
    )
]
# A state, then what brings it to an end.
OUTCOMES = {
    key_of(state): _pattern(rf"\b(?:{outcome})\b")
    for state, outcome in {
        "rent": r"bought|own",
        "student": r"graduated",
        "study": r"graduated|passed",
        "pregnant": r"gave birth|was born|had (?:the|our|my) baby",
        "look": r"found",
        "search": r"found",
        "save": r"bought",
        "train": r"ran|finished|completed",
        "struggle": r"clicked|comfortable|easy|mastered|understand|confident|got the hang",
        "beginner": r"fluent|advanced|intermediate|expert",
        "broken": r"fixed|repaired|healed|work(?:s|ing) again",
        "blocked": r"unblocked|resolved|fixed",
        "injured": r"recovered|healed",
        "owe": r"paid|repaid",
        "wait": r"arrived|came|received|got",
        "smoke": r"smoke-free",
        "drink": r"sober|teetotal",
    }.items()
}
# They say how a thing is held, and add nothing to which thing it is.
LIGHT = frozenset(
    key_of(word)
    for word in """use have take do go get make put want need like prefer give try begin work happen find feel consider
    call hold thing something one person kind way bit lot huge favourite please tend stay come know think always
    time regular current man woman guy set usual fact real serious strong total complete full""".split()
)
IGNORED = (
    STOP_WORDS
    | ADVERBS
    | (PREPOSITIONS - {"like"})
    | CHAT_WORDS
    | word_set(
        """every per ok okay yes yeah well oh hi hey note remember ever never new must may shall much mine yet named
        called middle fully entirely anymore everything stuff old got"""
    )
)
# One can have any number of these at once, so a new one ends no other unless the speaker says so.
COLLECTED = frozenset(
    key_of(word)
    for word in """speak know allergic allergy learn have like play read collect visit follow subscribe volunteer member
    contribute maintain interest fear hate teach support mentor struggle certified attend watch listen buy adopt friend
    sister brother son daughter child cousin aunt uncle niece nephew colleague coworker teammate client customer
    neighbour neighbor student cat dog pet hobby goal project skill""".split()
)
# Giving a thing up leaves these as they were.
LASTING = frozenset(key_of(word) for word in "allergic allergy intolerant fear know speak".split())
NUMBER_WORDS = {
    word: str(number)
    for words in (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen",
        "- once twice",
    )
    for number, word in enumerate(words.split())
} | {"twenty": "20", "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60", "hundred": "100", "noon": "12"}

# Products that do one job, so that changing to one means leaving another. WordNet has none of them.
RIVALS = {
    canonical_name(name): group[0]
    for group in _classes(
        """editor vim neovim emacs vs_code vscode helix zed sublime intellij pycharm cursor nano atom xcode eclipse,
        database postgresql mysql mariadb sqlite mongodb cockroachdb dynamodb cassandra oracle sql_server supabase,
        language python go rust java kotlin javascript typescript ruby php c c++ c# swift scala elixir haskell perl zig,
        os windows macos mac linux ubuntu fedora debian arch nixos mint freebsd,
        phone iphone android pixel galaxy samsung,
        cloud aws gcp azure heroku vercel netlify fly hetzner digitalocean render cloudflare linode,
        browser chrome firefox safari edge brave vivaldi opera, ci jenkins circleci travis buildkite teamcity actions,
        forge github gitlab bitbucket gitea codeberg, chat slack teams discord mattermost zulip, shell bash zsh fish,
        frontend react vue angular svelte solid ember, backend django flask fastapi rails laravel express spring,
        tracker jira linear trello asana clickup basecamp todoist, notes notion obsidian evernote logseq onenote roam,
        email gmail outlook fastmail protonmail proton, music spotify tidal deezer,
        proxy nginx caddy apache traefik haproxy,
        packages npm yarn pnpm bun, installer pip poetry uv conda pipenv, queue kafka rabbitmq nats sqs pulsar,
        design figma sketch penpot, laptop macbook thinkpad dell framework chromebook, cache redis memcached valkey,
        monitoring datadog grafana prometheus, provisioning terraform pulumi opentofu,
        bundler webpack vite esbuild parcel"""
    )
    for name in group[1:]
}
