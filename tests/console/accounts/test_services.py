import io
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone

from console.accounts import services
from console.accounts.models import Role, Token, User
from console.audit.models import Entry
from console.errors import ConflictError
from scheduler.errors import InputError
from tests.support.served import PASSWORD

pytestmark = pytest.mark.django_db


def test_the_setup_link_makes_one_admin():
    token = services.setup_token()
    with pytest.raises(PermissionDenied):
        services.create_first_admin(token="0" * 32, username="first", password=PASSWORD)

    assert services.create_first_admin(token=token, username="first", password=PASSWORD).is_admin

    assert services.setup_token() is None
    with pytest.raises(PermissionDenied):
        services.create_first_admin(token=token, username="second", password=PASSWORD)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"username": "ADMIN"}, "username"),
        ({"username": "two words"}, "username"),
        ({"password": "short"}, "password"),
        ({"role": "owner"}, "role"),
        ({"email": "nowhere"}, "email"),
    ],
)
def test_a_bad_user_is_refused_by_field(admin, change, place):
    with pytest.raises(InputError) as refusal:
        services.create_user(actor=admin, **{"username": "new", "password": PASSWORD, "role": "viewer"} | change)
    assert refusal.value.place == place


def test_only_admins_manage_users(approver, viewer):
    with pytest.raises(PermissionDenied):
        services.create_user(actor=approver, username="new", password=PASSWORD, role="viewer")
    with pytest.raises(PermissionDenied):
        services.update_user(actor=approver, user=approver, role="admin")
    with pytest.raises(PermissionDenied):
        services.set_password(actor=approver, user=viewer, password=PASSWORD)


@pytest.mark.parametrize("change", [{"role": "editor"}, {"is_active": False}])
def test_the_last_admin_stays(admin, editor, change):
    with pytest.raises(ConflictError):
        services.update_user(actor=admin, user=admin, **change)

    services.update_user(actor=admin, user=editor, role="admin")

    assert not services.update_user(actor=admin, user=admin, **change).is_admin


def test_a_token_is_stored_hashed_and_ends_with_its_user(admin, editor):
    _, secret = services.create_token(actor=editor, name="ci")
    assert secret not in str([*Token.objects.values(), *Entry.objects.values()])
    assert services.user_of_token(secret) == editor

    services.update_user(actor=admin, user=editor, is_active=False)

    assert services.user_of_token(secret) is None


def test_expired_and_revoked_tokens_do_not_work(editor, approver):
    _, expired = services.create_token(actor=editor, name="old", expires=timezone.now() - timedelta(seconds=1))
    token, revoked = services.create_token(actor=editor, name="ci")
    with pytest.raises(PermissionDenied):
        services.revoke_token(actor=approver, token=token)

    services.revoke_token(actor=editor, token=token)

    assert [services.user_of_token(secret) for secret in (expired, revoked)] == [None, None]


@pytest.mark.parametrize("change", [lambda rows: rows.update(action="nothing"), lambda rows: rows.delete()])
def test_the_database_keeps_the_audit_log_as_written(admin, change):
    services.create_user(actor=admin, username="new", password=PASSWORD, role="editor")

    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        change(Entry.objects.all())

    assert list(Entry.objects.values_list("actor", "action", "subject_name")) == [(admin.pk, "user.created", "new")]


def test_the_commands_take_a_password_from_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\nanother password\r\nshort\n"))

    call_command("create_user", "ci", "--role", "editor")
    call_command("set_password", "ci")
    with pytest.raises(CommandError, match="too short"):
        call_command("set_password", "ci")

    assert User.objects.get(role=Role.EDITOR).check_password("another password")


def test_five_wrong_passwords_lock_that_user_out(client, editor, viewer):
    for _ in range(5):
        client.post(reverse("login"), {"username": "editor", "password": "wrong"})

    assert client.post(reverse("login"), {"username": "editor", "password": PASSWORD}).status_code == 429
    assert client.post(reverse("login"), {"username": "viewer", "password": PASSWORD}).status_code == 302
