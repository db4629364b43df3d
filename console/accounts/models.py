from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower

from console.base_models import NAME_LENGTH, Editable, Record


class Role(models.TextChoices):
    """Each role includes the permissions of those before it."""

    VIEWER = "viewer"
    EDITOR = "editor"
    APPROVER = "approver"
    ADMIN = "admin"


class User(Record, Editable, AbstractBaseUser):
    """Users are deactivated, never deleted, so that the audit log keeps its authors."""

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(blank=True)
    role = models.CharField(max_length=20, choices=Role, default=Role.VIEWER)
    is_active = models.BooleanField(default=True)
    is_waiting = models.BooleanField(default=False)
    """Whether this is a newcomer from single sign-on, inactive until an admin decides."""
    deactivations = models.PositiveIntegerField(default=0)

    objects = BaseUserManager["User"]()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"

    class Meta:
        ordering = ["username"]
        constraints = [
            models.UniqueConstraint(
                Lower("username"), name="one_user_a_name", violation_error_message="That username is taken."
            )
        ]

    def get_session_auth_hash(self) -> str:
        """A session is valid only while this hash is unchanged, so a deactivation ends all sessions permanently."""
        return f"{super().get_session_auth_hash()}{self.deactivations or ''}"

    @property
    def status(self) -> str:
        return "waiting" if self.is_waiting else "active" if self.is_active else "deactivated"

    def has_role(self, role: Role) -> bool:
        return self.is_active and Role.values.index(self.role) >= Role.values.index(role)

    @property
    def can_edit(self) -> bool:
        return self.has_role(Role.EDITOR)

    @property
    def can_approve(self) -> bool:
        return self.has_role(Role.APPROVER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)


class Token(Record):
    """An API token. It acts as its user. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=NAME_LENGTH)
    prefix = models.CharField(max_length=12)
    """The token's first characters, by which its owner can recognise it."""
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField(null=True)
    last_used = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
