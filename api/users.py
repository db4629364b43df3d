from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import BaseViewSet, Input, VersionedInput
from console.accounts import services
from console.accounts.models import Role, User
from console.accounts.roles import require_role


class UserSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = [
            "id",
            "created",
            "username",
            "email",
            "role",
            "is_active",
            "is_waiting",
            "last_login",
            "resource_version",
        ]


class NewUser(Input):
    username = serializers.CharField()
    password = serializers.CharField(trim_whitespace=False)
    role = serializers.ChoiceField(Role.choices, default=Role.VIEWER)
    email = serializers.CharField(required=False, allow_blank=True)


class UserChange(VersionedInput):
    role = serializers.ChoiceField(Role.choices, required=False)
    is_active = serializers.BooleanField(
        required=False, help_text="It also admits or declines a user who `is_waiting`. False revokes all tokens."
    )


class UserViewSet(BaseViewSet[User]):
    """For admins."""

    queryset = User.objects.all()
    serializer_class = UserSerializer

    def get_queryset(self) -> QuerySet[User]:
        require_role(self.actor, Role.ADMIN)
        return super().get_queryset()

    @extend_schema(request=NewUser, responses={201: UserSerializer})
    def create(self, request: Request) -> Response:
        return self.respond(services.create_user(actor=self.actor, **self.body(NewUser)), 201)

    @extend_schema(request=UserChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        return self.respond(services.update_user(actor=self.actor, user=self.get_object(), **self.body(UserChange)))

    @action(detail=False)
    def me(self, request: Request) -> Response:
        """Whoever is asking, of any role."""
        return self.respond(self.actor)
