"""Bounded caches for functions of one text. An erasure clears them all."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class _Memo(dict[str, T], Generic[T]):
    def __init__(self, function: Callable[[str], T], entries: int, longest: int) -> None:
        self._function, self._entries, self._longest = function, entries, longest

    def __missing__(self, text: str) -> T:
        value = self._function(text)
        if len(text) <= self._longest:
            if len(self) >= self._entries:
                self.clear()
            self[text] = value
        return value


_memos: list[_Memo] = []


def _memoised(function: Callable[[str], T], entries: int, longest: int) -> Callable[[str], T]:
    """Unlike `lru_cache`, it is bounded in bytes too. Callers share a result, and must not change it."""
    _memos.append(memo := _Memo(function, entries, longest))
    return memo.__getitem__


def by_word(function: Callable[[str], T]) -> Callable[[str], T]:
    return _memoised(function, 20_000, 40)


def by_text(function: Callable[[str], T]) -> Callable[[str], T]:
    """Cache a function that several rules call on the same sentence while its segment is read."""
    return _memoised(function, 2_000, 1_000)


def by_turn(function: Callable[[str], T]) -> Callable[[str], T]:
    """Cache a function of an open event, which is read again whenever its thread grows."""
    return _memoised(function, 10_000, 500)


def clear_text_caches() -> None:
    for memo in _memos:
        memo.clear()
