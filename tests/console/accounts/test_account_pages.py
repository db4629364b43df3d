import re

import pytest
from django.urls import reverse

from console.accounts.models import User
from console.accounts.services import setup_token, user_of_token
from tests.support.served import PASSWORD

NEW = {"password": "quite another phrase", "again": "quite another phrase"}


def test_the_set_up_link_makes_one_admin_and_signs_them_in(client, db):
    link = reverse("setup", args=[setup_token()])
    assert setup_token() not in client.get(reverse("login")).text

    assert "Examples" in client.post(link, {"username": "first", **NEW}, follow=True).text
    client.post(link, {"username": "second", **NEW})

    assert list(User.objects.values_list("username", "role")) == [("first", "admin")]


def test_a_weak_password_is_refused_beside_its_field(site):
    form = {"username": "new", "role": "editor", "password": "short", "again": "short"}

    response = site.post(reverse("user-new"), form)

    assert "too short" in response.context["form"].errors["password"][0]
    assert 'value="new"' in response.text


@pytest.mark.parametrize("route", ["users", "user-new", "audit"])
def test_only_admins_see_users_and_the_audit_log(client, approver, route):
    client.force_login(approver, "django.contrib.auth.backends.ModelBackend")

    assert client.get(reverse(route)).status_code == 403


def test_the_only_admin_cannot_step_down(site, admin):
    assert "only admin" in site.post(reverse("user", args=[admin.pk]), {"role": "viewer", "is_active": "on"}).text


def test_changing_a_password_needs_the_current_one_and_keeps_the_session(site):
    assert "not your password" in site.post(reverse("password"), {"current": "wrong", **NEW}).text
    assert "Your password is changed" in site.post(reverse("password"), {"current": PASSWORD, **NEW}, follow=True).text


def test_a_token_is_shown_once_and_can_be_revoked(site, admin):
    secret = re.search(r"<pre>(wb_\S+)</pre>", site.post(reverse("tokens"), {"name": "CI", "days": 30}).text)[1]
    assert user_of_token(secret) == admin
    assert secret not in site.get(reverse("tokens")).text

    site.post(reverse("token-revoke", args=[admin.tokens.get().pk]))

    assert user_of_token(secret) is None
    assert "token.revoked" in site.get(reverse("audit"), {"q": "revoked"}).text
