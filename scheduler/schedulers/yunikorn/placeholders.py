"""Gang placeholders: creation (shim `cache/placeholder_manager.go`), replacement by real pods, and timeout."""

from math import floor, inf

from scheduler.errors import InputError
from scheduler.limits import REPLICAS
from scheduler.model.admission import Refusal
from scheduler.model.applications import TaskGroup
from scheduler.model.pods import Pod, Template
from scheduler.model.volume_bindings import VolumeBindings, uses_claims
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.partition import COMPLETING_SECONDS, PartitionContext
from scheduler.schedulers.yunikorn.resources import exceeds
from scheduler.schedulers.yunikorn.task_groups import NO_GANG, placeholder_annotations, placeholder_template
from scheduler.schedulers.yunikorn.versions import IGNORES_UNDEFINED_GROUPS, PLACEHOLDER_LIMITS, RECOVERS_GANGS

TIMED_OUT = "ResourceReservationTimeout: Scheduling has timed out due to insufficient resources"
_SHORTEST_TIMEOUT = 0.001


class PlaceholderManager:
    def __init__(self, partition: PartitionContext) -> None:
        self._partition = partition
        self.holding: dict[Application, None] = {}
        """The applications that have placeholders on nodes."""

    def begin(self, app: Application, *, restarted: bool) -> None:
        """Start a new application, whose pods the partition already has, and create its placeholders."""
        partition, app.begun = self._partition, True
        lost_gang = restarted and partition.config.version < RECOVERS_GANGS
        if lost_gang and app.placeholders_placed:
            # Before 1.0, recovery read only the placeholders, which did not carry the gang's definition.
            app.gang = NO_GANG
        age = 0.0 if lost_gang else partition.now - floor(app.first.created)
        app.timeout = max(app.gang.timeout - age, _SHORTEST_TIMEOUT)
        app.reserving = bool(app.gang.groups) and not app.placed and not app.failure
        if app.reserving:
            limits = partition.config.version >= PLACEHOLDER_LIMITS
            try:
                templates = [placeholder_template(group, app.id, app.first, limits=limits) for group in app.gang.groups]
            except InputError as error:
                # The API server would refuse such a placeholder, and YuniKorn then schedules the pods singly.
                app.reserving = False
                why = f"its placeholders cannot be created: {error.cause}"
                partition.record_event("gang-abandoned", app.first.key, why)
                return
            for group, template in zip(app.gang.groups, templates, strict=True):
                if refusal := self._create_placeholders(app, group, template):
                    app.reserving = False
                    why = f"its placeholders cannot be created: {refusal.message}"
                    partition.record_event("gang-abandoned", app.first.key, why)
                    self.clear(app, "placeholder-released", why)
                    return

    def awaits_placeholder(self, ask: Ask) -> bool:
        if ask.placeholder or not ask.group:
            return False
        if self._partition.config.version < IGNORES_UNDEFINED_GROUPS:
            return ask.app.placeholders_placed > 0
        return bool(ask.app.placeholders.get(ask.group))

    def plain_allocations(self, ask: Ask) -> float:
        """How many asks like this one can be allocated before that could release or replace any pod."""
        app = ask.app
        if not ask.placeholder:
            return 0 if self.awaits_placeholder(ask) else inf
        return max(group.min_member for group in app.gang.groups) - app.placeholders_placed - 1 if app.reserving else 0

    def advance(self, app: Application) -> None:
        """Start or stop the placeholder timer, and submit the real pods once every placeholder is bound."""
        if not app.placeholders_placed:
            app.deadline = None
            self.holding.pop(app, None)
            return
        self.holding[app] = None
        if app.deadline is None:
            app.deadline = self._partition.now + app.timeout
        if app.idle_since is not None:
            app.deadline = min(app.deadline, app.idle_since + COMPLETING_SECONDS)
        if app.reserving and self._all_bound(app):
            app.running = True
            self.release_pods(app)

    def replace(self, app: Application) -> None:
        """`Application.tryPlaceholderAllocate`: swap each pending pod for a placeholder of its task group."""
        if app.reserving or not app.placeholders_placed:
            return
        for ask in [
            ask for ask in app.asks[app.skip_allocated() :] if ask.pending and ask.group and not ask.placeholder
        ]:
            self._swap(ask)
        self.advance(app)

    def expire(self) -> None:
        now = self._partition.now
        for app in [app for app in self.holding if app.deadline is not None and app.deadline <= now]:
            self._time_out(app)

    def next_deadline(self) -> float:
        return min((app.deadline for app in self.holding if app.deadline is not None), default=inf)

    def clear(self, app: Application, kind: str, why: str) -> None:
        for placeholder in [ask for group in app.placeholders.values() for ask in group.values()]:
            self._discard(placeholder, kind, why)
        self.advance(app)

    def _create_placeholders(self, app: Application, group: TaskGroup, template: Template) -> Refusal | None:
        partition, missing = self._partition, group.min_member - len(app.placeholders[group.name])
        if missing <= 0:
            return None
        REPLICAS.check(missing, place=f"{app.first.key}: task group {group.name}")
        annotations = placeholder_annotations(group, app.first)
        pods, refusal = [], None
        for _ in range(missing):
            nonce = partition.ties.draw(app.id, str(len(partition.state.log))).hex()[:10]
            name = f"tg-{app.id[:28]}-{group.name[:20]}-{nonce}"
            key = f"{template.namespace}/{name}"
            pod = Pod(key=key, name=name, template=template, created=partition.now, annotations=annotations)
            admission = partition.state.admission
            created = admission.submit_once(pod) if admission else partition.state.create(pod)
            if isinstance(created, Refusal):
                refusal = created
                break
            pods.append(created)
        partition.submit(partition.add(pods))
        return refusal

    def _all_bound(self, app: Application) -> bool:
        groups = app.gang.groups
        return app.placeholders_placed >= max(group.min_member for group in groups) and all(
            sum(ask.row >= 0 for ask in app.placeholders[group.name].values()) >= group.min_member for group in groups
        )

    def release_pods(self, app: Application) -> None:
        app.reserving = False
        self._partition.submit(
            ask for ask in app.members.values() if ask.row < 0 and not (ask.listed or ask.placeholder)
        )

    def _swap(self, ask: Ask) -> None:
        partition, app, spare = self._partition, ask.app, None
        too_small, chosen, row = [], None, -1
        for placeholder in app.placeholders[ask.group].values():
            if placeholder.row < 0 or placeholder.preempted:
                continue
            if exceeds(ask.demand, placeholder.demand):
                too_small.append(placeholder)
                continue
            spare = spare or placeholder
            partition.count_attempts(app, 1)
            if partition.nodes.could_take(ask.pod.template, placeholder.row):
                chosen, row = placeholder, placeholder.row
                break
        for placeholder in too_small:
            why = f"{ask.pod.key} asks for more than its placeholder holds"
            self._discard(placeholder, "placeholder-released", why)
        if spare and not chosen:
            row, tried = partition.nodes.first_fit(ask.pod.template)
            partition.count_attempts(app, tried)
            chosen = spare
        if chosen and row >= 0:
            in_placeholder = chosen.row == row
            same = in_placeholder and chosen.demand == ask.demand and ask.reserved < 0
            if uses_claims(ask.pod.template) and not partition.nodes.admits_volumes(ask.pod.template, row):
                partition.state.ledger(VolumeBindings).conflicting.add(ask.pod.key)
            releases = partition.releases
            app.running |= app.placed > 0
            self._discard(chosen, "placeholder-replaced", f"by {ask.pod.key}")
            partition.bind(ask, row, in_placeholder=in_placeholder)
            if same:
                partition.releases = releases

    def _time_out(self, app: Application) -> None:
        partition = self._partition
        if app.running or app.idle_since is not None:
            self.clear(app, "placeholder-timeout", f"no pod of {app.key} replaced it")
            return
        self.clear(app, "placeholder-timeout", f"the gang of {app.key} was not complete in time")
        waiting = [ask for ask in app.members.values() if ask.row < 0]
        if app.gang.hard:
            app.failure, app.reserving = TIMED_OUT, False
            for ask in waiting:
                partition.fail(ask)
            app.stop_running()
        elif app.reserving:
            self.release_pods(app)
        else:
            for ask in waiting:
                partition.withdraw(ask)
                ask.dropped = True
                why = "the timeout removed its ask, and nothing submits it again"
                partition.record_event("dropped", ask.pod.key, why)

    def _discard(self, placeholder: Ask, kind: str, why: str) -> None:
        self._partition.record_event(kind, placeholder.pod.key, why, placeholder.row)
        self._partition.delete(placeholder)
