from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from console.accounts.models import Role, User


class SignedInRequest(HttpRequest):
    """The type of a view's request, once the middleware has required a sign-in."""

    user: User


def require_role(actor: User, role: Role) -> None:
    if not actor.has_role(role):
        raise PermissionDenied(f"This needs the {role} role, and yours is {actor.role}.")
