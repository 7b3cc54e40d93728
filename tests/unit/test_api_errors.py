"""How the command line words the client's errors."""

import httpx
import pytest

from memstream.ops.searching import open_client
from memstream.schemas.errors import SetupError
from memstream.schemas.settings import Settings

URL = "http://127.0.0.1:8080"
PROBLEM = '{"code":"forbidden","message":"no","field":null}'


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (httpx.Response(401, text="anything"), "the API wants a valid key: set MEMSTREAM_API_KEY"),
        (httpx.Response(403, text=PROBLEM), f"the API answered 403: {PROBLEM}"),
        (httpx.Response(502, text="<h1>Bad\n  gateway</h1>"), "the API answered 502: <h1>Bad gateway</h1>"),
        (httpx.ConnectError("refused"), f"cannot reach the API at {URL} (refused): start `memstream api`"),
    ],
)
def test_a_failed_search_gives_one_line_with_the_cause(monkeypatch, answer, message):
    def handle_request(*_):
        if isinstance(answer, Exception):
            raise answer
        return answer

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle_request)
    with pytest.raises(SetupError) as failed, open_client(Settings.load({"MEMSTREAM_URL": URL})) as client:
        client.search("bees", user_id="ana")
    assert str(failed.value).startswith(message)
