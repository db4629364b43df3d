"""Sign-in through an OpenID Connect provider. A newcomer waits for an admin, unless a group or domain is allowed."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.accounts import services
from console.accounts.identities import Identity
from console.accounts.models import User
from console.audit import services as audit


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """A waiting user may have joined an allowed group since the last sign-in."""
        if sociallogin.is_existing:
            _admit_if_allowed(sociallogin)

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: SocialLogin, form: Any = None) -> User:
        sociallogin.user.is_active, sociallogin.user.is_waiting = False, True
        user: User = super().save_user(request, sociallogin, form)
        audit.record(user, "user.created", user, role=user.role, through="oidc")
        _admit_if_allowed(sociallogin)
        return user


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return redirect("waiting" if user.is_waiting else "account_inactive")


def _admit_if_allowed(sociallogin: SocialLogin) -> None:
    # Use the provider's claims, not `user.email`: a newcomer whose address is taken types in another.
    if rule := Identity.of(sociallogin.account.extra_data).allowed_by:
        services.admit_by_rule(user=sociallogin.user, rule=rule)
