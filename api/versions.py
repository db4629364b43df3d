"""The version that an update began from."""

from rest_framework import serializers

from api.base import Input


class Update(Input):
    """The body of a PATCH."""

    resource_version = serializers.IntegerField(
        required=False,
        help_text="As you last read it. The answer is 409 if the object has changed since or, "
        "when this is left out, if someone else was the last to change it.",
    )
