"""Users and their API tokens. An InputError's place names the field at fault."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import OperationalError, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from console import disk
from console.accounts.models import Role, Token, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import clean_name
from console.errors import ConflictError
from scheduler.errors import InputError


def setup_token() -> str | None:
    """The secret in the link that makes the first admin; None once there is one."""
    if User.objects.filter(role=Role.ADMIN).exists():
        return None
    return salted_hmac("first admin", "", algorithm="sha256").hexdigest()[:32]


def is_setup_token(token: str) -> bool:
    expected = setup_token()
    return expected is not None and constant_time_compare(token, expected)


@transaction.atomic
def create_first_admin(*, token: str, username: str, password: str, email: str = "") -> User:
    if not is_setup_token(token):
        raise PermissionDenied("This set-up link is wrong, or has been used.")
    return create_user(actor=None, username=username, password=password, role=Role.ADMIN, email=email)


@transaction.atomic
def create_user(*, actor: User | None, username: str, password: str, role: str, email: str = "") -> User:
    """An actor of None is the server's operator."""
    if actor:
        require_role(actor, Role.ADMIN)
    user = User(username=username, role=role, email=email)
    _set_password(user, password)
    _validate(user)
    user.save()
    audit.record(actor, "user.created", user, role=role)
    return user


@transaction.atomic
def update_user(
    *,
    actor: User,
    user: User,
    role: str | None = None,
    is_active: bool | None = None,
    resource_version: int | None = None,
) -> User:
    """For a waiting newcomer, `is_active` admits or declines. Deactivation permanently ends tokens and sessions."""
    require_role(actor, Role.ADMIN)
    # Locked, so that two admins who demote each other at once cannot both succeed.
    admins = list(User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True))
    user = User.objects.select_for_update().get(pk=user.pk)
    if resource_version is None and role is None and is_active is False:
        # A deactivation is never refused for lack of a version.
        resource_version = user.resource_version
    user.begin_edit(actor, resource_version)
    before = {"role": user.role, "is_active": user.is_active}
    decided = user.is_waiting and is_active is not None
    user.role = user.role if role is None else role
    user.is_active = user.is_active if is_active is None else is_active
    _validate(user)
    if admins == [user] and not user.is_admin:
        raise ConflictError("This is the only admin. Make another one first.")
    after = {"role": user.role, "is_active": user.is_active}
    if after != before:
        user.save(update_fields=list(after))
        audit.record(actor, "user.changed", user, before=before, after=after)
    if decided:
        user.is_waiting = False
        user.save(update_fields=["is_waiting"])
        audit.record(actor, "user.admitted" if is_active else "user.declined", user)
    if before["is_active"] and not user.is_active:
        user.deactivations += 1
        user.save(update_fields=["deactivations"])
        for token in user.tokens.all():
            revoke_token(actor=actor, token=token)
    return user


@transaction.atomic
def admit_by_rule(*, user: User, rule: str) -> None:
    """Admits only a newcomer who is still waiting, so that no rule overrides an admin's decision."""
    waiting = User.objects.filter(pk=user.pk, is_waiting=True)
    if waiting.update(is_waiting=False, is_active=True, resource_version=F("resource_version") + 1, edited_by=None):
        user.refresh_from_db()
        audit.record(user, "user.admitted", user, allowed_by=rule)


@transaction.atomic
def set_password(*, actor: User | None, user: User, password: str) -> None:
    """Users may set their own password, and admins anyone's. It ends that user's sessions."""
    if actor and actor != user:
        require_role(actor, Role.ADMIN)
    _set_password(user, password)
    user.save(update_fields=["password"])
    audit.record(actor, "user.password_set", user)


@transaction.atomic
def create_token(*, actor: User, name: str, expires: datetime | None = None) -> tuple[Token, str]:
    """The token and its secret, which cannot be shown again."""
    # Locked and re-read, so that a concurrent deactivation either revokes this token or prevents it.
    require_role(User.objects.select_for_update().get(pk=actor.pk), Role.VIEWER)
    secret = f"wb_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(
        user=actor, name=clean_name(name), prefix=secret[:9], digest=_digest(secret), expires=expires
    )
    audit.record(actor, "token.created", token)
    return token, secret


@transaction.atomic
def revoke_token(*, actor: User, token: Token) -> None:
    if token.user != actor:
        require_role(actor, Role.ADMIN)
    audit.record(actor, "token.revoked", token, user=token.user.username)
    token.delete()


def token_from_header(authorization: str) -> str | None:
    """The secret in an `Authorization` header, or None if it has another scheme."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() in ("bearer", "token") else None


def user_of_token(secret: str) -> User | None:
    now = timezone.now()
    valid = Token.objects.filter(digest=_digest(secret), user__is_active=True).exclude(expires__lte=now)
    token = valid.select_related("user").first()
    if token is None:
        return None
    if token.last_used is None or now - token.last_used > timedelta(minutes=1):
        try:
            Token.objects.filter(pk=token.pk).update(last_used=now)
        except OperationalError as error:
            # Read requests must still work when the disk is full.
            if not disk.is_full(error):
                raise
    return token.user


def _digest(secret: str) -> str:
    # A secret of 256 random bits cannot be guessed, so it needs no salt or slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InputError(" ".join(error.messages), place="password") from error
    user.set_password(password)


def _validate(user: User) -> None:
    try:
        user.full_clean()
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise InputError(" ".join(messages), place="username" if field == "__all__" else field) from error
