"""Connections to stored clusters. Tokens are encrypted under the secret key, and bound to their cluster's row."""

from cryptography.exceptions import InvalidTag
from django.conf import settings

from console import request_slots
from console.clusters.models import Access, Cluster
from console.encryption import Cipher
from console.live.connection import Connection
from console.live.errors import ClusterError, OtherClusterError, UnauthorisedError
from console.live.prometheus import Prometheus

FORMAT = b"\1"


def connection_to(cluster: Cluster, *, retry: bool = True) -> Connection:
    """Nothing is sent yet. Use it in a `with` block, and call `check_identity` before trusting its responses."""
    connection = _connection_to(cluster)
    connection.while_waiting = request_slots.released
    connection.pauses = connection.pauses if retry else ()
    return connection


def _connection_to(cluster: Cluster) -> Connection:
    if cluster.access == Access.TOKEN:
        return Connection.from_token(cluster.address, cluster.ca, unseal(cluster, cluster.sealed_token))
    if cluster.access == Access.SERVICE_ACCOUNT:
        if not settings.IN_CLUSTER:
            raise ClusterError("The server's operator has not offered its service account (WEIGHBRIDGE_IN_CLUSTER).")
        return Connection.in_cluster()
    if cluster.context not in settings.KUBE_CONTEXTS:
        raise ClusterError(f"The server's operator has not offered {cluster.context!r} (WEIGHBRIDGE_KUBE_CONTEXTS).")
    return Connection.from_context(cluster.context, settings.KUBECONFIG)


def prometheus_of(cluster: Cluster) -> Prometheus | None:
    url = cluster.prometheus_url
    return Prometheus(url, unseal(cluster, cluster.sealed_prometheus_token)) if url else None


def check_identity(cluster: Cluster, connection: Connection) -> None:
    if (found := connection.identity()) != cluster.identity:
        raise OtherClusterError(
            f"{connection.address} is not the cluster that was added as {cluster}: "
            f"its kube-system namespace has the UID {found}, not {cluster.identity}. Add it as a new cluster."
        )


def seal(cluster: Cluster, secret: str) -> bytes:
    return FORMAT + _cipher(cluster).encrypt(secret.encode()) if secret else b""


def unseal(cluster: Cluster, sealed: bytes | memoryview) -> str:
    data = bytes(sealed).removeprefix(FORMAT)
    try:
        return _cipher(cluster).decrypt(data).decode() if data else ""
    except InvalidTag:
        raise UnauthorisedError(
            f"The token of {cluster} was stored under another secret key. An admin must enter it again."
        ) from None


def _cipher(cluster: Cluster) -> Cipher:
    return Cipher("cluster", str(cluster.pk))
