"""Each queue's usage beside its share and limit, under the saved revision and under a draft."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from console.pages import units
from scheduler.model.result import QueueReport


class Usage(NamedTuple):
    """A queue's usage of one resource. A share or limit of None means that the queue has none."""

    used: float
    pending: float
    share: float | None
    limit: float | None


class Side(NamedTuple):
    label: str
    usage: Usage | None
    """None if that side has no such queue."""


class ResourceRow(NamedTuple):
    resource: str
    saved: Usage | None
    draft: Usage | None

    @property
    def sides(self) -> list[Side]:
        if self.saved == self.draft:
            return [Side("both", self.draft)]
        return [Side("saved", self.saved), Side("draft", self.draft)]

    @property
    def scale(self) -> float:
        """The amount that fills a bar, on both sides."""
        usages = [usage for usage in (self.saved, self.draft) if usage]
        return max(amount or 0 for usage in usages for amount in (usage.used, usage.share, usage.limit)) or 1


@dataclass
class ComparedQueue:
    name: str
    saved: QueueReport | None
    draft: QueueReport | None
    requested: frozenset[str]
    """The resources that any pod of the cluster requests."""

    @cached_property
    def is_changed(self) -> bool:
        return not (self.saved and self.draft) or any(row.saved != row.draft for row in self.resources)

    @property
    def reports(self) -> list[QueueReport]:
        return [report for report in (self.saved, self.draft) if report]

    @property
    def resources(self) -> list[ResourceRow]:
        """A limit on a resource that nothing requests is left out, unless the draft changes it."""
        columns = [
            column
            for report in self.reports
            for column in (report.allocated, report.pending, report.deserved, report.limit)
        ]
        names = units.sorted_resources(name for column in columns for name in column)
        rows = [ResourceRow(name, _usage(self.saved, name), _usage(self.draft, name)) for name in names]
        return [row for row in rows if self._matters(row)]

    def _matters(self, row: ResourceRow) -> bool:
        usages = [usage for usage in (row.saved, row.draft) if usage]
        if len({usage.limit for usage in usages}) > 1 or any(
            usage.used or usage.pending or usage.share for usage in usages
        ):
            return True
        return row.resource in self.requested and usages[0].limit is not None


def compare_queues(
    saved: Mapping[str, QueueReport], draft: Mapping[str, QueueReport], allocation: Mapping[str, float]
) -> list[ComparedQueue]:
    """Queues that the draft changes come first, then those with pending pods, then those in use; each by name."""
    requested = frozenset(name for name, share in allocation.items() if share)
    queues = [ComparedQueue(name, saved.get(name), draft.get(name), requested) for name in {**saved, **draft}]
    return sorted(
        queues,
        key=lambda queue: (
            not queue.is_changed,
            not any(any(report.pending.values()) for report in queue.reports),
            not any(any(report.allocated.values()) for report in queue.reports),
            queue.name,
        ),
    )


def _usage(report: QueueReport | None, resource: str) -> Usage | None:
    if report is None:
        return None
    used, pending = report.allocated.get(resource, 0), report.pending.get(resource, 0)
    return Usage(used, pending, report.deserved.get(resource), report.limit.get(resource))
