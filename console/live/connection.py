"""A client for one API server. It uses raw JSON: the kubernetes client's models are slow and drop unknown fields."""

import ssl
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from console.live import credentials, errors
from console.live.retries import Retries, retry_after
from scheduler.model.cluster import Manifest

T = TypeVar("T")

FIELD_MANAGER = "weighbridge"
MAX_RESPONSE_BYTES = 2**28
LIST_ATTEMPTS = 3
METRICS_GROUP = "metrics.k8s.io"
_CONTENT_TYPES = {"GET": "", "PATCH": "application/merge-patch+json"}


class Connection:
    """A failed read is retried when the server asks for that, or else after each of `pauses`. Empty `pauses` turn off
    all retries. A write that may have happened is never sent again.
    """

    def __init__(self, configuration: Any) -> None:
        # Importing the client takes a second, which most processes need not spend.
        from kubernetes.client.rest import RESTClientObject

        self.address: str = configuration.host
        self.connect_seconds, self.read_seconds = 5.0, 70.0
        self.pauses: tuple[float, ...] = (0.5, 1, 2, 4, 8)
        self.retries = Retries()
        self.while_waiting: Callable[[], AbstractContextManager[object]] = nullcontext
        """A context manager that is entered around each request."""
        self.page_size = 500
        self._configuration = configuration
        self._pool = RESTClientObject(configuration).pool_manager

    @classmethod
    def in_cluster(cls) -> Self:
        return cls(credentials.from_service_account())

    @classmethod
    def from_context(cls, context: str | None, kubeconfig: str | None = None) -> Self:
        """Only for a kubeconfig from this machine's operator, since a kubeconfig can run commands and read files."""
        return cls(credentials.from_context(context, kubeconfig))

    @classmethod
    def from_token(cls, address: str, ca: str, token: str) -> Self:
        """`ca` is PEM text. If it is empty, the system's authorities are trusted."""
        return cls(credentials.from_token(address, ca, token))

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

    def find(self, path: str) -> Manifest | None:
        try:
            return self.get(path)
        except errors.NotFoundError:
            return None

    def list_pages(self, path: str, keep: Callable[[Manifest], Iterable[T]], **query: object) -> list[T]:
        """Maps `keep` over the pages of a list. If the continue token expires, the list starts again from its head."""
        for _ in range(LIST_ATTEMPTS):
            kept: list[T] = []
            continue_token = None
            try:
                while True:
                    page = self.get(path, **query, **{"limit": self.page_size, "continue": continue_token})
                    continue_token = page.get("metadata", {}).get("continue")
                    kept += keep(page)
                    if not continue_token:
                        return kept
            except errors.ExpiredError:
                continue
        subject = errors.PolicyRule.of("GET", path).subject
        raise errors.ExpiredError(f"The list of {subject} expired {LIST_ATTEMPTS} times before its end was read.")

    def items(self, path: str, **query: object) -> list[Manifest]:
        """A whole list, as in `items("/api/v1/pods", fieldSelector="status.phase=Pending")`."""
        return self.list_pages(path, lambda page: page.get("items") or (), **query)

    def create(self, path: str, manifest: Manifest, *, dry_run: bool = False) -> Manifest:
        """`path` is that of the collection."""
        return self._write("POST", path, manifest, dry_run)

    def delete(self, path: str, *, preconditions: Mapping[str, str], dry_run: bool = False) -> Manifest:
        """The preconditions are a `uid`, a `resourceVersion` or both."""
        # With a body, the server takes a deletion's options from it alone, and would ignore a dry run in the query.
        options = {"preconditions": preconditions, "dryRun": ["All"] if dry_run else []}
        return self._write("DELETE", path, options, dry_run)

    def patch(self, path: str, patch: Manifest, *, dry_run: bool = False) -> Manifest:
        """A merge patch. It is conditional if it has `metadata.resourceVersion`."""
        return self._write("PATCH", path, patch, dry_run)

    def pod_log(self, namespace: str, pod: str, **query: object) -> str:
        """`query` takes the API's parameters, such as `container`, `sinceTime` and `limitBytes`."""
        return self._read(f"{path_of('v1', 'pods', namespace, pod)}/log", query).decode(errors="replace")

    def service_proxy(self, namespace: str, service: str, port: int, path: str) -> bytes:
        return self._read(f"{path_of('v1', 'services', namespace, service)}:{port}/proxy/{path.lstrip('/')}", {})

    def _read(self, path: str, query: Mapping[str, object]) -> bytes:
        send = partial(self._send, "GET", path, query)
        # The metrics API is permanently down in many clusters, and a capture does not need it.
        pauses = self.pauses[:2] if path.startswith(f"/apis/{METRICS_GROUP}/") else self.pauses
        with self.while_waiting():
            return self.retries.read(send, pauses) if pauses else send()

    def _write(self, method: str, path: str, body: object, dry_run: bool) -> Manifest:
        query = {} if method == "DELETE" else {"fieldManager": FIELD_MANAGER, "dryRun": "All" if dry_run else None}
        send = partial(self._send, method, path, query, msgspec.json.encode(body))
        with self.while_waiting():
            return self._object(self.retries.write(send) if self.pauses else send())

    def _send(self, method: str, path: str, query: Mapping[str, object], body: bytes | None = None) -> bytes:
        parameters = {key: value for key, value in query.items() if value is not None}
        authorization = credentials.authorization(self._configuration)
        headers = {
            "Accept": "application/json, */*",
            "Accept-Encoding": "gzip",
            "User-Agent": FIELD_MANAGER,
            "Authorization": authorization,
            "Content-Type": _CONTENT_TYPES.get(method, "application/json"),
        }
        try:
            with self._pool.request(
                method,
                f"{self.address}{path}?{urlencode(parameters)}".rstrip("?"),
                body=body,
                headers={name: value for name, value in headers.items() if value},
                timeout=urllib3.Timeout(connect=self.connect_seconds, read=self.read_seconds),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                data = read_body(response, self.address)
        except urllib3.exceptions.SSLError as error:
            untrusted = any(isinstance(cause, ssl.SSLCertVerificationError) for cause in error.args)
            kind = errors.UntrustedError if untrusted else errors.UnreachableError
            raise kind(f"TLS with {self.address} failed. Check the CA. {error}") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise errors.UnreachableError(f"{self.address} did not answer: {describe_network_error(error)}.") from None
        if response.status // 100 != 2:
            message = _status_message(data)
            if token := authorization.partition(" ")[2]:
                message = message.replace(token, "[token]")
            failure = self._error(response.status, errors.PolicyRule.of(method, path), message[:1000])
            failure.status = response.status
            if isinstance(failure, errors.UnreachableError):
                failure.retry_after = retry_after(response)
            raise failure
        return data

    def _error(self, status: int, rule: errors.PolicyRule, message: str) -> errors.ClusterError:
        if status == 401 or (status == 403 and 'User "system:anonymous"' in message):
            return errors.UnauthorisedError(f"{self.address} refused the credentials. They may be expired or revoked.")
        # Admission refuses with 403 too, and no role would help with that.
        if status == 403 and f"cannot {rule.verb} resource" in message:
            return errors.ForbiddenError(rule)
        if status == 404:
            return errors.NotFoundError(f"{self.address} has no {rule.subject or 'such path'}.")
        if status == 409:
            return errors.WriteConflictError(f"Someone else has changed {rule.subject}.")
        if status == 410:
            return errors.ExpiredError(message)
        outcome = f"status {status}: {message}" if message else f"status {status}."
        if status == 429 or status >= 500:
            return errors.UnreachableError(f"{self.address} failed to {rule.verb} {rule.subject}, with {outcome}")
        return errors.RefusedError(f"{self.address} refused to {rule.verb} {rule.subject}, with {outcome}")

    def _object(self, data: bytes) -> Manifest:
        try:
            return msgspec.json.decode(data, type=dict[str, Any])
        except msgspec.DecodeError:
            raise self._not_kubernetes() from None

    def _not_kubernetes(self) -> errors.ClusterError:
        return errors.ClusterError(f"{self.address} does not answer as a Kubernetes API server does.")


def path_of(api_version: str, plural: str, namespace: str = "", name: str = "") -> str:
    """The path of an object, or of its collection if there is no name. Names are quoted, so each is one segment."""
    if {namespace, name} & {".", ".."}:
        raise errors.ClusterError("No Kubernetes object is named with dots alone.")
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    root = "apis" if "/" in api_version else "api"
    return f"/{root}/{api_version}{scope}/{plural}/{quote(name, safe='')}".rstrip("/")


def read_body(response: urllib3.BaseHTTPResponse, address: str) -> bytes:
    """The body is decompressed in pieces, so an oversized one takes no more memory than the limit."""
    pieces, size = [], 0
    for piece in response.stream(2**20, decode_content=True):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_RESPONSE_BYTES:
            raise errors.ClusterError(f"An answer from {address} is larger than {MAX_RESPONSE_BYTES >> 20} MiB.")
    return b"".join(pieces)


def describe_network_error(error: Exception) -> str:
    if isinstance(error.__cause__, OSError) and error.__cause__.strerror:
        return error.__cause__.strerror.lower()
    return "it timed out" if isinstance(error, urllib3.exceptions.TimeoutError) else "the connection broke"


def _status_message(data: bytes) -> str:
    """Only a Kubernetes Status is quoted, so that an address cannot be used to read some other server's pages."""
    try:
        status = msgspec.json.decode(data, type=dict[str, Any])
    except msgspec.DecodeError:
        return ""
    return str(status.get("message", "")) if status.get("kind") == "Status" else ""
