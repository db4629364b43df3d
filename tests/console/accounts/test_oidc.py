"""Single sign-on, against a small OpenID Connect provider on loopback."""

import re

import pytest
import requests
from playwright.sync_api import expect

from console.accounts.identities import Identity
from tests.support import browser as browsing
from tests.support.oidc import running_provider


@pytest.fixture
def provider():
    with running_provider() as server:
        yield server


def sign_in(console):
    """The page that it ends on, and who is then signed in."""
    with requests.Session() as visitor:
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', visitor.get(console.url).text)[1]
        page = visitor.post(f"{console.url}/sso/oidc/sso/login/", {"csrfmiddlewaretoken": token})
        return page.text, visitor.get(f"{console.url}/api/v1/users/me/").json()


VERIFIED = {"email": "ann@Example.com", "email_verified": True}


@pytest.mark.parametrize(
    ("id_token", "userinfo", "rule"),
    [
        pytest.param({}, VERIFIED, "domain example.com", id="verified-address"),
        pytest.param({}, VERIFIED | {"email_verified": "true"}, "domain example.com", id="verified-in-words"),
        pytest.param(VERIFIED, {"email": VERIFIED["email"]}, "domain example.com", id="verified-in-the-id-token"),
        pytest.param({}, {"email": "ann@example.com"}, "", id="not-said-to-be-verified"),
        pytest.param({}, VERIFIED | {"email_verified": "false"}, "", id="unverified-in-words"),
        pytest.param(VERIFIED, {"email": "bob@example.com"}, "", id="another-address-was-verified"),
        pytest.param({}, VERIFIED | {"email": "ann@notexample.com"}, "", id="longer-domain"),
        pytest.param({}, VERIFIED | {"email": "ann@guests.example.com"}, "", id="subdomain"),
        pytest.param({}, VERIFIED | {"email": "example.com"}, "", id="no-address"),
        pytest.param({}, {"groups": ["sales", "sre"]}, "group sre", id="group"),
        pytest.param({"groups": ["sre"]}, {}, "group sre", id="group-in-the-id-token"),
        pytest.param({}, {"groups": "sre"}, "group sre", id="one-group-as-text"),
        pytest.param({}, {"groups": "sre-alumni"}, "", id="longer-group"),
    ],
)
def test_which_claims_admit(settings, id_token, userinfo, rule):
    settings.OIDC_ALLOWED_GROUPS, settings.OIDC_ALLOWED_DOMAINS = ["sre"], ["example.com"]

    assert Identity.of({"id_token": id_token, "userinfo": userinfo}).allowed_by == rule


def test_a_rule_admits_a_newcomer_but_not_one_whom_an_admin_turned_away(start_console, provider):
    console = start_console(env=provider.env | {"OIDC_ALLOWED_GROUPS": "sre", "OIDC_ALLOWED_DOMAINS": "@Example.com"})
    admin = console.add_user("admin", "admin")
    assert "An admin must admit you" in sign_in(console)[0]

    provider.claims["groups"] = ["sre"]
    me = sign_in(console)[1]
    assert (me["role"], admin.get("audit/").json()["results"][0]["detail"]) == ("viewer", {"allowed_by": "group sre"})

    admin.patch(f"users/{me['id']}/", json={"is_active": False}).raise_for_status()
    assert "This user is deactivated" in sign_in(console)[0]

    provider.claims = {"sub": "18", **VERIFIED}
    assert sign_in(console)[1]["role"] == "viewer"


def test_a_newcomer_waits_even_under_an_admins_name_until_admitted(start_console, provider, page):
    console = start_console(env=provider.env)
    admin = console.add_user("admin", "admin")

    text, me = sign_in(console)
    assert ("An admin must admit you" in text, "id" in me) == (True, False)
    assert [user["is_waiting"] for user in admin.get("users/").json()["results"]] == [False, True]

    browsing.sign_in(page, console).goto(f"{console.url}/users/")
    expect(page.locator("#newcomers")).to_contain_text("newcomer@example.com unverified")
    page.get_by_role("button", name="Admit as viewer").click()
    expect(page.get_by_text("can now sign in")).to_be_visible()
    page.goto(f"{console.url}/waiting/")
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
