"""Errors in reaching a cluster. Each message is a sentence for a user, and none holds a credential."""

import json
from typing import NamedTuple

from scheduler.errors import InputError


class PolicyRule(NamedTuple):
    """The RBAC rule that a request needs."""

    verb: str
    group: str
    resource: str
    namespace: str = ""
    name: str = ""

    @classmethod
    def of(cls, method: str, path: str) -> "PolicyRule":
        root, *parts = path.strip("/").split("/")
        group = parts.pop(0) if root == "apis" and parts else ""
        parts, namespace = parts[1:], ""
        if len(parts) > 2 and parts[0] == "namespaces":
            namespace, parts = parts[1], parts[2:]
        resource, name, subresource = [*parts, "", "", ""][:3]
        verb = {"GET": "get" if name else "list", "POST": "create"}.get(method, method.lower())
        return cls(verb, group, f"{resource}/{subresource}".rstrip("/"), namespace, name)

    @property
    def subject(self) -> str:
        """Such as `configmaps volcano-system/volcano-scheduler-configmap`."""
        kind = f"{self.resource}.{self.group}".rstrip(".")
        if self.name:
            return f"{kind} {f'{self.namespace}/{self.name}'.lstrip('/')}"
        return f"{kind} in {self.namespace}" if self.namespace else kind

    def __str__(self) -> str:
        """The rule as an item of a role's `rules`."""
        fields = {"apiGroups": self.group, "resources": self.resource, "verbs": self.verb}
        return "{" + ", ".join(f"{key}: {json.dumps([value])}" for key, value in fields.items()) + "}"


class ClusterError(InputError):
    """Pages, the API, the command line and background jobs show it like any other error that a user can fix."""

    status: int | None = None
    """The HTTP status, if the server answered."""


class UnreachableError(ClusterError):
    """No response, or a server error. A write that fails with this may or may not have happened."""

    retry_after: float | None = None
    """The seconds that the server asked to wait."""
    is_permanent = False


class UntrustedError(UnreachableError):
    """The CA did not sign the server's certificate."""

    is_permanent = True


class UnauthorisedError(ClusterError):
    """The credentials are wrong, expired or revoked."""


class ForbiddenError(ClusterError):
    def __init__(self, rule: PolicyRule) -> None:
        role = f"a Role in {rule.namespace}" if rule.namespace else "a ClusterRole"
        super().__init__(f"Weighbridge may not {rule.verb} {rule.subject}. It needs {role} with the rule {rule}.")
        self.rule = rule


class NotFoundError(ClusterError):
    """No such object, or the cluster does not serve that resource."""


class WriteConflictError(ClusterError):
    """The object has changed since the resource version that was sent. Nothing was written."""


class ExpiredError(ClusterError):
    """A list's continue token has expired."""


class RefusedError(ClusterError):
    """Validation or admission refused the request. Nothing was written."""


class OtherClusterError(ClusterError):
    """The address now leads to a cluster other than the one that was added."""
