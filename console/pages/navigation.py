"""The one navigation. A new section is one line in a table here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    label: str
    route: str
    admins_only: bool = False


MAIN = (
    Section("Clusters", "clusters"),
    Section("Snapshots", "snapshots"),
    Section("Profiles", "profiles"),
    Section("Scenarios", "scenarios"),
    Section("Runs", "runs"),
    Section("Drills", "drills"),
    Section("Studies", "studies"),
    Section("Changes", "changes"),
)

ACCOUNT = (
    Section("API tokens", "tokens"),
    Section("API reference", "api:docs"),
    Section("Password", "password"),
    Section("Users", "users", admins_only=True),
    Section("Audit log", "audit", admins_only=True),
)
