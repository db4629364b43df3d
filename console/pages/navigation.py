"""The one navigation. A new section is one line in a table here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    label: str
    route: str
    admins_only: bool = False


MAIN = (
    Section("Home", "home"),
    Section("Snapshots", "snapshot-list"),
    Section("Profiles", "profile-list"),
    Section("Scenarios", "scenario-list"),
    Section("Runs", "run-list"),
)

ACCOUNT = (
    Section("API tokens", "token-list"),
    Section("Password", "password"),
    Section("Users", "user-list", admins_only=True),
    Section("Audit log", "audit-list"),
)
