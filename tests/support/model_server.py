"""A loopback server that speaks OpenAI's chat and embeddings routes, with answers that a test scripts."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple


class Answer(NamedTuple):
    body: dict | list
    status: int = 200
    headers: dict = {}  # noqa: RUF012


def says(content, finish_reason="stop", **message):
    content = json.dumps(content) if isinstance(content, dict) else content
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return Answer(
        {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    )


def fails(status, message="no", **headers):
    return Answer(
        {"error": {"message": message, "type": "error"}}, status, {k.replace("_", "-"): v for k, v in headers.items()}
    )


def turns_of(request):
    return json.loads(request["messages"][1]["content"])["turns"]


def memories_of(request):
    return json.loads(request["messages"][1]["content"])["memories"]


class ModelServer:
    def __init__(self):
        self.requests, self.authorizations = [], set()
        self.answer = lambda request: says({"statements": []})

    def script(self, *answers):
        """The last one is repeated."""
        queue = list(answers)
        self.answer = lambda request: queue.pop(0) if queue[1:] else queue[0]


@contextmanager
def model_server():
    state = ModelServer()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append(request)
            state.authorizations.add(self.headers["Authorization"])
            body, status, headers = state.answer(request)
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/v1"
        state.settings = {"LLM_BASE_URL": state.url, "LLM_MODEL_NAME": "scripted", "LLM_RATE_LIMIT_PER_MINUTE": "1000"}
        yield state
        server.shutdown()
