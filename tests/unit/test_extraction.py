import time

import pytest

from memstream.cognition.reading.triples import extract_triples
from support.samples import HOSTILE_TEXTS, conversation, event


def said(events):
    return {f"{fact.subject.name} {fact.predicate} {fact.object.name}" for fact in extract_triples(events)}


def cases(table):
    """Each line is the turns, split by " / ", then the facts after " => "."""
    rows = [line.strip().split(" => ") for line in table.strip().splitlines()]
    return [pytest.param(turns.split(" / "), set(facts.split("; ")), id=turns[:50]) for turns, facts in rows]


STATEMENTS = """
    I keep bees => user keeps bees
    I am allergic to sesame => user allergic_to sesame
    Dr Okafor is my dentist => user has_dentist Dr Okafor; Dr Okafor is dentist
    My dentist is Dr. Okafor. => user has_dentist Dr Okafor; Dr Okafor is dentist
    I live in Ghent now => user lives_in Ghent
    I moved to Porto last year. => user lives_in Porto
    We moved billing to Postgres last week. => user uses Postgres
    I own a Brompton, and the chain has done 5,000 km. => user owns Brompton
    I drive a Skoda => user drives Skoda
    I really love oolong tea => user likes oolong tea
    My sister loves oolong => sister likes oolong
    I sail with Tomas => user spends_time_with Tomas
    Ines works at Halden => Ines works_at Halden
    Ines runs Halden's book club => Ines works_on Halden's book club
    Ines uses Rust and is learning Go. => Ines uses Rust; Ines learns Go
    I work as a nurse at Elm Hospital. => user works_as nurse; user works_at Elm Hospital
    We use terraform, ansible and packer. => user uses terraform; user uses ansible; user uses packer
    We use Redis for caching and Sentry for errors. => user uses Redis; user uses Sentry
    Our backend is written in Elixir. => user uses Elixir
    Orchard is built with Django. => Orchard uses Django
    My editor of choice is Helix. => user uses Helix
    I'm working on a recipe manager called Ladle. => user works_on Ladle
    We built the portal for Greenleaf Grocers. => user works_on portal; portal built_for Greenleaf Grocers
    I'm building an app for Android. => user works_on app
    Oakline hired us to build their booking site. => user works_on booking site; booking site built_for Oakline
    I can't get my head around monads. => user struggles_with monads
    Time zones always trip me up. => user struggles_with Time zones
    regex has never clicked for me => user struggles_with regex
    I've always been a night owl. => user has_trait night owl
    I'd love to learn woodworking. => user interested_in woodworking
    I'm learning how to play the violin. => user learns violin
    I have a cat named Biscuit. => user has Biscuit
    My manager, Priyanka, uses Notion. => user has_manager Priyanka; Priyanka uses Notion
    I don't use Windows, I use Fedora. => user uses Fedora
    I use Figma daily, can you suggest plugins? => user uses Figma
    i use obsidian for notes and i love it => user uses obsidian
    been hacking on duskrunner all weekend => user works_on duskrunner
    Radu, my landlord, uses Thunderbird. => user has_landlord Radu; Radu uses Thunderbird
    Ines and I maintain Ladle. => user works_on Ladle; Ines works_on Ladle
    Oakline Foods commissioned Drift from us. => user works_on Drift; Drift built_for Oakline Foods
    paramedic here, any tips for sleep? => user works_as paramedic
    can't live without ripgrep => user uses ripgrep
"""
GUESSES = """
    Knots have never been my forte. => user struggles_with Knots
    The hardest part of chess for me is the endgame. => user struggles_with endgame
    no idea how mortgages work => user struggles_with mortgages
    Surfing is on my bucket list. => user interested_in Surfing
    I'm a big opera buff. => user interested_in opera
    I'm cautious by nature. => user has_trait cautious
    metrics end up in victoriametrics => user uses victoriametrics
    pushed two fixes to duskrunner => user works_on duskrunner
    I'm adding search to Ladle, my recipe app. => user works_on Ladle
"""
ACROSS_TURNS = """
    Describe Hollowmere. / Who was it for? / Oakline Foods => Hollowmere built_for Oakline Foods
    What's a good cache? / Try Valkey. / we already run that in prod => user uses Valkey
    Fix my query / Which database do you use? / CockroachDB => user uses CockroachDB
    My uncle Radu is visiting. / How nice. / He collects stamps. => user has_uncle Radu; Radu likes stamps
    I maintain hollowmere. / Go on. / It uses SQLite. => user works_on hollowmere; hollowmere uses SQLite
"""


