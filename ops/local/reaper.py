"""Cleans up after the process that started it, once that process has ended, even by `kill -9`.

It reads lines until its input closes: `+PID` adds a process group to end, `-PID` takes one off the list, and `=PATH`
adds a folder to remove. It runs in isolated mode, and imports only the standard library.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_GRACE_SECONDS = 5


def _signal_all(groups: set[int], number: int) -> set[int]:
    """Send the signal to each process group, and return the groups that still exist."""
    alive = set()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            alive.add(group)
    return alive


def main() -> None:
    groups: set[int] = set()
    folders: list[str] = []
    for line in sys.stdin:
        kind, value = line[0], line[1:-1]
        if kind == "+":
            groups.add(int(value))
        elif kind == "-":
            groups.discard(int(value))
        else:
            folders.append(value)

    groups = _signal_all(groups, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while (groups := _signal_all(groups, 0)) and time.monotonic() < deadline:
        time.sleep(0.1)
    _signal_all(groups, signal.SIGKILL)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
