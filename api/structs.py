"""The engine's structs in responses and in the OpenAPI schema, which is generated from their declarations."""

from typing import Any

import msgspec
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

PREFIX = "Result"
_components: dict[str, Any] = {}


def schema_of(kind: Any) -> dict[str, Any]:
    (schema,), parts = msgspec.json.schema_components([kind], ref_template=f"#/components/schemas/{PREFIX}{{name}}")
    _components.update({PREFIX + name: part for name, part in parts.items()})
    return schema


def page_of(kind: Any) -> dict[str, Any]:
    link = {"type": ["string", "null"]}
    results = {"type": "array", "items": schema_of(kind)}
    return {
        "type": "object",
        "properties": {"count": {"type": "integer"}, "next": link, "previous": link, "results": results},
    }


def struct_field(kind: Any) -> serializers.ReadOnlyField:
    @extend_schema_field(schema_of(kind))
    class StructField(serializers.ReadOnlyField):
        def to_representation(self, value: Any) -> Any:
            return msgspec.to_builtins(value)

    return StructField()


def add_components(result: dict[str, Any], **context: Any) -> dict[str, Any]:
    """A post-processing hook for drf-spectacular, which adds the structs' schemas."""
    result["components"]["schemas"].update(_components)
    return result
