"""Which pods a run answers for."""

from dataclasses import dataclass

from scheduler.model.pods import Pod


@dataclass(frozen=True, kw_only=True)
class Demand:
    """The pods that a run counts. Those of them that its scheduler does not serve stay pending."""

    default_name: str = ""
    """The `schedulerName` of a scenario's workloads that name none."""
    elsewhere: frozenset[str] = frozenset()
    """The `schedulerName`s that are left to other schedulers."""
    adopted: frozenset[str] = frozenset()
    """Those of the other side, where two different schedulers are compared."""

    def wants(self, pod: Pod) -> bool:
        return pod.template.scheduler not in self.elsewhere
