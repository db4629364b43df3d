from uuid import UUID

from django import template

from console.accounts.models import User
from console.drafts.models import Draft

register = template.Library()


@register.simple_tag
def drafted_profiles(user: User) -> set[UUID]:
    """The ids of the profiles of which this user has an unsaved draft."""
    return set(Draft.objects.unsaved_by(user).values_list("profile", flat=True))
