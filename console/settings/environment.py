"""Reading environment variables. An error names the variable but never quotes it, since it may hold a password."""

import math
import os
from urllib.parse import urlsplit

from console.data_folder import data_folder
from scheduler.errors import InputError

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def text(name: str, default: str | None = "") -> str:
    """A default of None makes the variable required."""
    value = os.environ.get(name) or default
    if value is None:
        raise InputError("It must be set.", place=name)
    return value


def comma_list(name: str) -> list[str]:
    return [word.strip() for word in text(name).split(",") if word.strip()]


def boolean(name: str) -> bool:
    if (value := _BOOLEANS.get(text(name, "false").strip().lower())) is None:
        raise InputError("It must be true or false.", place=name)
    return value


def number(name: str, default: float) -> float:
    try:
        value = float(text(name, str(default)))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError("It must be a number, with no sign or unit.", place=name)
    return value


def url(name: str, *schemes: str) -> str:
    value = text(name).strip()
    if value and not value.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise InputError(f"It must start with {' or '.join(f'{scheme}://' for scheme in schemes)}", place=name)
    return value


DATA_FOLDER = data_folder()
PUBLIC_URL = url("WEIGHBRIDGE_URL", "https", "http").rstrip("/")
if PUBLIC_URL and (urlsplit(PUBLIC_URL).path or not urlsplit(PUBLIC_URL).hostname):
    raise InputError("It must be a host with no path: the console needs a name of its own.", place="WEIGHBRIDGE_URL")
OIDC_ISSUER = url("OIDC_ISSUER", "https", "http")
if OIDC_ISSUER.startswith("http://") and urlsplit(OIDC_ISSUER).hostname not in ("localhost", "127.0.0.1", "::1"):
    raise InputError(
        "It must start with https://, since only TLS shows that an answer is the provider's.", place="OIDC_ISSUER"
    )
