from django import template
from django.db.models import QuerySet
from django.utils.safestring import SafeString

from console.clusters.models import Cluster
from console.live.targets.load_status import LoadStatus
from console.pages.templatetags.figures import status
from console.rollouts.confirmation import Confirmation
from console.rollouts.models import ChangeRequest

register = template.Library()

TONES: dict[str, str] = {
    **dict.fromkeys(("gathering evidence", "awaits approval", "rolling out", "rolling back"), "busy"),
    LoadStatus.WRITTEN: "busy",
    **dict.fromkeys(("approved", LoadStatus.LOADED), "good"),
    **dict.fromkeys(("void", LoadStatus.NEEDS_RESTART, LoadStatus.RELOADED), "warn"),
    **dict.fromkeys(("cannot be approved", "rejected", "rollout failed", "rollback failed"), "bad"),
    **dict.fromkeys((LoadStatus.REFUSED, LoadStatus.CRASHING, LoadStatus.OVERWRITTEN), "bad"),
}


@register.simple_tag
def change_status(word: str) -> SafeString:
    return status(word, TONES.get(word, ""))


@register.simple_tag
def changes_to(cluster: Cluster) -> QuerySet[ChangeRequest]:
    return ChangeRequest.objects.listed().filter(identity=cluster.identity)[:10]


@register.simple_tag
def confirmation(change: ChangeRequest, *, back: bool) -> Confirmation:
    return Confirmation.of(change, back=back)
