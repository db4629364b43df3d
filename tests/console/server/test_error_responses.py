"""What a real web server answers when the disk is full, the database is down, or no view takes a request."""

import errno
import json
import random
import resource
import sqlite3
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import psycopg
import pytest
import requests
from django.test import Client

from console import disk
from tests.support.samples import SPREAD
from tests.support.waiters import csrf_token, signed_in, web_only

PROFILE = {"name": "Ours", "documents": [{"name": "config.yaml", "text": SPREAD}]}

pytestmark = pytest.mark.served


def upload(size):
    return {"files": ("dump.json", random.Random(0).randbytes(size))}


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with web_only(tmp_path_factory.mktemp("web"), {"WEIGHBRIDGE_MAX_UPLOAD_MIB": "4"}) as console:
        console.api = console.add_user("admin", "admin")
        yield console


@contextmanager
def files_limited(console, size):
    """No file of the server's can be written past this size."""
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_a_full_disk_is_named_and_the_console_goes_on_once_there_is_room(web):
    api, browser = web.api, signed_in(web, "admin")
    api.create("profiles/", json=PROFILE | {"name": "Before"})
    form = {"csrfmiddlewaretoken": csrf_token(browser.get(web.url)), "name": "Dump"}

    with files_limited(web, 0):
        answers = [api.post("profiles/", json=PROFILE)]
        answers += [api.post("snapshots/", files=upload(size)) for size in (100, 3 * 2**20)]
        pages = [
            browser.post(f"{web.url}/snapshots/new/", form, files={"uploads": upload(size)["files"]})
            for size in (100, 3 * 2**20)
        ]
        assert "Before" in browser.get(f"{web.url}/profiles/").text

    assert [(answer.status_code, answer.json()) for answer in answers] == [(507, {"detail": disk.FULL_MESSAGE})] * 3
    assert [(page.status_code, disk.FULL_MESSAGE in page.text) for page in pages] == [(507, True)] * 2
    api.create("profiles/", json=PROFILE)
    api.create("snapshots/", files=upload(3 * 2**20))
    assert {profile["name"] for profile in api.get("profiles/").json()["results"]} == {"Before", "Ours"}
    assert api.get("snapshots/").json()["count"] == 1


def test_a_full_database_is_told_from_other_errors():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE t (data); PRAGMA max_page_count = 3")
        with pytest.raises(sqlite3.OperationalError) as full:
            database.execute("INSERT INTO t VALUES (zeroblob(100000))")
        with pytest.raises(sqlite3.OperationalError) as other:
            database.execute("SELECT * FROM absent")

    errors = [full.value, OSError(errno.EDQUOT, ""), other.value, OSError(errno.EACCES, "")]
    assert list(map(disk.is_full, errors)) == [True, True, False, False]


@pytest.mark.slow
def test_postgresql_that_is_full_or_down(postgres, redis_server, tmp_path):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    with (
        web_only(tmp_path, {"DATABASE_URL": url, "REDIS_URL": redis_server.url}) as console,
        psycopg.connect(postgres.url(), autocommit=True) as server,
    ):
        api = console.add_user("admin", "admin")
        browser = signed_in(console, "admin")
        with psycopg.connect(url, autocommit=True) as database:
            # The second file finds no room.
            database.execute(
                "CREATE FUNCTION no_room() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;"
                "CREATE TRIGGER no_room BEFORE INSERT ON clusters_uploadchunk "
                "FOR EACH ROW WHEN (NEW.file = 1) EXECUTE FUNCTION no_room()"
            )
            full = api.post("snapshots/", files=[*upload(100).items()] * 2)
            assert (full.status_code, full.json()) == (507, {"detail": disk.FULL_MESSAGE})
            assert database.execute("SELECT count(*) FROM clusters_uploadchunk").fetchone() == (0,)

        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        answer, page = api.get("profiles/"), browser.get(console.url)
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

        assert (answer.status_code, page.status_code, answer.headers["Retry-After"]) == (503, 503, "5")
        assert "database is not answering" in answer.json()["detail"]
        assert answer.json()["detail"] in page.text
        assert api.get("profiles/").ok
        assert browser.get(console.url).ok


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "words"),
    [
        ("GET", "/api/v1/nothing/", {}, 404, "no such route"),
        ("GET", "/api/v1/runs/not-an-id/", {}, 404, "no such route"),
        ("POST", "/api/v2/runs/", {}, 404, "no such route"),
        ("GET", "/api", {}, 404, "no such route"),
        ("POST", "/api/v1/profiles", {}, 308, "/api/v1/profiles/"),
        ("GET", "/api/v1/profiles/", {"Host": "elsewhere.invalid"}, 400, "names a host"),
        ("POST", "/api/v1/profiles/", {"Content-Length": "x"}, 400, "Content-Length"),
        ("POST", "/api/v1/docs", {}, 308, "/api/v1/docs/"),
        ("PUT", "/api/v1/profiles/", {}, 405, "PUT"),
        ("GET", "/api/v1/profiles/", {"Accept": "text/html"}, 406, "Accept"),
        ("POST", "/api/v1/snapshots/", {"Content-Length": str(2**23)}, 413, "limit of 4 MiB"),
        ("POST", "/api/v1/docs/", {}, 405, "Method"),
    ],
)
def test_the_api_refuses_in_json(web, method, path, headers, status, words):
    with closing(HTTPConnection("127.0.0.1", web.port, timeout=60)) as connection:
        connection.request(method, path, headers={"Authorization": web.api.headers["Authorization"]} | headers)
        response = connection.getresponse()

        assert (response.status, response.headers["Content-Type"]) == (status, "application/json")
        assert words in json.load(response)["detail"]


def test_a_request_without_its_final_slash_is_sent_again_whole(web):
    answer = requests.post(f"{web.url}/api/v1/profiles", json=PROFILE | {"name": ""}, headers=web.api.headers)

    assert (answer.status_code, answer.json()["place"]) == (400, "name")


def test_a_fault_of_ours_is_not_quoted(editor, monkeypatch):
    monkeypatch.setattr("api.pagination.Paging.paginate_queryset", lambda *arguments, **options: {}["a secret"])
    client = Client(raise_request_exception=False)
    client.force_login(editor)

    answer = client.get("/api/v1/profiles/")

    assert (answer.status_code, answer.json()) == (
        500,
        {"detail": "The fault is ours. The server's log has the details."},
    )


def test_a_session_without_its_csrf_token_is_refused_in_json(editor):
    client = Client(enforce_csrf_checks=True)
    client.force_login(editor)

    answer = client.post("/api/v1/profiles/")

    assert (answer.status_code, "CSRF" in answer.json()["detail"]) == (403, True)
