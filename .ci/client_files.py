"""The build hook of client/pyproject.toml. It puts the client and the schemas where the whole install has them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PATTERNS = ["client/*.py", "client/py.typed", "schemas/**/*.py", "schemas/py.typed"]


class ClientFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("the client alone cannot be editable: leave out -e, or use it on the repository's root")
        root = Path(self.root).parent
        for pattern in PATTERNS:
            for path in root.glob(pattern):
                build_data["force_include"][str(path)] = f"memstream/{path.relative_to(root).as_posix()}"
