"""A repeated form, or a repeated `Idempotency-Key`, acts once."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest
import requests
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.db.models import F, QuerySet
from django.test import Client

from console.accounts.models import Token
from console.accounts.services import create_token
from console.clusters.models import Snapshot
from console.profiles.models import Profile
from console.repeats import receipts
from console.repeats.models import Receipt
from tests.support import samples
from tests.support.waiters import csrf_token

NEW = "/profiles/new/"
PROFILE = {"name": "Once", "text": samples.SPREAD}
API_PROFILE = {"name": "Once", "documents": [{"name": "config.yaml", "text": samples.SPREAD}]}
SECRET = re.compile(r"wb_[\w-]{43}")


@pytest.fixture
def site(editor):
    client = Client(enforce_csrf_checks=True)
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


def token_of(page):
    return {"csrfmiddlewaretoken": csrf_token(page)}


def age(**span):
    earlier = {name: F(name) - timedelta(**span) for name in ("answered", "expires", "page_expires")}
    Receipt.objects.update(**earlier)


def receipts_failing(cause):
    """A context in which the database refuses to store a receipt's answer."""
    update = QuerySet.update

    def fail_to_keep(rows, **fields):
        if "answered" in fields:
            raise OperationalError(cause)
        return update(rows, **fields)

    return mock.patch.object(QuerySet, "update", fail_to_keep)


def caller(user):
    client = Client(headers={"Authorization": f"Bearer {create_token(actor=user, name='tests')[1]}"})
    return lambda body, key="1": client.post(
        "/api/v1/profiles/", body, content_type="application/json", headers={"Idempotency-Key": key}
    )


def test_a_repeat_leads_to_the_same_profile_and_a_fresh_page_makes_another(site):
    form = PROFILE | token_of(site.get(NEW))

    first, second = site.post(NEW, form), site.post(NEW, form)
    assert (second.status_code, second["Location"], Profile.objects.count()) == (302, first["Location"], 1)

    site.post(NEW, PROFILE | token_of(site.get(NEW)))
    assert Profile.objects.count() == 2


def test_a_refused_form_can_be_corrected(site):
    form = PROFILE | token_of(site.get(NEW))

    assert site.post(NEW, form | {"text": ""}).status_code == 200
    assert not Receipt.objects.exists()
    assert site.post(NEW, form).status_code == 302


def test_a_form_that_was_forbidden_acts_once_it_is_allowed(site, editor):
    form = PROFILE | token_of(site.get(NEW))
    for role, status in (("viewer", 403), ("editor", 302)):
        editor.role = role
        editor.save()
        assert site.post(NEW, form).status_code == status


def test_files_are_told_apart_by_their_content(site):
    token = token_of(site.get("/snapshots/new/"))

    for content in (b"one", b"one", b"two"):
        site.post("/snapshots/new/", token | {"uploads": SimpleUploadedFile("dump.json", content)})

    assert [snapshot.size_bytes for snapshot in Snapshot.objects.all()] == [3, 3]


def test_a_tokens_secret_is_repeated_only_briefly_and_never_stored_in_the_clear(site):
    form = {"name": "CI", "days": "30"} | token_of(site.get("/tokens/"))

    first, second = (SECRET.search(site.post("/tokens/", form).text)[0] for _ in range(2))
    receipt = Receipt.objects.get()
    assert first == second
    assert first.encode() not in bytes(receipt.answer) + bytes(receipt.page)

    age(minutes=2)
    late = site.post("/tokens/", form, follow=True).text
    assert ("sent already" in late, SECRET.search(late), Token.objects.count()) == (True, None, 1)
    assert Receipt.objects.get().page is None


def test_receipts_expire(editor):
    post = caller(editor)
    post(API_PROFILE)

    age(hours=23)
    receipts.tidy()
    assert Receipt.objects.count() == 1
    age(hours=2)
    receipts.tidy()
    assert Receipt.objects.count() == 0


def test_a_key_is_one_users_for_one_request(editor, admin):
    post = caller(editor)

    assert post({"name": ""}).status_code == 400
    first, second = post(API_PROFILE), post(API_PROFILE)
    assert (second.status_code, second.json(), second["Idempotent-Replayed"]) == (201, first.json(), "true")
    assert post(API_PROFILE | {"name": "Other"}).status_code == 422
    assert Profile.objects.count() == 1

    assert (caller(admin)(API_PROFILE).status_code, post(API_PROFILE, key="2").status_code) == (201, 201)
    assert Profile.objects.count() == 3


def test_a_revoked_token_gets_no_stored_answer(editor):
    post = caller(editor)
    post(API_PROFILE)
    Token.objects.all().delete()

    assert post(API_PROFILE).status_code == 401


def test_a_request_whose_twin_has_no_answer_does_not_act(editor, monkeypatch):
    monkeypatch.setattr(receipts, "WAIT_SECONDS", 0)
    post = caller(editor)
    post(API_PROFILE)
    Receipt.objects.update(answered=None)

    assert (post(API_PROFILE).status_code, Profile.objects.count()) == (409, 1)


def test_an_answer_whose_receipt_met_an_outage_is_given_and_then_repeated(editor):
    post = caller(editor)

    with receipts_failing("database or disk is full"):
        first = post(API_PROFILE)

    assert (first.status_code, post(API_PROFILE).json(), Profile.objects.count()) == (201, first.json(), 1)


def test_concurrent_requests_to_two_web_processes_act_once(console, start_console):
    shared = {name: console.env[name] for name in ("DATABASE_URL", "REDIS_URL") if name in console.env}
    urls = [console.url, start_console("--data", str(console.data), env=shared).url] * 4
    with requests.Session() as visitor:
        credentials = {"username": "admin", "password": console.password}
        visitor.post(f"{console.url}/login/", credentials | token_of(visitor.get(f"{console.url}/login/")))
        form, cookies = PROFILE | token_of(visitor.get(console.url + NEW)), visitor.cookies.get_dict()
    before = console.api.get("profiles/").json()["count"], console.api.get("snapshots/").json()["count"]

    def send(url):
        page = requests.post(url + NEW, form, cookies=cookies, allow_redirects=False)
        headers = {**console.api.headers, "Idempotency-Key": "concurrent"}
        call = requests.post(f"{url}/api/v1/snapshots/", files={"files": samples.TWO_NODES}, headers=headers)
        return page.headers["Location"], call.json()["id"]

    with ThreadPoolExecutor(len(urls)) as pool:
        answers = set(pool.map(send, urls))

    after = console.api.get("profiles/").json()["count"], console.api.get("snapshots/").json()["count"]
    assert (len(answers), after) == (1, (before[0] + 1, before[1] + 1))
