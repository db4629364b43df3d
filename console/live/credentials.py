"""The three ways to authenticate to a cluster, each as a kubernetes client configuration. There is no fallback."""

import os
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

import yaml

from console.live.errors import ClusterError
from scheduler.errors import InputError


def from_service_account() -> Any:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    except config.ConfigException as error:
        raise ClusterError(f"Weighbridge does not run in a pod with a service account. {error}") from None
    return configuration


def from_context(context: str | None, kubeconfig: str | None) -> Any:
    """`kubeconfig` defaults to the one that kubectl would use, and `context` to its current context."""
    from kubernetes import client, config

    files = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    configuration = client.Configuration()
    # The client's own default is localhost, which a context without a server would keep.
    configuration.host = ""
    try:
        merged = config.kube_config.KubeConfigMerger(files).config  # type: ignore[no-untyped-call]
        names = [entry["name"] for entry in merged["contexts"]]
        if context is not None and context not in names:
            raise ClusterError(f"There is no context {context!r}. It has: {', '.join(map(str, names))}.", files)
        config.load_kube_config(files, context, configuration, persist_config=False)  # type: ignore[no-untyped-call]
    except ClusterError:
        raise
    except config.ConfigException as error:
        raise ClusterError(str(error), files) from None
    except (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError):
        # A parser's message quotes the line, which may hold a token.
        raise ClusterError("It is missing, or is not a kubeconfig.", files) from None
    if not configuration.host:
        raise ClusterError("The context's cluster names no server.", files)
    return configuration


def from_token(address: str, ca: str, token: str) -> Any:
    from kubernetes import client

    address = clean_address(address, "address", "https")
    if ca:
        try:
            ssl.create_default_context(cadata=ca)
        except (ssl.SSLError, TypeError, ValueError):
            raise InputError("The CA is not a certificate in PEM form.", place="ca") from None
    configuration = client.Configuration(host=address)
    configuration.ca_cert_data = ca or None
    configuration.api_key["BearerToken"] = f"Bearer {clean_token(token, 'token')}"
    return configuration


def authorization(configuration: Any) -> str:
    """The `Authorization` header, refreshed if the token rotates. Empty with a client certificate."""
    value = configuration.auth_settings().get("BearerToken", {}).get("value")
    return str(value or "").strip()


def clean_token(token: str, place: str) -> str:
    # The check also keeps the token out of the HTTP library's errors about invalid headers.
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("A token is one word of ASCII characters.", place=place)
    return token


def clean_address(address: str, place: str, *schemes: str) -> str:
    address = address.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[^!-~]|[@?#\\]", address):
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"An address starts with {starts} and a host, and has no password or query.", place=place)
    return address
