"""The settings and stores that a command works with."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from ...schemas.env_file import find_settings, read_env_file
from ...schemas.settings import Settings
from .options import EnvFile

if TYPE_CHECKING:
    from ...sinks.stores import Stores
    from ...sinks.vectors import Encoder

T = TypeVar("T")


class Environment:
    def __init__(self, env_file: Path | None) -> None:
        self._env_file = env_file

    def overrides(self) -> dict[str, str]:
        """The variables of --env-file, for a command that starts a stack of its own."""
        return read_env_file(self._env_file)

    @cached_property
    def settings(self) -> Settings:
        return find_settings(self._env_file)

    @cached_property
    def stores(self) -> "Stores":
        from ...sinks.stores import Stores

        return Stores(self.settings)

    def load_encoder(self) -> "Encoder":
        from ...cognition.embedding.loading import load_embedder
        from ...sinks.vectors import Encoder

        return Encoder(load_embedder(self.settings))

    def load_storing_encoder(self) -> "Encoder":
        from ...cognition.embedding.loading import load_storing_embedder
        from ...sinks.vectors import Encoder

        return Encoder(load_storing_embedder(self.settings))

    def run(self, work: Awaitable[T]) -> T:
        async def then_close() -> T:
            try:
                return await work
            finally:
                if "stores" in vars(self):  # they were opened
                    await self.stores.__aexit__()

        return asyncio.run(then_close())


class App(typer.Typer):
    """A command whose first parameter is `env` gets an `Environment` and the --env-file option, and may be async."""

    def command(self, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
        register = super().command(*args, **kwargs)
        return lambda command: register(_with_environment(command))


def _with_environment(command: Callable[..., Any]) -> Callable[..., Any]:
    parameters = dict(inspect.signature(command).parameters)
    if not parameters.pop("env", None):
        return command

    def run(*, context: typer.Context, env_file: EnvFile = None, **options: Any) -> None:
        env = Environment(env_file or context.obj)  # --env-file may also stand before the command
        if inspect.isawaitable(work := command(env, **options)):
            env.run(work)

    context, env_file, _ = inspect.signature(run).parameters.values()
    # Typer makes the help and the options from these.
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ |= command.__annotations__
    vars(run)["__signature__"] = inspect.Signature([*parameters.values(), context, env_file])
    return run
