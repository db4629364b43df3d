"""A small OpenID Connect provider on loopback. It signs everyone in as its `claims`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url, base = urlsplit(self.path), self.server.url
        if url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            self.send_response(302)
            answer = urlencode({**self.server.verdict, "state": query["state"]})
            self.send_header("Location", f"{query['redirect_uri']}?{answer}")
            self.end_headers()
        elif url.path == "/userinfo":
            self.answer(self.server.claims)
        else:
            endpoints = {"authorization": "authorize", "token": "token", "userinfo": "userinfo"}
            self.answer({"issuer": base} | {f"{name}_endpoint": f"{base}/{path}" for name, path in endpoints.items()})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"access_token": "token", "token_type": "Bearer"})

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def running_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.verdict = {"code": "1"}
        server.claims = {"sub": "17", "preferred_username": "admin", "email": "newcomer@example.com"}
        server.env = {"OIDC_ISSUER": server.url, "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret"}
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()
