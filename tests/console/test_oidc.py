"""Single sign-on, against a small OpenID Connect provider on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import requests


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url, base = urlsplit(self.path), self.server.url
        if url.path == "/authorize":
            query = dict(parse_qsl(url.query))
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': '1', 'state': query['state']})}")
            self.end_headers()
        elif url.path == "/userinfo":
            self.answer({"sub": "17", "preferred_username": "admin", "email": "newcomer@example.com"})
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


@pytest.fixture
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server.url
        server.shutdown()


def test_a_newcomer_is_a_viewer_even_under_an_admins_name(start_console, issuer):
    console = start_console(env={"OIDC_ISSUER": issuer, "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret"})
    admin = console.add_user("admin", "admin")
    start = f"{console.url}/sso/oidc/sso/login/"

    with requests.Session() as visitor:
        form = visitor.get(console.url).text
        visitor.post(start, {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', form)[1]})
        me = visitor.get(f"{console.url}/api/v1/users/me/").json()

    assert (me["role"], me["email"]) == ("viewer", "newcomer@example.com")
    assert admin.get("audit/").json()["results"][0]["subject_id"] == me["id"]
