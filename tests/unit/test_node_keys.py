import re

import pytest

from memstream.cognition.graph.derivation import node_key
from memstream.schemas.ids import User

ANA = User("acme", "ana")


@pytest.mark.parametrize(
    "spellings",
    [
        ["Postgres", "PostgreSQL", "postgresql", "Postgre SQL"],
        ["Node.js", "NodeJS", "node js", "Node"],
        ["Kubernetes", "k8s"],
        ["Go", "golang"],
        ["C++", "cpp"],
        ["Apache Kafka", "Kafka"],
        ["payments service", "Payments-Service", "the payments_service"],
        ["Dr. Okafor", "Dr Okafor"],
        ["Halden", "Halden Ltd.", "Halden, Inc"],
        ["Café", "Cafe\u0301", "CAFÉ"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_thing_share_a_node(spellings):
    assert len({node_key(ANA, name) for name in spellings}) == 1


def test_different_things_stay_apart():
    names = ["C", "C++", "C#", "Objective-C", "Java", "JavaScript", "TypeScript", ".NET", "net"]
    names += ["SQL", "MySQL", "SQL Server", "Python 3.1", "Python 31", "Python 3 1", "Next", "Next.js", "Apache"]
    names += ["React", "React Native", "Windows", "window", "成都", "北京", "?", "!", "The", "-"]
    assert len({node_key(ANA, name) for name in names}) == len(names)


def test_a_key_is_the_snake_case_name_and_the_scope():
    assert node_key(ANA, "Payments Service") == f"payments_service-{ANA.key}"
    assert node_key(ANA, "Postgres") != node_key(User("acme", "ben"), "Postgres")


@pytest.mark.parametrize("name", ["", "a/b:c", "成都", "x" * 5_000])
def test_any_name_gives_a_short_safe_key(name):
    assert re.fullmatch(r"[a-z0-9_.-]{1,254}", node_key(ANA, name))
