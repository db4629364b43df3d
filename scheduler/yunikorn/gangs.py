"""The life of a gang: placeholders are made, replaced by the real pods, or time out."""

from math import floor, inf

from scheduler.errors import InputError
from scheduler.limits import REPLICAS
from scheduler.model.pods import Pod, Template
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import COMPLETING_SECONDS, Books
from scheduler.yunikorn.config import IGNORES_UNDEFINED_GROUPS, RECOVERS_GANGS
from scheduler.yunikorn.taskgroups import Gang, TaskGroup, placeholder_annotations, placeholder_template

TIMED_OUT = "ResourceReservationTimeout: Scheduling has timed out due to insufficient resources"
_SHORTEST_TIMEOUT = 0.001


class Gangs:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.holding: dict[Application, None] = {}
        """The applications that have placeholders on nodes."""

    def begin(self, app: Application, *, restarted: bool) -> None:
        """Take on a new application, whose pods the books know."""
        books, app.begun = self._books, True
        forgets = restarted and books.config.version < RECOVERS_GANGS
        if forgets and app.placeholders_placed:
            # Recovery read only the placeholders, which did not carry the gang's definition.
            app.gang = Gang()
        age = 0.0 if forgets else books.now - floor(app.first.created)
        app.timeout = max(app.gang.timeout - age, _SHORTEST_TIMEOUT)
        app.reserving = bool(app.gang.groups) and not app.placed and not app.failure
        if app.reserving:
            try:
                templates = [placeholder_template(group, app.id, app.first) for group in app.gang.groups]
            except InputError as error:
                # The API server would refuse such a placeholder, and YuniKorn then schedules the pods singly.
                app.reserving = False
                books.note("gang-abandoned", app.first.key, f"its placeholders cannot be created: {error.cause}")
                return
            for group, template in zip(app.gang.groups, templates, strict=True):
                self._make(app, group, template)

    def awaits_placeholder(self, ask: Ask) -> bool:
        if ask.placeholder or not ask.group:
            return False
        if self._books.config.version < IGNORES_UNDEFINED_GROUPS:
            return ask.app.placeholders_placed > 0
        return bool(ask.app.placeholders.get(ask.group))

    def advance(self, app: Application) -> None:
        """Start or stop its timer, and let its pods through once every placeholder is bound."""
        if not app.placeholders_placed:
            app.deadline = None
            self.holding.pop(app, None)
            return
        self.holding[app] = None
        if app.deadline is None:
            app.deadline = self._books.now + app.timeout
        if app.idle_since is not None:
            app.deadline = min(app.deadline, app.idle_since + COMPLETING_SECONDS)
        if app.reserving and self._complete(app):
            app.running = True
            self.release_pods(app)

    def replace(self, app: Application) -> None:
        """Swap each waiting pod for a placeholder of its group."""
        if app.reserving or not app.placeholders_placed:
            return
        for ask in [each for each in app.asks if each.pending and each.group and not each.placeholder]:
            self._swap(ask)
        self.advance(app)

    def expire(self) -> None:
        for app in [each for each in self.holding if each.deadline is not None and each.deadline <= self._books.now]:
            self._time_out(app)

    def next_deadline(self) -> float:
        return min((app.deadline for app in self.holding if app.deadline is not None), default=inf)

    def clear(self, app: Application, kind: str, why: str) -> None:
        """Delete its placeholders."""
        for placeholder in [each for group in app.placeholders.values() for each in group.values()]:
            self._discard(placeholder, kind, why)
        self.advance(app)

    def _make(self, app: Application, group: TaskGroup, template: Template) -> None:
        books, missing = self._books, group.min_member - len(app.placeholders[group.name])
        if missing <= 0:
            return
        REPLICAS.check(missing, place=f"{app.first.key}: task group {group.name}")
        annotations = placeholder_annotations(group, app.first)
        for _ in range(missing):
            nonce = books.ties.draw(app.id, str(len(books.state.log))).hex()[:10]
            name = f"tg-{app.id[:28]}-{group.name[:20]}-{nonce}"
            key = f"{template.namespace}/{name}"
            pod = Pod(key=key, name=name, template=template, created=books.now, annotations=annotations)
            books.submit(books.add(books.state.create(pod)))

    def _complete(self, app: Application) -> bool:
        groups = app.gang.groups
        return app.placeholders_placed >= max(group.min_member for group in groups) and all(
            sum(each.row >= 0 for each in app.placeholders[group.name].values()) >= group.min_member for group in groups
        )

    def release_pods(self, app: Application) -> None:
        app.reserving = False
        for ask in app.members.values():
            if ask.row < 0 and not ask.listed and not ask.placeholder:
                self._books.submit(ask)

    def _swap(self, ask: Ask) -> None:
        books, app, spare = self._books, ask.app, None
        too_small, chosen, row = [], None, -1
        for each in app.placeholders[ask.group].values():
            if each.row < 0 or each.preempted:
                continue
            if any(amount > each.demand.get(name, 0) for name, amount in ask.demand.items()):
                too_small.append(each)
                continue
            spare = spare or each
            books.tried(app, 1)
            if books.nodes.could_take(ask.pod.template, each.row):
                chosen, row = each, each.row
                break
        for each in too_small:
            self._discard(each, "placeholder-released", f"{ask.pod.key} asks for more than its placeholder holds")
        if spare and not chosen:
            row, tried = books.nodes.first_fit(ask.pod.template)
            books.tried(app, tried)
            chosen = spare
        if chosen and row >= 0:
            in_placeholder = chosen.row == row
            same = in_placeholder and chosen.demand == ask.demand and ask.reserved < 0
            releases = books.releases
            app.running |= app.placed > 0
            self._discard(chosen, "placeholder-replaced", f"by {ask.pod.key}")
            books.bind(ask, row, in_placeholder=in_placeholder)
            if same:
                books.releases = releases

    def _time_out(self, app: Application) -> None:
        books = self._books
        if app.running or app.idle_since is not None:
            self.clear(app, "placeholder-timeout", f"no pod of {app.key} replaced it")
            return
        self.clear(app, "placeholder-timeout", f"the gang of {app.key} was not complete in time")
        waiting = [ask for ask in app.members.values() if ask.row < 0]
        if app.gang.hard:
            app.failure, app.reserving = TIMED_OUT, False
            for ask in waiting:
                books.fail(ask)
            app.stop_running()
        elif app.reserving:
            self.release_pods(app)
        else:
            for ask in waiting:
                books.withdraw(ask)
                ask.dropped = True
                books.note("dropped", ask.pod.key, "the timeout removed its ask, and nothing submits it again")

    def _discard(self, placeholder: Ask, kind: str, why: str) -> None:
        self._books.note(kind, placeholder.pod.key, why, placeholder.row)
        self._books.delete(placeholder)
