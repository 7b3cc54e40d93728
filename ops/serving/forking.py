"""Processes that are forked from this one, and end with it.

A fork keeps what the program changed before it ran the command, such as the embedder of `hashing_worker`. It is safe
only while this process has no threads and no connections.
"""

import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ...schemas.errors import BadInput, Outage, SetupError

STOP_SECONDS = 15  # a worker gives its stages 10
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_context = multiprocessing.get_context("fork")


@cache
def _lifeline() -> tuple[int, int]:
    """A pipe that nobody writes to. Reading it returns when the parent has ended, even by `kill -9`."""
    return os.pipe()


class Forked:
    """Runs `work` in a new process. `work` gets the other end of `channel`."""

    def __init__(self, work: Callable[[socket.socket], object]) -> None:
        self.channel, theirs = socket.socketpair()
        self._refusals, refuse = _context.Pipe(duplex=False)
        read_end, write_end = _lifeline()

        def run() -> None:
            for number in STOP_SIGNALS:
                signal.signal(number, lambda *_: os._exit(0))  # until `work` has something to finish first
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            os.close(write_end)
            self.channel.close()
            threading.Thread(target=_end_with_parent, args=[read_end], daemon=True).start()
            try:
                work(theirs)
            except (SetupError, BadInput, Outage) as error:
                from ...sinks.stores import with_fix

                with suppress(OSError):
                    refuse.send(with_fix(error) if isinstance(error, Outage) else str(error))
                os._exit(1)
            os._exit(0)

        self.process = _context.Process(target=run)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # the child must not meet one with our handlers
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        theirs.close()
        refuse.close()

    def raise_refusal(self) -> None:
        """Raise the set-up error with which the process ended, if it did. It has not printed that itself."""
        with suppress(EOFError):
            if self._refusals.poll():
                raise SetupError(self._refusals.recv())

    @property
    def ending(self) -> str:
        status = self.process.exitcode or 0
        return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os._exit(1)


def run_forked(work: Callable[[], object]) -> None:
    """Wait for `work` to be done in another process, so that this one does not keep what it imports and loads."""
    forked = Forked(lambda _: work())
    try:
        forked.process.join()
    finally:
        forked.kill()
        forked.channel.close()
    forked.raise_refusal()
    if forked.process.exitcode:
        raise SetupError(f"the set-up {forked.ending}")
