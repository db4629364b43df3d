from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

import scheduler
from api.base import WORK_FIELDS, DestroyMixin, Input, VersionedInput, WaitQuery, WorkSerializer
from api.parsers import JSONParser
from api.profiles import ProfileSerializer
from api.structs import schema_of, struct_field
from console.clusters import services
from console.clusters.models import Snapshot
from scheduler.config.setup import Setup


class SnapshotBriefSerializer(WorkSerializer[Snapshot]):
    created_by = serializers.CharField()

    class Meta:
        model = Snapshot
        fields = [
            *WORK_FIELDS,
            *("name", "created_by", "example", "files", "size_bytes", "digest", "captured", "node_count", "pod_count"),
            *("cluster", "expires", "notes", "resource_version"),
        ]


class SnapshotSerializer(SnapshotBriefSerializer):
    installed = struct_field(list[scheduler.Installed])
    live_setups = struct_field(list[Setup])

    class Meta(SnapshotBriefSerializer.Meta):
        fields = [*SnapshotBriefSerializer.Meta.fields, "summary", "reality", "installed", "live_setups", "live_error"]


class Upload(Input):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True))
    name = serializers.CharField(required=False, allow_blank=True)


class Rename(VersionedInput):
    name = serializers.CharField()


class Import(Input):
    index = serializers.IntegerField(help_text="Its place in `live_setups`, from 0.")
    name = serializers.CharField(required=False)


@extend_schema_view(destroy=extend_schema(description="Delete it, and its runs."))
class SnapshotViewSet(DestroyMixin[Snapshot]):
    queryset = Snapshot.objects.select_related("created_by").defer(*Snapshot.LARGE_FIELDS)
    parser_classes = [MultiPartParser, JSONParser]

    def get_serializer_class(self) -> type[SnapshotBriefSerializer]:
        return SnapshotBriefSerializer if self.action == "list" else SnapshotSerializer

    @extend_schema(request={"multipart/form-data": Upload}, parameters=[WaitQuery], responses={201: SnapshotSerializer})
    def create(self, request: Request) -> Response:
        """Upload files. A worker reads them; if one is malformed, the state becomes `failed`, with an `error`."""
        return self.started(services.upload_snapshot(actor=self.actor, **self.body(Upload)))

    @extend_schema(request=Rename)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        return self.respond(services.rename_snapshot(actor=self.actor, snapshot=self.get_object(), **self.body(Rename)))

    @extend_schema(request=Import, responses={201: ProfileSerializer})
    @action(detail=True, methods=["post"], url_path="import")
    def import_setup(self, request: Request, pk: UUID) -> Response:
        """Make a profile of the config that one of its schedulers runs."""
        profile = services.import_setup(actor=self.actor, snapshot=self.get_object(), **self.body(Import))
        return Response(ProfileSerializer(profile, context=self.get_serializer_context()).data, 201)

    @extend_schema(responses={200: schema_of(dict[str, str])})
    @action(detail=False)
    def commands(self, request: Request) -> Response:
        """The kubectl command that makes a snapshot, for each scheduler."""
        return Response(dict(scheduler.KUBECTL_COMMANDS))
