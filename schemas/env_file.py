"""Finding the stack that a command should talk to."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values
from platformdirs import user_data_path

from .errors import SetupError
from .settings import Settings

_ADDRESSES = ("KAFKA_BOOTSTRAP_SERVERS", "MEMORY_OS_MONGODB_URI", "MEMSTREAM_URL")
_SERVERS = (*_ADDRESSES, "REDIS_URL", "MILVUS_URI")


def default_data_dir() -> Path:
    return user_data_path("memstream") / "stack"


def read_env_file(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            values = dotenv_values(stream=file, interpolate=False)
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SetupError(f"cannot read {path} ({why}): check --env-file, and that `memstream up` is running") from None
    return {name: value for name, value in values.items() if value is not None}


def find_settings(env_file: Path | None) -> Settings:
    return Settings.load(find_overrides(env_file))


def find_overrides(env_file: Path | None) -> dict[str, str]:
    """The file overrides the environment. If neither names a stack, use the `up` that runs in the default folder."""
    running = default_data_dir() / "env"
    if env_file is None and not any(os.environ.get(name) for name in _ADDRESSES) and running.exists():
        # The caller did not ask for this file, so their own variables override it, except for the servers' addresses.
        found = read_env_file(running).items()
        return {name: value for name, value in found if name not in os.environ or name in _SERVERS}
    return read_env_file(env_file)


def write_env_file(path: Path, values: Mapping[str, str]) -> None:
    """Write the file atomically, and readable only by its owner, since settings can hold passwords."""
    draft = path.with_suffix(".tmp")
    draft.touch(mode=0o600)
    quoted = {
        name: shlex.quote(value) if re.search(r"[^\w@%+=:,./{}-]", value) else value for name, value in values.items()
    }
    draft.write_text("".join(f"{name}={value}\n" for name, value in sorted(quoted.items())), encoding="utf-8")
    draft.replace(path)
