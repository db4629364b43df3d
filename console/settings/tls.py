"""Certificate verification for a `rediss://` URL. By default kombu accepts any certificate."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode

from scheduler.errors import InputError

_VERIFYING = {"ssl_cert_reqs": ("required", "cert_required"), "ssl_check_hostname": ("true",)}


def verified_redis(url: str, ca_file: str) -> tuple[str, dict[str, Any] | None]:
    """The URL without its `ssl_` parameters, and the TLS options. Any one left in the URL would replace them all."""
    address, _, query = url.partition("?")
    parameters = dict(parse_qsl(query))
    options = {name: parameters.pop(name) for name in list(parameters) if name.startswith("ssl_")}
    if not url.startswith("rediss://") and not options:
        if ca_file:
            raise InputError("It needs a REDIS_URL that starts with rediss://", place="REDIS_CA_FILE")
        return url, None
    for name, allowed in _VERIFYING.items():
        if options.get(name, allowed[0]).lower() not in allowed:
            advice = "Remove it, and name the server's CA in REDIS_CA_FILE."
            raise InputError(f"Its {name} would accept a false certificate. {advice}", place="REDIS_URL")
    if ca_file:
        try:
            ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise InputError("It must name a readable file of PEM certificates.", place="REDIS_CA_FILE") from error
        options["ssl_ca_certs"] = ca_file
    verifying = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return f"{address}?{urlencode(parameters)}".removesuffix("?"), {**options, **verifying}
