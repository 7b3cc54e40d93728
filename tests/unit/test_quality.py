import pytest

from memstream.cognition.reading.quality import apply_gate, score_importance, score_quality
from support.reading import statements_of
from support.samples import conversation, event

ADVICE = conversation(
    "How do I stop my cast iron pan from rusting?",
    "Dry the pan on the hob after washing, then rub the iron with a thin film of oil so that no water reaches it.",
)


def passes(events, mode="balanced"):
    return apply_gate(score_quality(events), len(statements_of(events)), mode).passed


@pytest.mark.parametrize("mode", ["permissive", "balanced", "strict"])
def test_a_fact_about_the_user_passes_in_every_mode(mode):
    assert passes(conversation("I am allergic to sesame"), mode)


@pytest.mark.parametrize("text", ["The kiln must cool for 14 hours", "My locker is 417", "Мой кот любит рыбу"])
def test_a_short_statement_passes_though_it_gives_no_triple(text):
    assert passes(conversation(text))
    assert passes(conversation(text, "Noted."))


def test_a_real_question_with_its_answer_passes():
    assert passes(ADVICE)


@pytest.mark.parametrize(
    "turns",
    [
        ["Hi there!", "Hello!", "Never mind, thanks."],
        ["ok"] * 20,
        ["Hola, ¿qué tal?", "¡Hola! Muy bien, gracias."],
        [
            "Good morning! How are you doing today?",
            "I'm doing great, thank you so much for asking! It's always a pleasure to chat. How has your week been?",
            "Not bad, a bit tired. Lovely weather though, isn't it?",
            "It really is! I hope you can put your feet up and soak up the sunshine. Can I do anything for you?",
            "No, just saying hi. Have a nice weekend!",
            "You too! Take care, and give me a shout whenever you fancy another chat.",
        ]
        * 3,
    ],
    ids=["greeting", "assent", "spanish", "long"],
)
def test_small_talk_is_rejected(turns):
    assert not passes(conversation(*turns))


def test_a_system_prompt_does_not_make_small_talk_pass():
    prompt = event(
        "You are a billing assistant. Answer billing questions about invoices and refunds. " * 5, role="system"
    )
    assert not passes([prompt, event("ok", 1)])


def test_an_agent_at_work_passes_with_no_user():
    steps = [
        ("thought", "The disk alert points at the log volume, so list the largest log files on that volume."),
        ("action", "du -sh /var/log/*"),
        ("observation", "41G /var/log/nginx, 2G /var/log/journal, disk at 97 percent"),
    ]
    assert passes([event(text, index, role="agent", type=kind) for index, (kind, text) in enumerate(steps)])


def test_a_rejection_names_the_score_and_the_threshold():
    verdict = apply_gate(score_quality(conversation("Thanks!")), 0, "strict")
    assert verdict.reason == "quality 0.30 is below the 0.7 of strict mode"


def test_decisions_and_facts_raise_importance():
    decided = conversation("We decided to delay the release.")
    assert score_importance(ADVICE, 0) < score_importance(decided, 0) < score_importance(decided, 1)
