"""What `memstream up` costs while nobody uses it."""

import asyncio
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import psutil

from ...schemas.env_file import read_env_file, write_env_file
from ...schemas.settings import Settings
from ..local.processes import Supervisor
from ..local.stack import throwaway_settings
from .figures import Idle
from .measured_stack import measuring
from .usage import Usage, is_ours
from .workload import warm_up_turns

_SETTLING_SECONDS = 10


async def measure_idle(overrides: Mapping[str, str], seconds: float) -> Idle:
    """The real command runs, and has stored some events and answered a search before it is left alone."""
    folder = Path(tempfile.mkdtemp(prefix="memstream-idle-"))
    given, data = folder / "given", folder / "stack"
    with Supervisor(folder, throwaway=True) as supervisor:
        write_env_file(given, throwaway_settings(overrides, data))
        command = [sys.executable, "-m", "memstream.ops", "up", "--data-dir", data, "--env-file", given]
        up = supervisor.spawn("up", command)
        try:
            await asyncio.to_thread(up.wait_until, (data / "env").exists)
            usage = _usage_of(psutil.Process(up.pid))
            async with measuring(Settings.load(read_env_file(data / "env")), usage, data) as stack:
                await stack.ingest(turns := warm_up_turns("reader"))
                await stack.reader("search", turns[0].user_id)(turns[0].content)
            await asyncio.sleep(min(seconds, _SETTLING_SECONDS))
            before, started = usage.cpu_seconds(), time.perf_counter()
            await asyncio.sleep(seconds)
            spent, seconds = usage.cpu_seconds_since(before), time.perf_counter() - started
            usage.check_alive()
        finally:
            up.stop(grace_seconds=60)
    shares = {name: round(cpu / seconds, 4) for name, cpu in spent.items()}
    own = {name: share for name, share in shares.items() if is_ours(name)}
    return Idle(seconds=round(seconds), own=own, servers={name: shares[name] for name in shares if name not in own})


def _usage_of(up: psutil.Process) -> Usage:
    """A child is known by the name of its log. The reaper has none, and counts as a part of `up`."""
    named, rest = {}, [up.pid]
    for child in up.children():
        logs = [path for file in child.open_files() if (path := Path(file.path)).parent.name == "logs"]
        if logs:
            named[logs[0].stem] = child.pid
        else:
            rest.append(child.pid)
    return Usage(named, {"up": rest})
