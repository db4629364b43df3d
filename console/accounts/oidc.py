"""Sign-in through an OpenID Connect provider. A newcomer is a viewer until an admin says otherwise."""

from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.db import transaction
from django.http import HttpRequest

from console.accounts.models import User
from console.audit import services as audit


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: SocialLogin, form: Any = None) -> User:
        user: User = super().save_user(request, sociallogin, form)
        audit.record(user, "user.created", user, role=user.role, through="oidc")
        return user
