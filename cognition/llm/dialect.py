"""The parts of a request that servers disagree on. A server's refusals teach which form it takes."""

from collections.abc import Collection
from typing import Any, NamedTuple

from .prompt import Task
from .refusals import Cause

_CHOICES: dict[Cause, tuple[str, ...]] = {
    "cap_name": ("max_tokens", "max_completion_tokens"),
    "response_format": ("json_schema", "json_object", "none"),  # the instructions describe the shape too
    "system_role": ("system", "user"),
}


class Dialect(NamedTuple):
    cap_name: str = "max_tokens"  # a server that does not know the other name may ignore it, and so have no cap
    response_format: str = "json_schema"
    system_role: str = "system"

    def request(self, task: Task, cap: int) -> dict[str, Any]:
        messages = [{"role": "system", "content": task.instructions}, {"role": "user", "content": task.data}]
        if self.system_role == "user":
            messages = [{"role": "user", "content": f"{task.instructions}\n\n{task.data}"}]
        request: dict[str, Any] = {"messages": messages, self.cap_name: cap}
        if self.response_format == "json_schema":
            strict = {"name": "notes", "strict": True, "schema": task.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif self.response_format == "json_object":
            request["response_format"] = {"type": "json_object"}
        return request

    def amended(self, cause: Cause, refused: Collection["Dialect"]) -> "Dialect | None":
        """Return a form that may avoid the cause, and has not been refused yet."""
        others = (self._replace(**{cause: choice}) for choice in _CHOICES.get(cause, ()))
        return next((other for other in others if other not in refused), None)
