"""Node load from node-exporter's series, as a ten-minute mean like that of Volcano's metrics_client_prometheus.go."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
import urllib3

from console.live.connection import describe_network_error, read_body
from console.live.credentials import clean_address, clean_token
from console.live.errors import ClusterError, UnreachableError
from console.live.retries import Retries, retry_after
from scheduler.model.cluster import Manifest
from scheduler.model.quantities import parse_measure

_CPU_USAGE = 'clamp_min(1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[5m])), 0)'
_MEMORY_USAGE = "avg by (instance) (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)"
QUERIES = {"cpu": f"avg_over_time({_CPU_USAGE}[10m:30s])", "memory": f"avg_over_time({_MEMORY_USAGE}[10m:30s])"}
# Instance labels that several machines share. Only boot times show that, since one machine may be scraped twice.
_SHARED_INSTANCES = "max by (instance) (node_boot_time_seconds) - min by (instance) (node_boot_time_seconds) > 5"
TIMEOUT = urllib3.Timeout(connect=5, read=60)
PAUSES = (0.5, 2)
"""Few retries, since a capture does not need Prometheus."""


class _Series(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, float]


class _Data(msgspec.Struct):
    result: list[_Series]


class _Response(msgspec.Struct):
    data: _Data


@dataclass
class Prometheus:
    url: str
    token: str = field(default="", repr=False)
    retries: Retries = field(default_factory=Retries, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.url = clean_address(self.url, "prometheus_url", "http", "https")
        if self.token:
            clean_token(self.token, "prometheus_token")

    def node_metrics(self, nodes: Sequence[Manifest], at: datetime) -> tuple[list[Manifest], list[str]]:
        """The nodes' load in the form of the metrics API, and notes on those that it could not match by name."""
        fractions = {resource: self._by_instance(query, at) for resource, query in QUERIES.items()}
        instances = _instances(nodes, fractions["cpu"].keys() & fractions["memory"].keys())
        shared = self._by_instance(_SHARED_INSTANCES, at)
        ambiguous = [name for name, instance in instances.items() if instance in shared]
        instances = {name: instance for name, instance in instances.items() if instance not in shared}
        items = []
        for node in nodes:
            name, capacity = node["metadata"]["name"], node.get("status", {}).get("capacity", {})
            if name in instances and fractions.keys() <= capacity.keys():
                usage = {key: by[instances[name]] * parse_measure(capacity[key]) for key, by in fractions.items()}
                usage_written = {"cpu": f"{round(usage['cpu'] * 1e9)}n", "memory": str(round(usage["memory"]))}
                items.append({"metadata": {"name": name}, "timestamp": at.isoformat(), "usage": usage_written})
        several = f"For {len(ambiguous):,} of the {len(nodes):,} nodes, several machines share the instance label."
        if not items and ambiguous:
            raise ClusterError(f"Prometheus at {self.url} cannot tell these nodes from others. {several}")
        if not items:
            raise ClusterError(f"Prometheus at {self.url} has no node-exporter series for any of these nodes.")
        notes = []
        if unknown := len(nodes) - len(items):
            notes.append(f"Prometheus has no load for {unknown:,} of the {len(nodes):,} nodes.")
        if ambiguous:
            notes.append(several)
        if renamed := sum(name != instance for name, instance in instances.items()):
            notes.append(
                f"For {renamed:,} of the {len(nodes):,} nodes, the instance label in Prometheus is not the node's "
                "name. Their load is captured, but a Volcano that queried this Prometheus would take them for idle."
            )
        return items, notes

    def _by_instance(self, query: str, at: datetime) -> dict[str, float]:
        found = self.retries.read(lambda: self._query(query, at), PAUSES)
        return {
            series.metric.get("instance", ""): series.value[1] for series in found if math.isfinite(series.value[1])
        }

    def _query(self, query: str, at: datetime) -> list[_Series]:
        try:
            with (
                urllib3.PoolManager(timeout=TIMEOUT) as pool,
                pool.request(
                    "GET",
                    f"{self.url}/api/v1/query",
                    fields={"query": query, "time": str(at.timestamp())},
                    headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
                    retries=False,
                    redirect=False,
                    preload_content=False,
                ) as response,
            ):
                data = read_body(response, self.url)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnreachableError(
                f"Prometheus at {self.url} did not answer: {describe_network_error(error)}."
            ) from None
        if response.status == 429 or response.status >= 500:
            failure = UnreachableError(f"Prometheus at {self.url} failed to answer, with status {response.status}.")
            failure.status, failure.retry_after = response.status, retry_after(response)
            raise failure
        try:
            return msgspec.json.decode(data, type=_Response, strict=False).data.result
        except msgspec.DecodeError:
            raise ClusterError(f"{self.url} gave no answer to a Prometheus query (status {response.status}).") from None


def _instances(nodes: Sequence[Manifest], known: set[str]) -> dict[str, str]:
    """Each node's instance label: its name, or else its name or an address with a port, if only one fits."""
    by_host: dict[str, set[str]] = {}
    for instance in known:
        for host in (instance, instance.rpartition(":")[0].strip("[]")):
            by_host.setdefault(host, set()).add(instance)
    matched = {}
    for node in nodes:
        name = node["metadata"]["name"]
        hosts = [name, *(address.get("address") for address in node.get("status", {}).get("addresses", ()))]
        candidates = (
            {name} if name in known else {instance for host in hosts if host for instance in by_host.get(host, ())}
        )
        if len(candidates) == 1:
            matched[name] = candidates.pop()
    uses = Counter(matched.values())
    return {name: instance for name, instance in matched.items() if name == instance or uses[instance] == 1}
