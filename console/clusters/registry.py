"""Adding, changing and removing live clusters, which only admins do."""

from django.db import IntegrityError, transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.connections import connection_to, seal
from console.clusters.models import Access, Cluster
from console.errors import ConflictError
from console.records import checked_name


def add_cluster(
    *,
    actor: User,
    name: str,
    access: str = Access.TOKEN,
    address: str = "",
    ca: str = "",
    token: str = "",
    context: str = "",
) -> Cluster:
    """The cluster must answer, since its identity is stored."""
    require_role(actor, Role.ADMIN)
    cluster = Cluster(name=checked_name(name), access=access, address=address, ca=ca, context=context, created_by=actor)
    cluster.sealed_token = seal(cluster, token.strip())
    with connection_to(cluster) as connection:
        cluster.address, cluster.identity = connection.address, connection.identity()
        cluster.version = connection.version()
    try:
        with transaction.atomic():
            cluster.save()
            audit.record(actor, "cluster.added", cluster, address=cluster.address, identity=cluster.identity)
    except IntegrityError:
        raise ConflictError("That cluster, or another of that name, is here already.") from None
    return cluster
