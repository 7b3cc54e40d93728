"""The application, and the routes that need no credential."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...schemas.api import Problem
from ...schemas.athena import Health
from ...schemas.base import utc_now
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...sinks.recent_letters import RecentLetters
from ..retrieve.retriever import Retriever
from . import (
    browsing_routes,
    event_routes,
    mcp_route,
    memory_routes,
    page_routes,
    pipeline_routes,
    search_routes,
    session_routes,
    tenant_routes,
    timeline_routes,
)
from .auth import AppStores
from .cors import ANY_ORIGIN, CrossOriginApi, allowed_origins
from .deadlines import Deadlines
from .errors import answer_errors_in_json
from .middleware import RequestChecks, is_loopback
from .rate_limits import RateLimits
from .storage_quota import QuotaChecks
from .tokens import Tokens

PREFIX = "/api/v1"

_GUARDED = (
    search_routes,
    event_routes,
    browsing_routes,
    memory_routes,
    session_routes,
    tenant_routes,
    timeline_routes,
    pipeline_routes,
)

_public = APIRouter(tags=["health"])


@_public.get(f"{PREFIX}/health", responses={503: {"model": Health}})
@_public.get("/health", include_in_schema=False)
@_public.get("/health/ready", include_in_schema=False)
async def health(stores: AppStores, response: Response) -> Health:
    """The status is 503 only if MongoDB is down. If another store is, the API is degraded but still of use."""
    problems = await stores.health()
    problems["mongodb"] = problems["mongo"]  # Athena's name for it
    if problems["mongo"]:
        response.status_code = 503
    return Health(
        status="unhealthy" if problems["mongo"] else "degraded" if any(problems.values()) else "healthy",
        dependencies={name: "unhealthy" if why else "healthy" for name, why in problems.items()},
        timestamp=utc_now(),
    )


@_public.get("/health/live", include_in_schema=False)
async def live() -> dict[str, bool]:
    return {"live": True}


@_public.get("/metrics", include_in_schema=False)
async def scrape() -> Response:
    return Response(generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})


def check_exposure(settings: Settings) -> None:
    if not settings.authenticates and not is_loopback(settings.host):
        raise SetupError(
            f"the API will not listen on {settings.host} without authentication: "
            "set MEMSTREAM_REQUIRE_AUTH=true and run `memstream keys create`, or unset MEMSTREAM_HOST"
        )
    if not settings.authenticates and ANY_ORIGIN in allowed_origins(settings):
        raise SetupError(
            "without authentication, MEMSTREAM_CORS_ORIGINS=* would let any web page read and erase every memory: "
            "list the origins, or set MEMSTREAM_REQUIRE_AUTH=true"
        )
    if settings.require_jwt and not (settings.jwt_secret or settings.jwks_url):
        raise SetupError("MEMORY_OS_REQUIRE_JWT is on, so MEMORY_OS_JWT_SECRET or MEMSTREAM_JWKS_URL must be set")
    if settings.jwks_url and not (settings.jwt_issuer and settings.jwt_audience):
        raise SetupError(
            "MEMSTREAM_JWKS_URL is set, so MEMSTREAM_JWT_ISSUER and MEMSTREAM_JWT_AUDIENCE must be too: "
            "a provider signs other programs' tokens with the same keys"
        )
    if settings.require_mtls:
        raise SetupError("MEMORY_OS_REQUIRE_MTLS is not supported: check client certificates in a proxy, and unset it")


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with mcp_route.mcp_lifespan(app):
        yield
    await app.state.retriever.touches.close()


def create_app(retriever: Retriever) -> FastAPI:
    # FastAPI's documentation pages load scripts from other hosts, so only the document itself is served.
    app = CrossOriginApi(
        title="memstream",
        version=version("memstream"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
    )
    settings = retriever.stores.settings
    app.state.retriever = retriever
    app.state.tokens = Tokens(settings)
    app.state.rate_limits = RateLimits(settings.tenants)
    app.state.quota_checks = QuotaChecks(retriever.stores)
    app.state.recent_letters = RecentLetters(retriever.stores)
    app.state.deadlines = Deadlines()
    app.origins = allowed_origins(settings)
    app.add_middleware(RequestChecks, local_only=not settings.authenticates, origins=app.origins)
    answer_errors_in_json(app)
    for router in (_public, page_routes.files, mcp_route.router):
        app.include_router(router)
    for routes in _GUARDED:
        app.include_router(routes.router, prefix=PREFIX, responses={"4XX": {"model": Problem}, 503: {"model": Problem}})
    return app
