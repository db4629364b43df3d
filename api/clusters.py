from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import BaseViewSet, Input, PageQuery, VersionedInput, WaitQuery, reference
from api.runs import RunSerializer
from api.snapshots import SnapshotBriefSerializer, SnapshotSerializer
from console.accounts.models import Role
from console.accounts.roles import require_role
from console.clusters import registration, services
from console.clusters.models import Access, Cluster, Snapshot
from console.profiles.models import Revision
from console.runs.live import start_live_run
from console.scenarios.models import Scenario


def _text(help_text: str | None = None) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text)


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    created_by = serializers.CharField()

    class Meta:
        model = Cluster
        fields = [
            *("id", "created", "created_by", "name", "identity", "version"),
            *("access", "context", "address", "ca", "prometheus_url", "resource_version"),
        ]


class ClusterFields(Input):
    name = serializers.CharField(required=False)
    address = _text()
    ca = _text("PEM text. If it is empty, the system's authorities are trusted.")
    token = _text("It is never shown again.")
    prometheus_url = _text()
    prometheus_token = _text()


class ClusterChange(ClusterFields, VersionedInput):
    pass


class NewCluster(ClusterFields):
    name = serializers.CharField()
    access = serializers.ChoiceField(Access.values, default=Access.TOKEN.value)
    context = _text("One that the operator offers, or one in `kubeconfig`.")  # type: ignore[assignment]
    kubeconfig = _text("Text that fills in whichever of `address`, `ca` and `token` is not given.")


class NewLiveRun(Input):
    revision = reference(Revision)
    scenario = reference(Scenario, required=False, allow_null=True)
    seed = serializers.IntegerField(default=0)


class Offer(Input):
    access = serializers.CharField()
    context = serializers.CharField()  # type: ignore[assignment]


class ClusterViewSet(BaseViewSet[Cluster]):
    queryset = Cluster.objects.select_related("created_by")
    serializer_class = ClusterSerializer

    @extend_schema(request=NewCluster, responses={201: ClusterSerializer})
    def create(self, request: Request) -> Response:
        """For admins. The cluster must answer."""
        return self.respond(registration.add_cluster(actor=self.actor, **self.body(NewCluster)), 201)

    @extend_schema(request=ClusterChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        """For admins. A new address or CA needs the token again, and must lead to the same cluster."""
        cluster = self.get_object()
        return self.respond(registration.update_cluster(actor=self.actor, cluster=cluster, **self.body(ClusterChange)))

    def destroy(self, request: Request, pk: UUID) -> Response:
        """For admins. Remove the cluster and its tokens."""
        registration.remove_cluster(actor=self.actor, cluster=self.get_object())
        return Response(status=204)

    @extend_schema(responses=Offer(many=True))
    @action(detail=False, pagination_class=None)
    def offered(self, request: Request) -> Response:
        """For admins: the server's own credentials, with which a cluster may be added."""
        require_role(self.actor, Role.ADMIN)
        return Response(
            [{"access": access, "context": context} for access, context in registration.offered_credentials()]
        )

    @extend_schema(request=None, parameters=[WaitQuery], responses={201: SnapshotSerializer})
    @action(detail=True, methods=["post"])
    def capture(self, request: Request, pk: UUID) -> Response:
        """A worker makes a snapshot, whose `installed` and `live_setups` show the schedulers."""
        snapshot = services.capture_snapshot(actor=self.actor, cluster=self.get_object())
        return Response(SnapshotSerializer(self.wait_for(snapshot)).data, 201)

    @extend_schema(request=NewLiveRun, parameters=[WaitQuery], responses={201: RunSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, pk: UUID) -> Response:
        """Take a new capture of the cluster, and start a run on it."""
        run = start_live_run(actor=self.actor, cluster=self.get_object(), **self.body(NewLiveRun))
        return Response(RunSerializer(self.wait_for(run)).data, 201)

    @extend_schema(parameters=[PageQuery], responses=SnapshotBriefSerializer(many=True))
    @action(detail=True)
    def captures(self, request: Request, pk: UUID) -> Response:
        """The newest first."""
        rows = self.get_object().snapshots.select_related("created_by").defer(*Snapshot.LARGE_FIELDS)
        return self.page(rows, SnapshotBriefSerializer)
