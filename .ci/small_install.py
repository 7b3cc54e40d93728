"""Check the client's small install. Run this with the Python of an environment that has nothing else."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import metadata
from pathlib import Path

from memstream.client import Client, MemstreamError

MAX_PACKAGES = 20
ROOT = Path(__file__).parents[1]


class OneHit(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        hit = '{"kind": "event", "id": "e", "content": "bees", "score": 1, "timestamp": "2026-03-02", "sources": []}'
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f'{{"results": [{hit}], "degraded": false}}'.encode())


def check_contents() -> None:
    packages = {one.name for one in metadata.distributions()} - {"pip", "setuptools"}
    assert len(packages) <= MAX_PACKAGES, f"the install has grown: {sorted(packages)}"
    files = [file for file in metadata.files("memstream-client") or () if file.suffix != ".pyc"]
    installed = {str(file) for file in files if not file.parts[0].endswith(".dist-info")}
    patterns = ["client/*.py", "client/py.typed", "schemas/**/*.py", "schemas/py.typed"]
    wanted = {f"memstream/{path.relative_to(ROOT)}" for pattern in patterns for path in ROOT.glob(pattern)}
    assert installed == wanted, f"stray or missing: {sorted(installed ^ wanted)}"


def check_calls() -> None:
    server = HTTPServer(("127.0.0.1", 0), OneHit)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with Client(f"http://127.0.0.1:{server.server_port}", user_id="ana") as client:
        assert client.search("bees").results[0].content == "bees"
        try:
            next(client.tail("facts"))
        except MemstreamError as error:
            assert "[tail]" in error.message, error
        else:
            raise AssertionError("`tail` ran without confluent-kafka")


check_contents()
check_calls()
print("The small install works.")
