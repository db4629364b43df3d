from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from console.accounts.models import User
from console.accounts.services import token_from_header, user_of_token


class TokenAuthentication(BaseAuthentication):
    """`Authorization: Bearer SECRET`, or `Token SECRET`."""

    def authenticate(self, request: Request) -> tuple[User, None] | None:
        if (secret := token_from_header(request.headers.get("Authorization", ""))) is None:
            return None
        user = user_of_token(secret)
        if user is None:
            raise AuthenticationFailed("This token is wrong, expired or revoked.")
        return user, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
