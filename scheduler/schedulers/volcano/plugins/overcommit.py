from scheduler.schedulers.volcano.amounts import add, amount_of, exceeded_resources, format_amounts, summed
from scheduler.schedulers.volcano.jobs import Job, WaitReason
from scheduler.schedulers.volcano.plugins.base import SessionInfo, SessionPlugin
from scheduler.schedulers.volcano.resolved import PluginOption


class OvercommitPlugin(SessionPlugin):
    """Admits jobs until they would fill the cluster times `overcommit-factor`. Mirrors `overcommit.go`."""

    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        self._factor = option.arguments["overcommit-factor"]
        used = info.state.used
        self._used = amount_of({name: int(used[name][info.present].sum()) for name in used})
        self._room = add(add({}, info.total, self._factor), self._used, -1)
        self._inqueue = summed(job.inqueue(less_allocated=False) for job in info.jobs)

    def job_enqueueable(self, job: Job) -> WaitReason | bool:
        minimum = job.minimum
        if not (short := exceeded_resources(self._inqueue, minimum, self._room)):
            return True
        sums = []
        for name in short:
            amounts = (minimum, self._inqueue, self.info.total, self._used, self._room)
            asked, promised, total, used, room = format_amounts(name, *amounts)
            sums.append(
                f"{name}: its minimum {asked} + {promised} promised to admitted jobs is over "
                f"{total} in the cluster x {self._factor:g} - {used} in use = {room}."
            )
        overused = ", ".join(f"overused {name}" for name in short)
        return WaitReason(f"resource in cluster is overused: {overused}", " ".join(sums))

    def job_enqueued(self, job: Job) -> None:
        add(self._inqueue, job.less_gated(job.minimum))
