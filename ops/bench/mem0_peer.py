"""Measures mem0 on the same input."""

import tempfile
from pathlib import Path

from .figures import PeerFigures
from .peers import Peer
from .workload import Workload

_VERSION = "2.2.1"
_MEM0 = Peer(
    "mem0",
    _VERSION,
    from_conda=["pytorch-cpu", "spacy 3.8.*", "spacy-model-en_core_web_sm"],
    from_pypi=[f"mem0ai=={_VERSION}", "sentence-transformers>=5,<7", "fastembed>=0.7,<1"],
)


def measure_mem0(workload: Workload, events: int) -> PeerFigures:
    with tempfile.TemporaryDirectory() as folder:
        return _MEM0.measure(workload, events, Path(folder), {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder})
