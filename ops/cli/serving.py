"""Commands that serve until they are stopped."""

import asyncio
import logging
import socket
import sys
from functools import partial
from typing import Annotated

import typer

from ...schemas.errors import Outage, SetupError
from ...schemas.limits import MAX_REQUEST_HEAD_BYTES
from ...schemas.topics import StageName
from ..logs import start_logging
from ..serving import interpreter
from .environment import Environment
from .options import Processes, TenantUnlessKeyed, check_scope

log = logging.getLogger(__name__)


def worker(
    env: Environment,
    stages: Annotated[
        list[str] | None, typer.Option(help=f"Comma-separated, of: {', '.join(StageName)}.", show_default="all")
    ] = None,
    processes: Processes = None,
) -> None:
    """Run stages. Workers that run the same stage share its partitions."""
    names = [name.strip() for given in stages or () for name in given.split(",")]
    if unknown := [name for name in names if name not in list(StageName)]:
        raise SetupError(f"there is no stage {unknown[0]!r}: choose from {', '.join(StageName)}")

    from ..serving.capacity import count_processes, find_capacity, share_out
    from ..serving.parent import run_processes
    from ..serving.worker import run_stages

    settings, capacity = env.settings, find_capacity()
    shares = share_out(settings, processes or count_processes(settings, capacity), capacity.cores)
    work = partial(run_stages, [StageName(name) for name in names] or list(StageName))
    if len(shares) == 1:
        work(shares[0])
    elif not run_processes(settings, shares, work):
        raise typer.Exit(1)


async def api(env: Environment) -> None:
    """Serve the HTTP API."""
    settings = env.settings
    interpreter.before_loading()

    import uvicorn

    from ...recall.http.app import check_exposure, create_app
    from ...recall.retrieve.retriever import Retriever
    from ...sinks.stores import with_fix
    from ..serving.api_server import ApiServer

    check_exposure(settings)
    await env.stores.mongo.ping()
    degraded = None
    try:
        await env.stores.verify()
    except Outage as outage:  # a restart in an outage must not take away the search that still works
        degraded = with_fix(outage)
    retriever = Retriever(env.stores, env.load_encoder())
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.api_port), family=family)
    except OSError as error:
        raise SetupError(
            f"cannot listen on {settings.host}:{settings.api_port} ({error.strerror}): "
            "set MEMORY_OS_PORT to a free port, or correct MEMSTREAM_HOST"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    start_logging(settings)
    if degraded:
        log.warning("starting degraded, as %s", degraded)
    log.info("the API is at http://%s:%s", *listener.getsockname()[:2])
    interpreter.after_loading()
    sys.setswitchinterval(0.001)  # or a context that is packed in a thread holds up each step of a search for 5 ms
    config = uvicorn.Config(
        create_app(retriever),
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=5,
        http="h11",  # httptools, which is chosen wherever it is installed, refuses a URL over 64 KiB
        h11_max_incomplete_event_size=MAX_REQUEST_HEAD_BYTES,
    )
    dropping_erased = asyncio.create_task(retriever.indexes.drop_erased())
    trimming = asyncio.create_task(interpreter.return_freed_memory())
    await ApiServer(config).serve([listener])
    trimming.cancel()
    dropping_erased.cancel()


def mcp(
    env: Environment,
    user: Annotated[str | None, typer.Option(help="Whose memory it is, unless MEMSTREAM_API_KEY is their JWT.")] = None,
    tenant: TenantUnlessKeyed = None,
    scope: Annotated[str | None, typer.Option(help="Tie the server to this scope, such as a project.")] = None,
    also: Annotated[list[str] | None, typer.Option(metavar="USER", help="Read this user too. May be repeated.")] = None,
) -> None:
    """Serve one user's memory to an MCP client on standard input and output. It talks to a running API."""
    import httpx

    from ...recall.mcp_api import Api
    from ...recall.mcp_tools import create_server

    settings = env.settings
    settings.required("url")
    if not (user or settings.api_key.count(".") == 2):
        raise SetupError("say whose memory this is: pass --user, or set MEMSTREAM_API_KEY to their JWT")
    check_scope(scope)
    longest_answer = settings.request_timeout_seconds + 2 * settings.write_wait_seconds
    http = httpx.AsyncClient(**settings.api_options(), timeout=longest_answer + 5)
    api = Api(http, tenant, user, tied_to=scope, also=also or ())
    create_server(lambda _: api).run("stdio")
