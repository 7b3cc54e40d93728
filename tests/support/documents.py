"""Invented long texts, each with one passage that a test looks for."""

import itertools

ERROR = "FATAL: cannot write artifact.tar: no space left on device"
RULE = "Staff may bring a dog to the office on Fridays, provided that it stays on a lead."

_WHO = ["Managers", "Contractors", "New hires", "Team leads", "Auditors", "Interns", "Directors", "Buyers"]
_MUST = ["must file", "should archive", "may request", "have to countersign", "are asked to review", "must not alter"]
_WHAT = ["expense claims", "purchase orders", "tax forms", "supplier contracts", "time sheets", "budget forecasts"]


def build_log(steps=600):
    lines = [f"[build {n:04}] compiling src/module_{n}.c ... ok ({n % 89} ms)" for n in range(steps)]
    return "\n".join([*lines, ERROR, "make: *** [package] Error 2"])


def handbook(sections=120):
    rules = itertools.cycle(itertools.product(_WHO, _MUST, _WHAT))
    paragraphs = [
        " ".join(f"{' '.join(rule)} within {n % 9 + 2} working days." for rule in itertools.islice(rules, 3))
        for n in range(sections)
    ]
    paragraphs.insert(sections * 3 // 4, RULE)
    return "\n\n".join(paragraphs)
