"""What the server tells a request whose sign-in has expired."""

from urllib.parse import parse_qs, urlsplit

import pytest

from console.profiles.models import Profile
from tests.support import samples
from tests.support.served import PASSWORD

NOWHERE = "00000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize(
    ("referer", "page"), [("http://testserver/tokens/?page=2", "/tokens/?page=2"), ("", "/")], ids=["known", "unknown"]
)
def test_signing_in_after_a_post_leads_to_the_forms_page(client, db, referer, page):
    response = client.post(f"/tokens/{NOWHERE}/revoke/", headers={"Referer": referer})

    assert parse_qs(urlsplit(response.url).query) == {"next": [page]}


def test_signing_out_needs_no_sign_in(client, db):
    assert client.post("/logout/").url == "/login/"


def test_a_poll_is_not_given_the_sign_in_page(client, db):
    assert client.get("/", headers={"HX-Request": "true"}).status_code == 401


def test_a_request_from_another_users_page_does_nothing(site, editor):
    form = {"name": "Theirs", "text": samples.SPREAD}

    response = site.post("/profiles/new/", form, headers={"Weighbridge-User": str(editor.pk)})

    assert (response.status_code, Profile.objects.count()) == (401, 0)


def test_signing_in_in_place_is_locked_out_as_the_sign_in_page_is(client, editor, settings):
    url = f"/session/?user={editor.pk}"
    for _ in range(settings.AXES_FAILURE_LIMIT):
        client.post(url, {"username": "editor", "password": "wrong"})

    assert client.post(url, {"username": "editor", "password": PASSWORD}).status_code == 429


def test_opening_a_buttons_address_shows_the_way_back(site):
    response = site.get(f"/profiles/{NOWHERE}/delete/")

    assert (response.status_code, response["Allow"]) == (405, "POST")
    assert f'href="/profiles/{NOWHERE}/"' in response.text
