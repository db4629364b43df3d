"""Fixtures for every suite. With WEIGHBRIDGE_TEST_STACK=team they use PostgreSQL and Redis in place of SQLite."""

import os
import shutil
from contextlib import ExitStack

import pytest
from django.conf import settings
from django.db import connections
from rest_framework.test import APIClient

from console.accounts.models import Role, User
from console.accounts.services import create_token
from console.server import rate_limit
from tests.support.browser import running_chromium, sign_in, watched_page
from tests.support.served import PASSWORD, Console
from tests.support.services import TEAM, Redis, running_postgres

# Playwright keeps an event loop on the main thread, which Django takes for asynchronous code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
# Or Celery runs Django's system checks again for each task that a test works off.
os.environ["CELERY_SKIP_CHECKS"] = "1"


@pytest.fixture(autouse=True)
def _no_requests_counted():
    """Or one test's requests would count against the next one's limit."""
    rate_limit.counts.clear()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if TEAM:
        port = request.getfixturevalue("postgres").port
        address = {"NAME": "weighbridge", "USER": "postgres", "HOST": "127.0.0.1", "PORT": port, "OPTIONS": {}}
        settings.DATABASES["default"].update(ENGINE="django.db.backends.postgresql", **address)
        connections["default"] = connections.create_connection("default")


@pytest.fixture(scope="session")
def migrated(request, tmp_path_factory):
    """An empty, migrated database for consoles to copy: its name in PostgreSQL, or SQLite's data folder."""
    url = request.getfixturevalue("postgres").new_database() if TEAM else ""
    console = Console(tmp_path_factory.mktemp("migrated"), env={"DATABASE_URL": url})
    console.manage("migrate", "--skip-checks")
    return url.rpartition("/")[2] or console.data


def _console_factory(request, tmp_path_factory, stack):
    def start(*arguments, env=None):
        folder, migrated = tmp_path_factory.mktemp("console"), request.getfixturevalue("migrated")
        if TEAM:
            database = request.getfixturevalue("postgres").new_database(template=migrated)
            env = {"DATABASE_URL": database, "REDIS_URL": stack.enter_context(Redis()).url, **(env or {})}
        else:
            shutil.copytree(migrated, folder / "data", ignore=shutil.ignore_patterns("secret-key"))
        return stack.enter_context(Console(folder, *arguments, env=env))

    return start


@pytest.fixture
def start_console(request, tmp_path_factory):
    """Call it with `serve`'s arguments, and `env=`, for a real console of the test's own. It has no users."""
    with ExitStack() as stack:
        yield _console_factory(request, tmp_path_factory, stack)


@pytest.fixture(scope="session")
def console(request, tmp_path_factory):
    """A real console that tests share, with a user `admin` whose API client is `console.api`."""
    with ExitStack() as stack:
        console = _console_factory(request, tmp_path_factory, stack)()
        console.api = console.add_user("admin", "admin")
        yield console


@pytest.fixture(scope="session")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def admin_page(browser, console):
    """Signed in to `console`, against which `goto` resolves a path."""
    with watched_page(browser, console.url) as page:
        yield sign_in(page, console)


def _user(role):
    user = User(username=role.value, role=role)
    user.set_password(PASSWORD)
    user.save()
    return user


# Users in Django's test database. `tests.support.inprocess.work_off` does the work that they queue.


@pytest.fixture
def viewer(db):
    return _user(Role.VIEWER)


@pytest.fixture
def editor(db):
    return _user(Role.EDITOR)


@pytest.fixture
def approver(db):
    return _user(Role.APPROVER)


@pytest.fixture
def admin(db):
    return _user(Role.ADMIN)


@pytest.fixture
def client_of():
    """Call it with a user, for an API client that has their token."""

    def make(user):
        client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor=user, name='tests')[1]}")
        client.default_format = "json"
        return client

    return make
