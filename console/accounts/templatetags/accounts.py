from base64 import b64encode

from django import template
from django.utils.crypto import salted_hmac

from console.accounts.models import User

register = template.Library()


@register.filter
def storage_key(user: User) -> str:
    """The key under which storage.js encrypts this user's drafts. It is the same at each sign-in."""
    return b64encode(salted_hmac("browser-storage", str(user.pk), algorithm="sha256").digest()).decode()
