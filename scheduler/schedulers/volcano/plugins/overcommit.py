from functools import cached_property, partial

from scheduler.model.cluster import Queue
from scheduler.model.columns import ALL
from scheduler.schedulers.volcano.amounts import Amount, add, amount_of, exceeded_resources, format_amounts, summed
from scheduler.schedulers.volcano.jobs import Job, WaitReason
from scheduler.schedulers.volcano.plugins.base import AdmissionLimit, SessionInfo, SessionPlugin
from scheduler.schedulers.volcano.resolved import PluginOption


class OvercommitPlugin(SessionPlugin):
    """Admits jobs until they would fill the cluster times `overcommit-factor`. Mirrors `overcommit.go`."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        self._factor = option.arguments["overcommit-factor"]
        used, rows = info.state.used, ALL if info.present is info.state.nodes.everywhere else info.present
        self._used = amount_of({name: int(used[name][rows].sum()) for name in used})
        self._room = add(add({}, info.total, self._factor), self._used, -1)

    @cached_property
    def _inqueue(self) -> Amount:
        return summed(totals.promised for totals in self.info.totals.values())

    def job_enqueueable(self, job: Job) -> WaitReason | bool:
        short = exceeded_resources(self._inqueue, job.minimum, self._room)
        return self._refusal(self._inqueue, job.minimum, short) if short else True

    def admission_limits(self, queue: Queue) -> list[AdmissionLimit] | None:
        inqueue = dict(self._inqueue)
        return [AdmissionLimit(inqueue, self._room, partial(self._refusal, inqueue))]

    def job_enqueued(self, job: Job) -> None:
        add(self._inqueue, job.less_gated(job.minimum))

    def _refusal(self, inqueue: Amount, minimum: Amount, short: list[str]) -> WaitReason:
        sums = []
        for name in short:
            amounts = (minimum, inqueue, self.info.total, self._used, self._room)
            asked, promised, total, used, room = format_amounts(name, *amounts)
            sums.append(
                f"{name}: its minimum {asked} + {promised} promised to admitted jobs is over "
                f"{total} in the cluster x {self._factor:g} - {used} in use = {room}."
            )
        overused = ", ".join(f"overused {name}" for name in short)
        return WaitReason(f"resource in cluster is overused: {overused}", " ".join(sums))
