"""Child processes that end with their parent."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from ...schemas.errors import SetupError

LOOPBACK = "127.0.0.1"
_START_SECONDS = 180


def free_port(preferred: int = 0) -> int:
    """Return a port for a server that will start soon. For a minute, the kernel offers it to no other process."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        probe.listen()
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()  # closing first leaves the port in TIME_WAIT, where a server can still bind it
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Child:
    def __init__(
        self, name: str, command: list[str], environment: Mapping[str, str], log: Path, tell: Callable[[str], None]
    ) -> None:
        self.name = name
        self.log = log
        self._command = command
        self._environment = environment
        self._tell_reaper = tell
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            # The child gets its own session, so that Ctrl-C reaches only the parent, which stops children in order.
            self._process = subprocess.Popen(
                self._command,
                env={**os.environ, **self._environment},
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._tell_reaper(f"+{self.pid}")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    @property
    def last_words(self) -> str:
        lines = self.log.read_bytes()[-4000:].decode(errors="replace").strip().splitlines()
        return lines[-1][:500] if lines else "no output"

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.exit_status is not None:
                raise SetupError(f"{self.name} did not start: {self.last_words} (its log is {self.log})")
            if time.monotonic() > deadline:
                raise SetupError(f"{self.name} was not ready after {_START_SECONDS} seconds: see {self.log}")
            time.sleep(0.1)

    def signal(self, number: int) -> None:
        if self.exit_status is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def stop(self, grace_seconds: float = 20) -> None:
        """Send SIGTERM, and SIGKILL after `grace_seconds`. With 0, send only SIGKILL."""
        if grace_seconds:
            self.signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace_seconds)
        self.signal(signal.SIGKILL)
        self._process.wait()
        self._tell_reaper(f"-{self.pid}")


class Supervisor:
    """Starts children with their logs in `folder`. With `throwaway`, the folder is deleted when they end."""

    def __init__(self, folder: Path, *, throwaway: bool = False) -> None:
        self.folder = folder
        self.children: list[Child] = []
        self._throwaway = throwaway
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        reaper = [sys.executable, "-I", str(Path(__file__).with_name("reaper.py"))]
        self._reaper = subprocess.Popen(
            reaper, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        if throwaway:
            self._tell_reaper(f"={folder}")

    def spawn(self, name: str, command: Sequence[object], environment: Mapping[str, str] | None = None) -> Child:
        log = self.folder / "logs" / f"{name}.log"
        child = Child(name, [str(part) for part in command], environment or {}, log, self._tell_reaper)
        self.children.append(child)
        return child

    def _tell_reaper(self, line: str) -> None:
        assert self._reaper.stdin
        with suppress(BrokenPipeError):
            os.write(self._reaper.stdin.fileno(), f"{line}\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for child in reversed(self.children):  # clients started after their servers, so they stop first
                child.stop(grace_seconds=0 if self._throwaway else 20)
        finally:
            self._reaper.communicate()
