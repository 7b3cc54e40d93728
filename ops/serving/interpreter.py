"""What makes a process that runs for days need less memory and CPU."""

import asyncio
import ctypes
import gc
import os
import platform
import sys
from functools import cache
from importlib import import_module

_M_ARENA_MAX = -8  # from malloc.h
_ARENAS = 2
_TRIM_SECONDS = 15


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def before_loading() -> None:
    """Call this before the stores are opened, and before any thread starts."""
    if (glibc := _glibc()) and "MALLOC_ARENA_MAX" not in os.environ:
        glibc.mallopt(_M_ARENA_MAX, _ARENAS)  # or it keeps a pool of freed memory for each of dozens of threads
    if "pyarrow" not in sys.modules:
        # pymilvus imports pandas, which loads the whole of Arrow if it can. We use neither.
        sys.modules["pyarrow"] = None  # pyright: ignore[reportArgumentType]
        try:
            import_module("pymilvus")
        finally:
            del sys.modules["pyarrow"]


def after_loading() -> None:
    # The libraries' objects live for ever and a batch's are freed by reference counting, so collect rarely.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


async def return_freed_memory() -> None:
    """Keep giving free pages back to the system. By itself, glibc returns only those at the end of its heap."""
    while glibc := _glibc():
        glibc.malloc_trim(0)
        await asyncio.sleep(_TRIM_SECONDS)