@pytest.mark.parametrize(("turns", "facts"), cases(STATEMENTS) + cases(GUESSES) + cases(ACROSS_TURNS))
def test_reads_what_the_user_states(turns, facts):
    assert said(conversation(*turns)) == facts


@pytest.mark.parametrize(
    "text",
    [
        *["Should I use Deno?", "do you think we use too much Kafka", "I use Vim, right?", "We use Redis?"],
        *["Is my team on Slack, or do we use Teams?", "Why do I struggle with recursion?", "Am I allergic to nuts?"],
        *["If we used Cassandra, we would be faster.", "Suppose I work at a bank, and I use Excel."],
        *["We might switch to Bun.", "I wish I spoke Japanese.", "I would use Rust.", "Maybe I like jazz."],
        *["We're thinking about using Pulumi.", "I want to move and work at Brio.", "Imagine: I live in Oslo."],
        *["I don't like cilantro.", "I no longer own a kayak.", "We never adopted GraphQL.", "I am not a vegan."],
        *["I don't struggle with SQL.", "I used to live in Porto.", "We stopped using Heroku.", "I use no database."],
        *["It's not true that I use Emacs.", "Nobody uses Perl here.", "I'm not interested in Elm."],
        *[
            "We moved away from Jenkins.",
            "Neither Ines nor I use Jira.",
            "I hardly use Docker.",
            "I do not work with Docker.",
            "I don't get emails.",
        ],
        *['He said "I love Berlin".', "Write a story where I live in Paris.", "> I use Arch", "```\nI use Perl\n```"],
        *["I love that idea!", "I love the colours!", "I have a question.", "I'm working on it.", "I keep forgetting."],
        *["I'm doing OK, thanks.", "I love seeing you happy.", "I'm running late.", "I use [REDACTED] to log in."],
        *["Summarise this: we use Asana.", "In my novel I live in Oslo.", "Show me the steps in Terraform."],
        *["Thanks, my friend.", "Stop being so pedantic.", "I love getting lost in books.", "I'm stuck in traffic."],
        *["Some people find monads confusing.", "Algebra was a nightmare.", "Surfing is not on my bucket list."],
        *["Logs could go to Kafka.", "Are logs stored in Kafka?", "Considering Pulumi for our servers."],
    ],
)
def test_questions_suppositions_denials_and_chat_give_nothing(text):
    assert said(conversation(text)) == set()


def test_only_a_users_own_message_counts():
    text = "I use Terraform."
    assert said([event(text, role="agent"), event(text, role="system"), event(text, type="observation")]) == set()
    assert said(conversation("What should I learn?", "You could use Elm. I love Elm.", "Thanks, I'll see.")) == set()


def test_it_is_left_unread_when_it_could_be_either_of_two_things():
    assert said(conversation("Is Valkey faster than Memcached?", "A little.", "I use it a lot.")) == set()


def test_several_people_each_speak_for_themselves():
    events = [event("I keep bees.", 0, name="Ana"), event("I play chess.", 1, name="Ben")]
    assert said(events) == {"Ana keeps bees", "Ben plays chess"}
    assert said(events[:1]) == {"user keeps bees"}


def test_a_fact_carries_its_relation_kind_sentence_and_source():
    source = event("Hello. We use Kotlin. We use Kotlin!", 7)
    [fact] = extract_triples([source])
    assert (fact.relation, fact.object.kind, fact.content) == ("USES", "Tools", "We use Kotlin.")
    assert (fact.event_id, fact.timestamp) == (source.event_id, source.timestamp)


def test_a_guess_is_less_sure_than_a_plain_statement():
    [guess], [plain] = (extract_triples([event(text)]) for text in ("I'm a longtime Emacs user.", "I use Emacs."))
    assert guess.object == plain.object
    assert 0.5 <= guess.confidence < plain.confidence


@pytest.mark.parametrize("name", HOSTILE_TEXTS)
def test_hostile_text_is_read_quickly(name):
    started = time.process_time()
    assert len(extract_triples(conversation(HOSTILE_TEXTS[name], HOSTILE_TEXTS[name]))) <= 50
    assert time.process_time() - started < 2
