from rest_framework import serializers

from api.base import Noun
from console.audit.models import Entry


class EntrySerializer(serializers.ModelSerializer[Entry]):
    actor = serializers.CharField(allow_null=True)

    class Meta:
        model = Entry
        fields = ["id", "created", "actor", "action", "subject_kind", "subject_id", "subject_name", "detail"]


class Audit(Noun[Entry]):
    """Who did what, the newest first."""

    queryset = Entry.objects.select_related("actor")
    serializer_class = EntrySerializer
