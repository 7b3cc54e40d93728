"""Where the commands write. Markup is off, since what they print includes users' text."""

import re
import time
from collections.abc import Iterable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

output = Console(markup=False, highlight=False, emoji=False)
console = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)  # progress and errors

_REPORT_SECONDS = 10
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(value: object) -> Text:
    """Text that cannot steer the terminal."""
    return Text(_CONTROL.sub("\ufffd", str(value)))


def print_table(title: str, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(title=plain(title), title_justify="left", title_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    output.print(table)


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class Meter:
    """Progress of long work: a bar on a terminal, and otherwise a line now and then."""

    def __init__(self, title: str, total: int | None) -> None:
        self._title, self._total, self._done = title, total, 0
        self._bar = progress_bar()
        self._task = self._bar.add_task(title, total=total)
        self._reported_at = time.monotonic()

    def advance(self, count: int) -> None:
        self._done += count
        self._bar.advance(self._task, count)
        if not console.is_terminal and time.monotonic() - self._reported_at > _REPORT_SECONDS:
            console.print(f"{self._title}: {self._done:,}" + (f" of {self._total:,}" if self._total else ""))
            self._reported_at = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
