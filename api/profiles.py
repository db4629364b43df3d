from uuid import UUID

from django.db.models import Prefetch
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import BaseViewSet, VersionedInput, reference
from api.parsers import JSONParser
from api.revisions import RevisionSerializer
from api.setups import SetupInput, take_setup
from console.profiles import services
from console.profiles.models import Profile, Revision


class ProfileSerializer(serializers.ModelSerializer[Profile]):
    created_by = serializers.CharField()
    latest = serializers.SerializerMethodField()

    class Meta:
        model = Profile
        fields = [
            *("id", "created", "created_by", "name", "description"),
            *("scheduler", "example", "latest", "resource_version"),
        ]

    @extend_schema_field(RevisionSerializer)
    def get_latest(self, profile: Profile) -> object:
        newest = getattr(profile, "newest", None) or [profile.latest]
        return RevisionSerializer(newest[0]).data


class NewProfile(SetupInput):
    name = serializers.CharField()
    description = serializers.CharField(required=False, allow_blank=True)


class ProfileChange(VersionedInput):
    name = serializers.CharField(required=False)
    description = serializers.CharField(required=False, allow_blank=True)


class NewRevision(SetupInput):
    message = serializers.CharField(required=False, allow_blank=True)
    base = reference(
        Revision,
        required=False,
        help_text="The revision that you began from. The answer is 409 if it is no longer the latest or, "
        "when this is left out, if the latest is someone else's change.",
    )


class ProfileViewSet(BaseViewSet[Profile]):
    queryset = Profile.objects.select_related("created_by").prefetch_related(
        Prefetch("revisions", Revision.objects.select_related("author")[:1], to_attr="newest")
    )
    serializer_class = ProfileSerializer
    parser_classes = [JSONParser, MultiPartParser]

    @extend_schema(request=NewProfile, responses={201: ProfileSerializer})
    def create(self, request: Request) -> Response:
        """Import a config, bare or in its wrapper, or start from a scheduler's stock config."""
        body = self.body(NewProfile)
        setup = take_setup(body)
        return self.respond(services.create_profile(actor=self.actor, setup=setup, **body), 201)

    @extend_schema(request=ProfileChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        profile, body = self.get_object(), self.body(ProfileChange)
        return self.respond(services.update_profile(actor=self.actor, profile=profile, **body))

    def destroy(self, request: Request, pk: UUID) -> Response:
        """Delete it, with its revisions and their runs."""
        services.delete_profile(actor=self.actor, profile=self.get_object())
        return Response(status=204)

    @extend_schema(responses=RevisionSerializer(many=True))
    @action(detail=True)
    def revisions(self, request: Request, pk: UUID) -> Response:
        """Its history, the newest first."""
        return self.page(self.get_object().revisions.select_related("author"), RevisionSerializer)

    @extend_schema(request=NewRevision, responses={201: RevisionSerializer})
    @revisions.mapping.post
    def save_revision(self, request: Request, pk: UUID) -> Response:
        """Save a revision. What is left out stays as in the latest."""
        body, profile = self.body(NewRevision), self.get_object()
        setup = take_setup(body, profile.latest.setup)
        revision = services.save_revision(actor=self.actor, profile=profile, setup=setup, **body)
        return Response(RevisionSerializer(revision).data, 201)
