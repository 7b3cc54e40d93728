"""Seeded traffic that reaches every stage and every store."""

import base64
import random

from .documents import handbook

_CITIES = "Leeds Porto Ghent Lyon Turin Malmo Graz Tartu".split()
_TURNS_IN_A_SCOPE = 14
_SUBJECTS = [
    ("I use Postgres.", "Postgres vacuum is slow on the orders table", "Tune autovacuum for the Postgres orders table"),
    ("I keep bees.", "My bees swarmed out of the hive in May", "Give the hive more frames so the bees stop swarming"),
    ("I am learning Welsh.", "Welsh grammar has many mutations", "Practise Welsh mutations with short grammar drills"),
    ("I like cycling.", "The bicycle chain skips on steep hills", "Adjust the derailleur so the bicycle chain holds"),
    ("I live in {city}.", "The rent for a flat has gone up again", "Ask the landlord to fix the rent of the flat"),
    ("Always answer in bullet points.", "How do I bleed a radiator", "I'll email you the radiator checklist on Friday"),
    ("I flew to {city} last Sunday.", "Which trains run from the airport", "The airport trains run every hour"),
    ("", "ok thanks", "you are welcome"),
]


def events_for(users, count, seed, turns_in_a_row=1, small_talk=0, scopes=()):
    """Topics that change, facts that repeat or replace each other, small talk, long texts and some payloads.

    `small_talk` is the chance that a new subject is only that, besides its share among the subjects. Each stretch
    of a user's talk is in one of `scopes`, if any are given. They share sessions, subjects and facts.
    """
    dice, events = random.Random(seed), []
    subjects, turns = {user: dice.choice(_SUBJECTS) for user in users}, dict.fromkeys(users, 0)
    scope_dice, places = random.Random(f"scopes {seed}"), {}
    for number in range(count):
        if number < len(users) or number % turns_in_a_row == 0:
            user = users[number] if number < len(users) else dice.choice(users)
        if turns[user] % 2 == 0 and dice.random() < 0.3:
            subjects[user] = _SUBJECTS[-1] if small_talk and dice.random() < small_talk else dice.choice(_SUBJECTS)
        fact, question, answer = subjects[user]
        role, text = ("agent", answer) if turns[user] % 2 else ("user", question)
        if fact:
            text += f", day {number}."
            if role == "user" and dice.random() < 0.5:
                text += " " + fact.format(city=dice.choice(_CITIES))
        if role == "agent" and number % 25 == 0:
            text += f"\n\n{handbook(3)}"
        event = {"event_id": f"n-{number}", "user_id": user, "role": role, "content": text}
        if scopes and turns[user] % _TURNS_IN_A_SCOPE == 0:
            places[user] = scope_dice.choice(scopes)
        if places.get(user):
            event["scope"] = places[user]
        if dice.random() < 0.04:
            event["payload"] = base64.b64encode(dice.randbytes(dice.randint(1, 20_000))).decode()
        events.append(event | {"timestamp": 1_770_000_000 + number})
        turns[user] += 1
    return events
