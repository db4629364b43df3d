"""Deactivating a user ends their tokens and sessions for good."""

import sqlite3
from contextlib import closing

import pytest
from django.core.exceptions import PermissionDenied

from console.accounts import services
from console.accounts.models import User
from console.audit.models import Entry
from tests.support.served import Console
from tests.upgrade.sample import DATABASE, ENV, SAMPLES, restore

LEFT = """
from console.accounts.models import User
print([(user.username, user.tokens.count(), user.deactivations) for user in User.objects.all()])
"""


def test_reactivation_revives_neither_tokens_nor_sessions(admin, editor, viewer, client):
    secrets = [services.create_token(actor=user, name="ci")[1] for user in (editor, viewer)]
    client.force_login(editor)

    services.update_user(actor=admin, user=editor, is_active=False)
    editor = services.update_user(actor=admin, user=editor, is_active=True)

    assert [services.user_of_token(secret) for secret in secrets] == [None, viewer]
    assert Entry.objects.get(action="token.revoked").actor == admin
    assert client.get("/api/v1/users/me/").status_code == 401
    client.force_login(editor)
    assert client.get("/api/v1/users/me/").status_code == 200


def test_a_change_of_role_ends_nothing(admin, editor, client):
    _, secret = services.create_token(actor=editor, name="ci")
    client.force_login(editor)

    services.update_user(actor=admin, user=editor, role="viewer", is_active=True)

    assert (services.user_of_token(secret), client.get("/api/v1/users/me/").status_code) == (editor, 200)


def test_a_request_that_a_deactivation_overtakes_makes_no_token(admin, editor):
    services.update_user(actor=admin, user=editor, is_active=False)

    with pytest.raises(PermissionDenied):
        services.create_token(actor=editor, name="late")


def test_a_declined_newcomer_waits_no_more_and_no_rule_admits_them(admin):
    newcomer = User.objects.create(username="new", password="!", is_active=False, is_waiting=True)
    assert services.update_user(actor=admin, user=newcomer, role="editor").status == "waiting"

    services.update_user(actor=admin, user=newcomer, is_active=False)
    services.admit_by_rule(user=newcomer, rule="group sre")

    assert User.objects.get(username="new").status == "deactivated"


def test_an_upgrade_revokes_what_inactive_users_hold(tmp_path):
    restore(SAMPLES / "0.1.0.json.xz", tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / DATABASE)) as database, database:
        database.execute("UPDATE accounts_user SET is_active = 0 WHERE username = 'checker'")
    console = Console(tmp_path, env=ENV)

    console.manage("migrate")

    assert console.manage("shell", "-v0", "-c", LEFT) == "[('author', 1, 0), ('checker', 0, 1)]"
