"""The links of the top bar and of the account menu: labels by URL name."""

_SECTIONS = ("clusters", "snapshots", "profiles", "scenarios", "runs", "drills", "studies", "changes")
MAIN = {name: name.capitalize() for name in _SECTIONS}
ACCOUNT = {"tokens": "API tokens", "api:docs": "API reference", "password": "Password"}
ADMIN = {"users": "Users", "audit": "Audit log"}
