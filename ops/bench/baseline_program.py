"""Runs a throwaway stack of the memstream on PYTHONPATH until SIGTERM. It uses only what release 0.1.0 has too."""

import json
import os
import signal
import sys
from importlib import import_module
from pathlib import Path


def main(job_file: Path, answer: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    local = import_module("memstream.ops.local.stack")
    if not Path(str(local.__file__)).is_relative_to(os.environ["PYTHONPATH"]):
        raise SystemExit(f"Python found {local.__file__} in place of the baseline's code")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    workers = [local.WorkerPlan(module=job["module"])]
    with local.throwaway_stack(job["overrides"], local.Broker.KAFKA, workers) as stack:
        started = {"env_file": str(stack.env_file), "pids": {child.name: child.pid for child in stack.children}}
        (draft := answer.with_suffix(".tmp")).write_text(json.dumps(started))
        draft.replace(answer)
        while True:
            signal.pause()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
