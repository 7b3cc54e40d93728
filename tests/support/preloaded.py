"""What the fork server of `forking.py` imports once, so that the processes forked from it need not.

`memstream.ops` is left out, because it looks at the environment and the terminal when it is imported.
"""

import gc
from importlib import import_module

_MODULES = [
    "memstream.sinks.milvus",
    "memstream.topologies.stages",
    "memstream.topologies.worker",
    "memstream.recall.http.app",
    *"boto3 confluent_kafka httpx openai psutil rich.progress rich.table typer uvicorn".split(),
]

gc.disable()  # nothing that an import makes is garbage, and looking for it takes a quarter of the time
for name in _MODULES:
    import_module(name)
gc.freeze()
gc.enable()
