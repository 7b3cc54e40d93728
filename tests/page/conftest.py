import pytest

from support import long_history
from support.browser import Tab, chromium
from support.conversations import demo
from support.in_process import GUARDED
from support.rig import Rig


@pytest.fixture(scope="package")
def site(supervisor, servers):
    """A deployment with an open `api` and a `guarded` one, the long history, and the demo's users in `demo`."""
    rig = Rig(supervisor, servers, {})
    rig.worker, rig.api = rig.start_worker(wait=False), rig.start_api(wait=False)
    rig.guarded = rig.start_api(wait=False, MEMSTREAM_WRITE_WAIT_SECONDS="2", **GUARDED)
    for service in rig.services:
        service.wait_ready()
    long_history.store(rig)
    rig.ingest(demo("demo"))
    yield rig
    rig.close()


@pytest.fixture(scope="package")
def browser(site):
    """It starts after the deployment, whose set-up cannot run inside Playwright's event loop."""
    with chromium() as started:
        yield started


@pytest.fixture
def new_tab(site, browser):
    tabs = []

    def make(api=None, **options):
        tabs.append(Tab(browser, (api or site.api).url, **options))
        return tabs[-1]

    yield make
    for tab in tabs:
        tab.page.close()
        assert tab.problems == []
        assert [url for url in tab.asked if not url.startswith(f"{tab.url}/")] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture
def owner(user):
    """A user in a tenant of the test's own, for tests that change what is stored."""
    return {"tenant_id": user, "user_id": "sam"}
