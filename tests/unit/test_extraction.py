import time

import pytest

from memstream.cognition.language.text import sentences
from memstream.cognition.reading.tagging.model import WEIGHTS
from memstream.cognition.reading.triples import THE_USER, TripleFinder
from memstream.schemas.facts import Entity
from support.reading import default_embedder
from support.samples import HOSTILE_TEXTS


def said(*turns, with_vectors=True):
    """The triples of a conversation in which the user and the agent take turns."""
    finder, found = TripleFinder(), set()
    for own, reply in zip(turns[::2], [*turns[1::2], ""], strict=False):
        for sentence in sentences(own):
            vector = default_embedder().embed([sentence])[0] if with_vectors else None
            found |= {
                f"{t.subject.name} {t.predicate} {t.object.name}" for t in finder.read(sentence, THE_USER, vector)
            }
        finder.end_message()
        finder.hear_agent(reply)
    return found


def cases(table):
    """Each line is the turns, split by " / ", then the facts after " => "."""
    rows = [line.strip().split(" => ") for line in table.strip().splitlines()]
    return [pytest.param(turns.split(" / "), set(facts.split("; ")), id=turns[:50]) for turns, facts in rows]


PLAIN = """
    I use Vim => user uses Vim
    I speak Welsh => user speaks Welsh
    I like jazz => user likes jazz
    I am learning Welsh. => user learns Welsh
    I own a kayak => user owns kayak
    Ines uses Rust => Ines uses Rust
    I struggle with nasal vowels. => user struggles_with nasal vowels
    I live in Leeds, and I work at Northwind. => user lives_in Leeds; user works_at Northwind
    Ledgerline runs on Kubernetes and uses Kafka. => Ledgerline uses Kubernetes; Ledgerline uses Kafka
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
"""
STATEMENTS = """
    Ines runs Halden's book club => Ines works_on Halden's book club
    Ines uses Rust and is learning Go. => Ines uses Rust; Ines learns Go
    I work as a nurse at Elm Hospital. => user works_as nurse; user works_at Elm Hospital
    We use terraform, ansible and packer. => user uses terraform; user uses ansible; user uses packer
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
    Ines and I maintain Ladle. => user works_on Ladle
    Oakline Foods commissioned Drift from us. => user works_on Drift; Drift built_for Oakline Foods
    paramedic here, any tips for sleep? => user works_as paramedic
    can't live without ripgrep => user uses ripgrep
"""
IDIOMS = """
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
    My uncle Radu is visiting. / How nice. / He collects stamps. => user has_uncle Radu; Radu interested_in stamps
    I maintain hollowmere. / Go on. / It uses SQLite. => user works_on hollowmere; hollowmere uses SQLite
"""


@pytest.mark.parametrize(("turns", "facts"), cases(PLAIN) + cases(STATEMENTS) + cases(IDIOMS) + cases(ACROSS_TURNS))
def test_reads_what_the_user_states(turns, facts):
    assert said(*turns) == facts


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
        *['He said "I love Berlin".', "Tom is mad about trains."],
        *["I love that idea!", "I love the colours!", "I have a question.", "I'm working on it.", "I keep forgetting."],
        *["I'm doing OK, thanks.", "I love seeing you happy.", "I'm running late.", "I use [REDACTED] to log in."],
        *["Show me the steps in Terraform."],
        *["Thanks, my friend.", "Stop being so pedantic.", "I love getting lost in books.", "I'm stuck in traffic."],
        *["Some people find monads confusing.", "Algebra was a nightmare.", "Surfing is not on my bucket list."],
        *["Logs could go to Kafka.", "Are logs stored in Kafka?", "Considering Pulumi for our servers."],
    ],
)
def test_questions_suppositions_denials_and_chat_give_nothing(text):
    assert said(text) == set()


@pytest.mark.parametrize(("turns", "facts"), cases(PLAIN))
def test_a_plain_statement_needs_no_vector(turns, facts):
    assert said(*turns, with_vectors=False) == facts


@pytest.mark.parametrize(
    "text",
    [
        *["I'm stuck on this project, James.", "I'm so confused by this, Maria!", "I love my dog, Sam."],
        *["People tell me I am a morning person, but I'm not.", "My sister says I'm stubborn."],
        *["I use REDACTED.", "I work at [REDACTED].", "My wife REDACTED is away.", "We deploy with [REDACTED]."],
    ],
)
@pytest.mark.parametrize("with_vectors", [True, False])
def test_someone_addressed_hearsay_and_a_redaction_give_nothing(text, with_vectors):
    assert said(text, with_vectors=with_vectors) == set()


def test_the_agents_words_give_nothing():
    assert said("What should I learn?", "You could use Elm. I love Elm.", "Thanks, I'll see.") == set()


def test_it_is_left_unread_when_it_could_be_either_of_two_things():
    assert said("Is Valkey faster than Memcached?", "A little.", "I use it a lot.") == set()


def test_a_named_speaker_is_the_subject():
    ana = Entity(name="Ana", kind="Identities")
    [triple] = TripleFinder().read("We use Kotlin, and we use Kotlin!", ana, None)
    assert (triple.subject, triple.relation, triple.object) == (ana, "USES", Entity(name="Kotlin", kind="Tools"))


def test_a_sentence_gives_at_most_ten_triples():
    tools = [", ".join(f"{name}{n}" for n in range(7)) + f" and {name}" for name in ("Zed", "Qux")]
    assert len(TripleFinder().read(f"We use {tools[0]}; I use {tools[1]}.", THE_USER, None)) == 10


def test_the_weights_stay_under_a_megabyte():
    assert WEIGHTS.stat().st_size < 1_000_000


@pytest.mark.parametrize("name", HOSTILE_TEXTS)
def test_hostile_text_is_read_quickly(name):
    text, finder = HOSTILE_TEXTS[name], TripleFinder()
    parts = [text, *sentences(text)]
    started = time.process_time()
    finder.hear_agent(text)
    assert all(len(finder.read(part, THE_USER, None)) <= 10 for part in parts)
    assert time.process_time() - started < 2
