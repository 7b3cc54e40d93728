"""A proxy that loses answers: the API does the work, and the caller never hears of it."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.api.request(self.command, self.path, content=body)
        self.server.relayed += 1
        if self.server.to_lose:
            self.server.to_lose -= 1
            return  # which closes the connection
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def lossy_proxy(api):
    """`api` is an httpx client. Set `to_lose` to the number of answers to drop, and read `relayed`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.api, proxy.to_lose, proxy.relayed = api, 0, 0
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield proxy
        proxy.shutdown()
