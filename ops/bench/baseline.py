"""Ingest by another checkout of memstream, with this one's input, load generator and clock."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from ...schemas.env_file import read_env_file
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ..local.processes import Supervisor
from .figures import Ingest
from .measured_stack import measuring
from .usage import Usage
from .workload import Turn

_HASHING_WORKERS = ("ops/hashing_worker", "ops/bench/hashing_worker")  # release 0.1.0 has the second


def hashing_module(checkout: Path) -> str:
    for path in _HASHING_WORKERS:
        if (checkout / f"{path}.py").is_file():
            return f"memstream.{path.replace('/', '.')}"
    raise SetupError(f"{checkout} is not a checkout of memstream: --baseline takes the folder that holds its ops/")


async def baseline_ingest(
    checkout: Path, turns: Sequence[Turn], overrides: Mapping[str, str], *, with_embedding: bool
) -> Ingest:
    """The path of `checkout` must be absolute."""
    folder = Path(tempfile.mkdtemp(prefix="memstream-baseline-"))
    with Supervisor(folder, throwaway=True) as supervisor:
        job, answer = folder / "job.json", folder / "stack.json"
        module = "memstream.ops" if with_embedding else hashing_module(checkout)
        job.write_bytes(orjson.dumps({"overrides": dict(overrides), "module": module}))
        (folder / "memstream").symlink_to(checkout)
        command = [sys.executable, "-P", Path(__file__).with_name("baseline_program.py"), job, answer]
        program = supervisor.spawn("the baseline", command, {"PYTHONPATH": str(folder)})
        try:
            await asyncio.to_thread(program.wait_until, answer.exists)
            started = orjson.loads(answer.read_bytes())
            env_file, usage = Path(started["env_file"]), Usage(started["pids"], {"producer": [os.getpid()]})
            async with measuring(Settings.load(read_env_file(env_file)), usage, env_file.parent) as stack:
                return await stack.ingest(turns)
        finally:
            program.stop()  # it waits for its stack to end, which would otherwise disturb the next measurement
