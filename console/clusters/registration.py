"""Adding, changing and removing live clusters, which only admins do. An InputError's place names the field at fault."""

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import ProtectedError
from django.views.decorators.debug import sensitive_variables

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import clean_name
from console.clusters.connections import check_identity, connection_to, prometheus_of, seal
from console.clusters.models import Access, Cluster
from console.errors import ConflictError
from console.live.kubeconfig import Credentials, read_kubeconfig
from scheduler.errors import InputError

_ENTER_TOKEN_AGAIN = "A stored token is never sent anywhere new, so enter it again."


def offered_credentials() -> list[tuple[Access, str]]:
    """The server's own credentials that its operator lets admins use, as (access, context) pairs."""
    own = [(Access.SERVICE_ACCOUNT, "")] if settings.IN_CLUSTER else []
    return [*own, *((Access.CONTEXT, name) for name in settings.KUBE_CONTEXTS)]


@sensitive_variables()
def add_cluster(
    *,
    actor: User,
    name: str,
    access: str = Access.TOKEN,
    context: str = "",
    address: str = "",
    ca: str = "",
    token: str = "",
    kubeconfig: str = "",
    prometheus_url: str = "",
    prometheus_token: str = "",
) -> Cluster:
    """The cluster must answer, since its identity is stored. An uploaded `kubeconfig` fills in what is not given."""
    require_role(actor, Role.ADMIN)
    cluster = Cluster(name=clean_name(name), access=Access(access), created_by=actor)
    given = Credentials(address.strip(), ca.strip(), token.strip())
    if access == Access.TOKEN:
        _set_credentials(cluster, read_kubeconfig(kubeconfig, context, given) if kubeconfig else given)
    elif any(given) or kubeconfig:
        raise InputError("The server's own credentials take no address, CA, token or kubeconfig.", place="access")
    elif access == Access.CONTEXT:
        cluster.context = context
    _set_prometheus(cluster, prometheus_url, prometheus_token)
    with connection_to(cluster, retry=False) as connection:
        cluster.address, cluster.identity = connection.address, connection.identity()
        cluster.version = connection.version()
    _save(actor, "cluster.added", cluster, None)
    return cluster


@sensitive_variables()
def update_cluster(
    *,
    actor: User,
    cluster: Cluster,
    name: str | None = None,
    address: str | None = None,
    ca: str | None = None,
    token: str = "",
    prometheus_url: str | None = None,
    prometheus_token: str = "",
    resource_version: int | None = None,
) -> Cluster:
    """None, or an empty token, leaves a value as it is. New credentials must lead to the same cluster."""
    require_role(actor, Role.ADMIN)
    cluster, changed = Cluster.objects.get(pk=cluster.pk), []
    # Checked now, or a stale address would ask for the token. It is checked again on saving, after the slow requests.
    cluster.check_version(actor, resource_version)
    if name is not None and clean_name(name) != cluster.name:
        cluster.name = clean_name(name)
        changed += ["name"]
    given = Credentials(
        cluster.address if address is None else address.strip().rstrip("/"),
        cluster.ca if ca is None else ca.strip(),
        token.strip(),
    )
    if (given.address, given.ca.split(), given.token) != (cluster.address, cluster.ca.split(), ""):
        if cluster.access != Access.TOKEN:
            raise InputError("This cluster uses the server's own credentials, which its operator changes.")
        if not given.token:
            raise InputError(_ENTER_TOKEN_AGAIN, place="token")
        _set_credentials(cluster, given)
        with connection_to(cluster, retry=False) as connection:
            check_identity(cluster, connection)
        changed += ["address", "ca", "sealed_token"]
    url = cluster.prometheus_url if prometheus_url is None else prometheus_url.strip().rstrip("/")
    if url != cluster.prometheus_url or prometheus_token:
        if url and cluster.sealed_prometheus_token and not prometheus_token:
            raise InputError(
                f"{_ENTER_TOKEN_AGAIN} To do without one, clear the address first.", place="prometheus_token"
            )
        _set_prometheus(cluster, url, prometheus_token)
        changed += ["prometheus_url", "sealed_prometheus_token"]
    if changed:
        _save(actor, "cluster.changed", cluster, changed)
        cluster.refresh_from_db()
    return cluster


@transaction.atomic
def remove_cluster(*, actor: User, cluster: Cluster) -> None:
    """Delete the row and its tokens. Its captures stay until they expire, and the cluster itself is not touched."""
    require_role(actor, Role.ADMIN)
    audit.record(actor, "cluster.removed", cluster, identity=cluster.identity)
    try:
        cluster.delete()
    except ProtectedError as error:
        raise ConflictError("Other records rest on this cluster, so it is kept.") from error


def _set_credentials(cluster: Cluster, given: Credentials) -> None:
    cluster.address, cluster.ca, cluster.sealed_token = given.address, given.ca, seal(cluster, given.token)


def _set_prometheus(cluster: Cluster, url: str, token: str) -> None:
    cluster.prometheus_url = url.strip().rstrip("/")
    cluster.sealed_prometheus_token = seal(cluster, token.strip() if cluster.prometheus_url else "")
    prometheus_of(cluster)


def _save(actor: User, action: str, cluster: Cluster, changed: list[str] | None) -> None:
    detail = {field: getattr(cluster, field) for field in ("access", "address", "identity", "prometheus_url")}
    if changed:
        detail["changed"] = [field.removeprefix("sealed_") for field in changed]
    try:
        with transaction.atomic():
            if changed:
                Cluster(pk=cluster.pk).begin_edit(actor, cluster.resource_version)
            cluster.save(update_fields=changed)
            audit.record(actor, action, cluster, **detail)
    except IntegrityError:
        same = Cluster.objects.exclude(pk=cluster.pk).filter(identity=cluster.identity).first()
        if same:
            raise ConflictError(f"This cluster is here already, as {same}.") from None
        raise InputError("Another cluster has this name.", place="name") from None
