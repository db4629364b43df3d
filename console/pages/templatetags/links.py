"""Links to the pods and nodes of a run. Their names hold slashes, so they go in the query."""

from uuid import UUID

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()


@register.simple_tag
def pod_url(run: UUID, pod: str, at: float | None = None) -> str:
    return reverse("run-pod", args=[run], query={"name": pod} | ({} if at is None else {"at": str(at)}))


@register.simple_tag
def pod_link(run: UUID, pod: str) -> SafeString:
    return format_html('<a href="{}">{}</a>', pod_url(run, pod), pod)


@register.simple_tag
def node_link(run: UUID, node: str) -> SafeString:
    return format_html('<a href="{}">{}</a>', reverse("run-node", args=[run], query={"name": node}), node)
