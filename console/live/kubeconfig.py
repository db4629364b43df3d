"""Reads an uploaded kubeconfig. The kubernetes client never gets it, since it could run commands and read files."""

import base64
from typing import Any, NamedTuple

import msgspec

from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents

_NOT_TOKENS = {
    "exec": "runs a command, which an uploaded kubeconfig may not",
    "auth-provider": "uses a plugin, which an uploaded kubeconfig may not",
    "tokenFile": "reads a file, which an uploaded kubeconfig may not",
    "client-key": "reads a file, which an uploaded kubeconfig may not",
    "client-key-data": "has a client certificate, which cannot be revoked",
}


class Credentials(NamedTuple):
    address: str
    ca: str
    token: str


class _Entry(msgspec.Struct):
    name: str | int = ""
    context: dict[str, Any] | None = None
    cluster: dict[str, Any] | None = None
    user: dict[str, Any] | None = None


class _Config(msgspec.Struct, rename="kebab"):
    current_context: str | int | None = None
    contexts: list[_Entry] | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None


def read_kubeconfig(text: str, context: str, given: Credentials) -> Credentials:
    """Fills in what `given` lacks from the context, which defaults to the current or only one."""
    config = _parse(text)
    names = [str(entry.name) for entry in config.contexts or ()]
    chosen = context or str(config.current_context or "") or (names[0] if len(names) == 1 else "")
    if chosen not in names:
        raise _input_error(f"Name one of its contexts: {', '.join(names)[:500]}." if names else "It has no context.")
    pair = _named(config.contexts, chosen).context or {}
    cluster = _named(config.clusters, pair.get("cluster")).cluster or {}
    user = _named(config.users, pair.get("user")).user or {}
    if not (address := given.address or cluster.get("server")):
        raise _input_error(f"The context {chosen} names no server.")
    for key in ("proxy-url", "tls-server-name"):
        if cluster.get(key) and not given.address:
            raise _input_error(f"Its {key} is not supported. Give an address that this server reaches directly.")
    return Credentials(str(address), given.ca or _ca(cluster), given.token or _token(user))


def _parse(text: str) -> _Config:
    # The parser's message may quote a token, so it is not passed on.
    try:
        (document,) = parse_documents(text, "")
        return msgspec.convert(document, _Config)
    except InputError as error:
        raise _input_error(f"It is not valid YAML or JSON{f' ({error.place})' if error.place else ''}.") from None
    except ValueError:
        raise _input_error("It is not one kubeconfig, with lists of contexts, clusters and users.") from None


def _named(entries: list[_Entry] | None, name: object) -> _Entry:
    return next((entry for entry in entries or () if str(entry.name) == str(name)), _Entry())


def _ca(cluster: dict[str, Any]) -> str:
    if data := cluster.get("certificate-authority-data"):
        try:
            return base64.b64decode("".join(str(data).split()), validate=True).decode()
        except ValueError:
            raise _input_error("Its certificate-authority-data is not base64. Use kubectl config view --raw.") from None
    if cluster.get("certificate-authority"):
        raise _input_error("Its CA is in a file, which is not read. Use kubectl config view --flatten, or give the CA.")
    if cluster.get("insecure-skip-tls-verify"):
        raise _input_error("It turns off TLS verification, which would expose the token. Give the CA.")
    return ""


def _token(user: dict[str, Any]) -> str:
    if user.get("token") == "REDACTED":
        raise _input_error("Its token is redacted. Use kubectl config view --raw.")
    if user.get("token"):
        return str(user["token"])
    why = next((why for key, why in _NOT_TOKENS.items() if user.get(key)), "has no token")
    raise _input_error(f"Its user {why}. Give a service account's token with it.")


def _input_error(cause: str) -> InputError:
    return InputError(cause, place="kubeconfig")
