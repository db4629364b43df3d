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
            answer = urlencode({**self.server.verdict, "state": query["state"]})
            self.send_header("Location", f"{query['redirect_uri']}?{answer}")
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
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.verdict = {"code": "1"}
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def sign_in(console):
    """The page that it ends on, and who is then signed in."""
    with requests.Session() as visitor:
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', visitor.get(console.url).text)[1]
        page = visitor.post(f"{console.url}/sso/oidc/sso/login/", {"csrfmiddlewaretoken": token})
        return page.text, visitor.get(f"{console.url}/api/v1/users/me/").json()


def test_a_newcomer_is_a_viewer_even_under_an_admins_name_until_turned_away(start_console, provider):
    env = {"OIDC_ISSUER": provider.url, "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret"}
    console = start_console(env=env)
    admin = console.add_user("admin", "admin")

    _, me = sign_in(console)

    assert (me["role"], me["email"]) == ("viewer", "newcomer@example.com")
    assert admin.get("audit/").json()["results"][0]["subject_id"] == me["id"]

    admin.patch(f"users/{me['id']}/", json={"is_active": False}).raise_for_status()
    for verdict, heading in (
        ({"code": "1"}, "This user is deactivated"),
        ({"error": "access_denied"}, "Sign-in was cancelled"),
        ({"error": "server_error"}, "Single sign-on failed"),
    ):
        provider.verdict = verdict
        page, me = sign_in(console)
        assert (heading in page, "id" in me) == (True, False), verdict
