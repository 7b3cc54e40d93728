"""A list of substitutions that skips those which cannot match."""

import re
from collections.abc import Callable, Iterable

Replacement = str | Callable[[re.Match[str]], str]


class Rewrites:
    """Patterns that are applied in turn, ignoring case.

    Each comes with its cues, separated by `|`: it is tried only on a text that holds one of them, in lower case.
    """

    def __init__(self, rules: Iterable[tuple[str, str, Replacement]]) -> None:
        self._rules = [(cues.split("|"), re.compile(pattern, re.IGNORECASE), new) for cues, pattern, new in rules]

    def apply(self, text: str, count: int = 0) -> str:
        lowered = text.lower()
        for cues, pattern, replacement in self._rules:
            for cue in cues:
                if cue in lowered:
                    text = pattern.sub(replacement, text, count)
                    lowered = text.lower()
                    break
        return text
