"""A person's OpenID Connect claims, and whether they admit that person without an admin."""

from typing import Any, NamedTuple, Self

from django.conf import settings


class Identity(NamedTuple):
    name: str
    email: str
    email_verified: bool
    groups: list[str]

    @classmethod
    def of(cls, extra_data: dict[str, Any]) -> Self:
        """From allauth's record of a sign-in. Some providers put a claim only in the ID token."""
        sources = [extra_data.get(source) or {} for source in ("id_token", "userinfo")]
        claims = sources[0] | sources[1]
        email, groups = str(claims.get("email") or ""), claims.get(settings.OIDC_GROUPS_CLAIM)
        stating = [source for source in sources if source.get("email") == email and "email_verified" in source]
        return cls(
            name=str(claims.get("name") or ""),
            email=email,
            email_verified={str(source["email_verified"]).lower() for source in stating} == {"true"},
            groups=[group for group in (groups if isinstance(groups, list) else [groups]) if isinstance(group, str)],
        )

    @property
    def allowed_by(self) -> str:
        """The rule that admits this person without an admin; empty if none does."""
        if group := next((group for group in self.groups if group in settings.OIDC_ALLOWED_GROUPS), ""):
            return f"group {group}"
        _, at, domain = self.email.rpartition("@")
        # Outside ASCII, lowercasing can turn one domain into another.
        if self.email_verified and at and domain.isascii() and domain.lower() in settings.OIDC_ALLOWED_DOMAINS:
            return f"domain {domain.lower()}"
        return ""
