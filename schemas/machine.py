"""What this machine offers. A worker's parent asks too, so nothing heavy is imported here."""

import os


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
