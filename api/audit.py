from django.db.models import QuerySet
from rest_framework import serializers

from api.base import BaseViewSet
from console.accounts.models import Role
from console.accounts.roles import require_role
from console.audit.models import Entry


class EntrySerializer(serializers.ModelSerializer[Entry]):
    actor = serializers.CharField(allow_null=True)

    class Meta:
        model = Entry
        fields = ["id", "created", "actor", "action", "subject_kind", "subject_id", "subject_name", "detail"]


class AuditViewSet(BaseViewSet[Entry]):
    """Who did what, the newest first. For admins."""

    queryset = Entry.objects.select_related("actor")
    serializer_class = EntrySerializer

    def get_queryset(self) -> QuerySet[Entry]:
        require_role(self.actor, Role.ADMIN)
        return super().get_queryset()
