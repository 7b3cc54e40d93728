"""Measures mem0 on the same input, in an environment of its own."""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path

import orjson

from ...schemas.errors import SetupError
from ..console import console
from ..local import programs
from .figures import Latency, Mem0Figures
from .scenarios import SEARCHED_EVENTS
from .workload import Workload

_VERSION = "2.2.1"
# PyTorch comes from conda-forge, since PyPI's brings gigabytes of CUDA.
_FROM_CONDA = ["python 3.11.*", "pip", "pytorch-cpu", "spacy 3.8.*", "spacy-model-en_core_web_sm"]
_FROM_PYPI = [f"mem0ai=={_VERSION}", "sentence-transformers>=5,<7", "fastembed>=0.7,<1"]
_QUIET = {"MEM0_TELEMETRY": "False", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def measure_mem0(workload: Workload) -> Mem0Figures:
    """mem0's search slows as other users are added, so it is timed with only one user stored."""
    python = programs.cached(f"mem0-{_VERSION}", _install) / "bin" / "python"
    searched = workload.of_one_user("reader", min(SEARCHED_EVENTS, len(workload.turns) // 10))
    job = {
        "searched": [turn.embedded_text for turn in searched],
        "queries": workload.queries[:200],
        "turns": [[turn.user_id, turn.embedded_text] for turn in workload.turns],
    }
    console.print("Measuring mem0")
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "job.json").write_bytes(orjson.dumps(job))
        command = [python, "-I", Path(__file__).with_name("mem0_program.py")]
        ran = subprocess.run(command, cwd=folder, env=os.environ | _QUIET | {"MEM0_DIR": folder}, capture_output=True)
        if ran.returncode:
            raise SetupError(f"mem0 failed: {ran.stderr.decode(errors='replace').strip()[-500:]}")
        found = orjson.loads((Path(folder) / "result.json").read_bytes())
    rate = round(len(workload.turns) / found["ingest_seconds"], 1)
    return Mem0Figures(
        version=_VERSION, events=len(workload.turns), per_second=rate, search=Latency.of(found["searches"])
    )


def _install(prefix: Path) -> None:
    console.print(f"Installing mem0 {_VERSION} and PyTorch (about 3 GB of disk, once)")
    asyncio.run(programs.install_packages(_FROM_CONDA, prefix))
    if subprocess.call([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *_FROM_PYPI]):
        raise SetupError("pip could not install mem0; its message is above")
