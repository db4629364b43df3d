"""A console whose work stays queued, and many requests that wait for it."""

import json
import re
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from select import POLLIN, poll

import requests

from tests.support.programs import wait_until
from tests.support.served import Console


class Waiters:
    def __init__(self, connections):
        self._connections = connections

    def answered(self):
        """How many have an answer to read."""
        sockets = poll()
        for connection in self._connections:
            sockets.register(connection.sock, POLLIN)
        return len(sockets.poll(0))

    def answers(self):
        """Each one's status and body, once all have one."""
        responses = (connection.getresponse() for connection in self._connections)
        return [(response.status, json.load(response)) for response in responses]


@contextmanager
def waiting(console, api, path, count):
    headers = {"Authorization": api.headers["Authorization"]}
    with ExitStack() as stack:
        connections = [HTTPConnection("127.0.0.1", console.port, timeout=120) for _ in range(count)]
        for connection in connections:
            stack.callback(connection.close)
            connection.request("GET", f"/api/v1/{path}", headers=headers)
        yield Waiters(connections)


@contextmanager
def web_only(folder, env):
    """A console with no workers."""
    console = Console(folder, "--role", "web", env={"SECRET_KEY": "a key for tests, " * 4} | env)
    console.launch()
    try:
        wait_until(console.health, "the web server")
        yield console
    finally:
        console.stop()


def csrf_token(page):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]


def signed_in(console, username):
    """A session for pages."""
    session = requests.Session()
    session.trust_env = False
    form = session.get(console.url)
    fields = {"username": username, "password": console.password, "csrfmiddlewaretoken": csrf_token(form)}
    assert session.post(form.url, fields).url != form.url
    return session
