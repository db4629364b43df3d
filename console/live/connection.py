"""Requests to one API server, on raw JSON: the kubernetes client's model classes are slow, and drop unknown fields."""

import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from console.live import credentials, errors
from console.live.retrying import Retries, retry_after
from scheduler.model.cluster import Manifest

T = TypeVar("T")

MERGE_PATCH, JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
FIELD_MANAGER = "weighbridge"
ANSWER_BYTES = 2**28
LIST_STARTS = 3
METRICS = "metrics.k8s.io"


class Connection:
    """A read is tried again when the server says to, or else after each of `pauses`. With none, all is sent once.

    A write that may have been made is never sent again.
    """

    def __init__(self, configuration: Any) -> None:
        # Importing the client takes a second, which most processes need not spend.
        from kubernetes.client.rest import RESTClientObject

        self.address: str = configuration.host
        self.connect_seconds, self.read_seconds = 5.0, 70.0
        self.pauses: tuple[float, ...] = (0.5, 1, 2, 4, 8)
        self.retries = Retries()
        self.while_waiting: Callable[[], AbstractContextManager[object]] = nullcontext
        """Each request is made inside this."""
        self.page_size = 500
        self._configuration = configuration
        self._pool = RESTClientObject(configuration).pool_manager

    @classmethod
    def in_cluster(cls) -> Self:
        return cls(credentials.of_service_account())

    @classmethod
    def from_context(cls, context: str | None, kubeconfig: str | None = None) -> Self:
        """Only for a kubeconfig that this machine's operator wrote: it may run commands and read files."""
        return cls(credentials.of_context(context, kubeconfig))

    @classmethod
    def from_token(cls, address: str, ca: str, token: str) -> Self:
        """`ca` is PEM text. If it is empty, the system's authorities are trusted."""
        return cls(credentials.of_token(address, ca, token))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.clear()

    def identity(self) -> str:
        """The UID of the kube-system namespace, which lasts as long as the cluster does."""
        uid = self.get("/api/v1/namespaces/kube-system").get("metadata", {}).get("uid")
        if not uid:
            raise self._not_kubernetes()
        return str(uid)

    def version(self) -> str:
        return str(self.get("/version").get("gitVersion", ""))

    def get(self, path: str, **query: object) -> Manifest:
        return self._object(self._read(path, query))

    def gather(self, path: str, keep: Callable[[Manifest], Iterable[T]], **query: object) -> list[T]:
        """What `keep` makes of each page of a list. All pages are of one moment: if that expires, it starts afresh."""
        for _ in range(LIST_STARTS):
            kept: list[T] = []
            following = None
            try:
                while True:
                    page = self.get(path, **query, **{"limit": self.page_size, "continue": following})
                    following = page.get("metadata", {}).get("continue")
                    kept += keep(page)
                    if not following:
                        return kept
            except errors.ExpiredError:
                continue
        subject = errors.Rule.of("GET", path).subject
        raise errors.ExpiredError(f"The list of {subject} expired {LIST_STARTS} times before its end was read.")

    def items(self, path: str, **query: object) -> list[Manifest]:
        """A whole list, as in `items("/api/v1/pods", fieldSelector="status.phase=Pending")`."""
        return self.gather(path, lambda page: page.get("items") or (), **query)

    def create(self, path: str, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """The path is that of the list."""
        return self._write("POST", path, manifest, "application/json", dry_run)

    def delete(self, path: str, *, preconditions: Mapping[str, str], dry_run: bool = False) -> Manifest:
        """The preconditions are a `uid`, a `resourceVersion` or both."""
        # With a body, the server takes a deletion's options from it alone, and would ignore a dry run in the query.
        options = {"preconditions": preconditions, "dryRun": ["All"] if dry_run else []}
        return self._change("DELETE", path, {}, options, "application/json")

    def replace(self, path: str, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """A `metadata.resourceVersion` in the manifest makes the write conditional."""
        return self._write("PUT", path, manifest, "application/json", dry_run)

    def patch(self, path: str, patch: Manifest | list[Manifest], *, dry_run: bool = False) -> Manifest:
        """A mapping is a merge patch, conditional if it has `metadata.resourceVersion`. A list is a JSON patch."""
        return self._write("PATCH", path, patch, JSON_PATCH if isinstance(patch, list) else MERGE_PATCH, dry_run)

    def pod_log(self, namespace: str, pod: str, **query: object) -> str:
        """The query is the API's: `container`, `sinceTime`, `timestamps`, `limitBytes` and so on."""
        return self._read(f"{path_of('v1', 'pods', namespace, pod)}/log", query).decode(errors="replace")

    def pod_proxy(self, namespace: str, pod: str, port: int, path: str) -> bytes:
        """GET a path from a pod's own port, through the API server."""
        return self._read(f"{path_of('v1', 'pods', namespace, pod)}:{port}/proxy/{path.lstrip('/')}", {})

    def service_proxy(self, namespace: str, service: str, port: int, path: str) -> bytes:
        return self._read(f"{path_of('v1', 'services', namespace, service)}:{port}/proxy/{path.lstrip('/')}", {})

    def _read(self, path: str, query: Mapping[str, object]) -> bytes:
        send = partial(self._send, "GET", path, query)
        # Many clusters' metrics API is down for good, and a capture does without it.
        pauses = self.pauses[:2] if path.startswith(f"/apis/{METRICS}/") else self.pauses
        with self.while_waiting():
            return self.retries.read(send, pauses) if pauses else send()

    def _write(self, method: str, path: str, body: object, content_type: str, dry_run: bool) -> Manifest:
        query = {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else None}
        return self._change(method, path, query, body, content_type)

    def _change(self, method: str, path: str, query: Mapping[str, object], body: object, content_type: str) -> Manifest:
        send = partial(self._send, method, path, query, msgspec.json.encode(body), content_type)
        with self.while_waiting():
            return self._object(self.retries.write(send) if self.pauses else send())

    def _send(
        self, method: str, path: str, query: Mapping[str, object], body: bytes | None = None, content_type: str = ""
    ) -> bytes:
        words = {key: str(v).lower() if isinstance(v, bool) else v for key, v in query.items() if v is not None}
        authorization = credentials.authorization(self._configuration)
        headers = {
            "Accept": "application/json, */*",
            "Accept-Encoding": "gzip",
            "User-Agent": FIELD_MANAGER,
            "Authorization": authorization,
            "Content-Type": content_type,
        }
        try:
            with self._pool.request(
                method,
                f"{self.address}{path}?{urlencode(words)}".rstrip("?"),
                body=body,
                headers={name: value for name, value in headers.items() if value},
                timeout=urllib3.Timeout(connect=self.connect_seconds, read=self.read_seconds),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                data = read_answer(response, self.address)
        except urllib3.exceptions.SSLError as error:
            untrusted = any(isinstance(cause, ssl.SSLCertVerificationError) for cause in error.args)
            kind = errors.UntrustedError if untrusted else errors.UnreachableError
            raise kind(f"TLS with {self.address} failed. Check the CA. {error}") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise errors.UnreachableError(f"{self.address} did not answer: {silence(error)}.") from None
        if response.status // 100 != 2:
            message = _message(data)
            if token := authorization.partition(" ")[2]:
                message = message.replace(token, "[token]")
            refusal = self._error(response.status, errors.Rule.of(method, path), message[:1000])
            refusal.status = response.status
            if isinstance(refusal, errors.UnreachableError):
                refusal.retry_after = retry_after(response)
            raise refusal
        return data

    def _error(self, status: int, rule: errors.Rule, message: str) -> errors.ClusterError:
        if status == 401 or (status == 403 and 'User "system:anonymous"' in message):
            return errors.UnauthorisedError(f"{self.address} refused the credentials. They may be expired or revoked.")
        # Admission refuses with 403 too, and no role would mend that.
        if status == 403 and f"cannot {rule.verb} resource" in message:
            return errors.ForbiddenError(rule)
        if status == 404:
            return errors.NotFoundError(f"{self.address} has no {rule.subject or 'such path'}.")
        if status == 409:
            return errors.WriteConflictError(f"Someone else has changed {rule.subject}.")
        if status == 410:
            return errors.ExpiredError(message)
        said = f"status {status}: {message}" if message else f"status {status}."
        if status == 429 or status >= 500:
            return errors.UnreachableError(f"{self.address} failed to {rule.verb} {rule.subject}, with {said}")
        return errors.RefusedError(f"{self.address} refused to {rule.verb} {rule.subject}, with {said}")

    def _object(self, data: bytes) -> Manifest:
        try:
            return msgspec.json.decode(data, type=dict[str, Any])
        except msgspec.DecodeError:
            raise self._not_kubernetes() from None

    def _not_kubernetes(self) -> errors.ClusterError:
        return errors.ClusterError(f"{self.address} does not answer as a Kubernetes API server does.")


def path_of(api_version: str, plural: str, namespace: str = "", name: str = "") -> str:
    """The path of an object, or without a name of its list. A name stays one segment, whatever it holds."""
    if {namespace, name} & {".", ".."}:
        raise errors.ClusterError("No Kubernetes object is named with dots alone.")
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    root = "apis" if "/" in api_version else "api"
    return f"/{root}/{api_version}{scope}/{plural}/{quote(name, safe='')}".rstrip("/")


def read_answer(response: urllib3.BaseHTTPResponse, address: str) -> bytes:
    """It is unpacked a piece at a time, so one past the limit takes no more memory than that."""
    pieces, size = [], 0
    for piece in response.stream(2**20, decode_content=True):
        pieces.append(piece)
        if (size := size + len(piece)) > ANSWER_BYTES:
            raise errors.ClusterError(f"An answer from {address} is larger than {ANSWER_BYTES >> 20} MiB.")
    return b"".join(pieces)


def silence(error: Exception) -> str:
    """Why a request got no answer, in a few words."""
    if isinstance(error.__cause__, OSError) and error.__cause__.strerror:
        return error.__cause__.strerror.lower()
    return "it timed out" if isinstance(error, urllib3.exceptions.TimeoutError) else "the connection broke"


def _message(data: bytes) -> str:
    """Only a Kubernetes Status is quoted, so that an address cannot be used to read some other server's pages."""
    try:
        status = msgspec.json.decode(data, type=dict[str, Any])
    except msgspec.DecodeError:
        return ""
    return str(status.get("message", "")) if status.get("kind") == "Status" else ""
