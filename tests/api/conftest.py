import pytest

from support.credentials import signed_token, stored_key
from support.in_process import SECRET


@pytest.fixture
def http(live):
    """The API with no authentication."""
    return live.api.http


@pytest.fixture(scope="session")
def guarded(live):
    """A second API on the same stores, which demands a key or a JWT."""
    shared = {"MEMORY_OS_API_KEY": "athena-key", "MEMSTREAM_API_KEY_TENANT": "legacy"}
    return live.start_api(MEMSTREAM_REQUIRE_AUTH="true", MEMORY_OS_JWT_SECRET=SECRET, **shared)


@pytest.fixture(scope="session")
def key_for(live):
    return lambda *arguments, **options: {"X-API-Key": stored_key(live, *arguments, **options)}


@pytest.fixture(scope="session")
def token_for():
    return lambda *arguments, **claims: {"X-JWT-Token": signed_token(*arguments, **claims)}
