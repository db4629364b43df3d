from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import BaseViewSet, Input, VersionedInput, reference
from console.clusters.models import Snapshot
from console.scenarios import services
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario


class ScenarioText(serializers.CharField):
    """A stored scenario's text, redacted for a response."""

    def to_representation(self, value: str) -> str:
        return redacted_scenario(value)


class ScenarioSerializer(serializers.ModelSerializer[Scenario]):
    created_by = serializers.CharField()
    text = ScenarioText()

    class Meta:
        model = Scenario
        fields = [
            "id",
            "created",
            "updated",
            "created_by",
            "name",
            "description",
            "example",
            "snapshot",
            "text",
            "resource_version",
        ]


class NewScenario(Input):
    name = serializers.CharField()
    text = serializers.CharField(trim_whitespace=False, help_text="YAML, as `weighbridge simulate --scenario` takes.")
    description = serializers.CharField(required=False, allow_blank=True)
    snapshot = reference(Snapshot, required=False, allow_null=True, help_text="The snapshot that it is for.")


class ScenarioChange(NewScenario, VersionedInput):
    name = serializers.CharField(required=False)
    text = serializers.CharField(trim_whitespace=False, required=False)


class ScenarioViewSet(BaseViewSet[Scenario]):
    queryset = Scenario.objects.select_related("created_by")
    serializer_class = ScenarioSerializer

    @extend_schema(request=NewScenario, responses={201: ScenarioSerializer})
    def create(self, request: Request) -> Response:
        return self.respond(services.create_scenario(actor=self.actor, **self.body(NewScenario)), 201)

    @extend_schema(request=ScenarioChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        """Runs that have been made keep the text that they ran."""
        scenario = self.get_object()
        return self.respond(services.update_scenario(actor=self.actor, scenario=scenario, **self.body(ScenarioChange)))

    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete_scenario(actor=self.actor, scenario=self.get_object())
        return Response(status=204)
