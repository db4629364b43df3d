from scheduler.volcano.amounts import add, amount_of, overflowing, summed, written
from scheduler.volcano.jobs import Hold, Job
from scheduler.volcano.policies.base import Opening, Policy
from scheduler.volcano.tiers import Plugin

_DEFAULT_FACTOR = 1.2


class Overcommit(Policy):
    """Admit jobs until they would fill somewhat more than the cluster."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        factor = plugin.arguments.get("overcommit-factor", _DEFAULT_FACTOR)
        self._factor = factor if factor >= 1 else _DEFAULT_FACTOR
        used = opening.state.used
        self._used = amount_of({name: int(used[name][opening.present].sum()) for name in used})
        self._room = add(add({}, opening.total, self._factor), self._used, -1)
        self._promised = summed(job.promised(less_held=False) for job in opening.jobs)

    def admits(self, job: Job) -> Hold | bool:
        minimum = job.minimum
        if not (short := overflowing(self._promised, minimum, self._room)):
            return True
        sums = []
        for name in short:
            amounts = (minimum, self._promised, self.opening.total, self._used, self._room)
            asked, promised, total, used, room = (written(name, each.get(name, 0)) for each in amounts)
            sums.append(
                f"{name}: its minimum {asked} + {promised} promised to admitted jobs is over "
                f"{total} in the cluster x {self._factor:g} - {used} in use = {room}."
            )
        return Hold("resource in cluster is overused: " + ", ".join(f"overused {n}" for n in short), " ".join(sums))

    def admitted(self, job: Job) -> None:
        add(self._promised, job.less_gated(job.minimum))
