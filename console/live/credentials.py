"""The three ways to sign in to a cluster, each as the kubernetes client's configuration. None falls back on another."""

import os
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

import yaml

from console.live.errors import ClusterError
from scheduler.errors import InputError


def of_service_account() -> Any:
    from kubernetes import client, config

    configuration = client.Configuration()
    try:
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    except config.ConfigException as error:
        raise ClusterError(f"Weighbridge does not run in a pod with a service account. {error}") from None
    return configuration


def of_context(context: str | None, kubeconfig: str | None) -> Any:
    """With no `kubeconfig`, it is the one that kubectl would use. With no `context`, it is the current one."""
    from kubernetes import client, config

    files = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    configuration = client.Configuration()
    # The client's own default is localhost, which a context without a server would keep.
    configuration.host = ""
    try:
        merged = config.kube_config.KubeConfigMerger(files).config  # type: ignore[no-untyped-call]
        names = [each["name"] for each in merged["contexts"]]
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


def of_token(address: str, ca: str, token: str) -> Any:
    from kubernetes import client

    address = checked_address(address, "address", "https")
    if ca:
        try:
            ssl.create_default_context(cadata=ca)
        except (ssl.SSLError, TypeError, ValueError):
            raise InputError("The CA is not a certificate in PEM form.", place="ca") from None
    configuration = client.Configuration(host=address)
    configuration.ca_cert_data = ca or None
    configuration.api_key["BearerToken"] = f"Bearer {checked_token(token, 'token')}"
    return configuration


def authorization(configuration: Any) -> str:
    """The header's value, refreshed if the token rotates. Empty with a client certificate."""
    value = configuration.auth_settings().get("BearerToken", {}).get("value")
    return str(value or "").strip()


def checked_token(token: str, place: str) -> str:
    # This also keeps it out of the HTTP library's complaints about a header.
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError("A token is one word of ASCII characters.", place=place)
    return token


def checked_address(address: str, place: str, *schemes: str) -> str:
    address = address.strip().rstrip("/")
    try:
        parts = urlsplit(address)
        sound = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"[^!-~]|[@?#\\]", address):
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"An address starts with {starts} and a host, and has no password or query.", place=place)
    return address
