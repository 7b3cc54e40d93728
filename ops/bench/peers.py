"""What the measurements of other memory systems share. Each is installed in an environment of its own."""

import asyncio
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from ...schemas.errors import SetupError
from ...schemas.machine import cores
from ..console import console
from ..local import programs
from .figures import Latency, PeerFigures
from .workload import Turn, Workload

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def peer_environment() -> dict[str, str]:
    # Our commands keep NumPy to one thread, which a peer must not inherit.
    return {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": str(cores())}


class Peer(NamedTuple):
    name: str
    version: str
    from_conda: Sequence[str]  # PyTorch comes from conda-forge, since PyPI's brings gigabytes of CUDA
    from_pypi: Sequence[str]

    def programs(self) -> Path:
        """Return the folder of its environment's programs, which the first call installs."""
        return programs.cached(f"{self.name.lower()}-{self.version}", self._install) / "bin"

    def _install(self, prefix: Path) -> None:
        console.print(f"Installing {self.name} {self.version} and PyTorch (about 3 GB of disk, once)")
        install_packages(["python 3.11.*", "pip", *self.from_conda], prefix)
        if subprocess.call([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *self.from_pypi]):
            raise SetupError(f"pip could not install {self.name}; its message is above")

    def measure(self, workload: Workload, events: int, folder: Path, environment: Mapping[str, str]) -> PeerFigures:
        """Run the peer's program in `folder`. It ingests the first `events`, and searches the user that we search."""
        searched, turns = workload.of_one_user("reader", workload.searched_events), workload.turns[:events]
        job = {
            "model": MODEL,
            "searched": list(map(_item, searched)),
            "queries": workload.timed_queries,
            "turns": list(map(_item, turns)),
        }
        (folder / "job.json").write_bytes(orjson.dumps(job))
        command = [self.programs() / "python", "-I", Path(__file__).with_name(f"{self.name.lower()}_program.py")]
        variables = {**os.environ, **peer_environment(), **environment}
        ran = subprocess.run(command, cwd=folder, env=variables, capture_output=True)
        if ran.returncode:
            raise SetupError(f"{self.name} failed: {ran.stderr.decode(errors='replace').strip()[-500:]}")
        found = orjson.loads((folder / "result.json").read_bytes())
        reranked = found.get("reranked_searches")
        return PeerFigures(
            version=self.version,
            events=len(turns),
            per_second=round(len(turns) / found["ingest_seconds"], 1),
            searched_events=len(searched),
            search=Latency.of(found["searches"][1:]),  # as with ours, the first does not count
            reranked_search=Latency.of(reranked[1:]) if reranked else None,
        )


def install_packages(packages: Sequence[str], prefix: Path) -> None:
    try:
        asyncio.run(programs.install_packages(packages, prefix))
    except Exception as error:  # rattler's errors share no base class
        raise SetupError(f"cannot install {', '.join(packages)} from conda-forge: {error}") from error


def _item(turn: Turn) -> dict[str, object]:
    return {"user_id": turn.user_id, "text": turn.embedded_text, "timestamp": turn.timestamp}
