"""A person at a browser, who checks each page that they come to and each form that they submit."""

import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urldefrag, urlsplit

from django.urls import reverse
from playwright.sync_api import Error

from tests.walk.controls import MissingControlError, fill
from tests.walk.routes import route_of

SURVEY = (Path(__file__).parent / "survey.js").read_text()
WORK_SECONDS = 120
POLL_MS = 100


@dataclass(frozen=True)
class Form:
    """Valid input for a form, and its effect, which must not hold until the form is submitted."""

    inputs: dict = field(default_factory=dict)
    """Values by the name of their control: see `controls.fill`."""
    lands: str = ""
    """The route that it leads to."""
    shows: str = ""
    hides: str = ""
    opener: str = ""
    """The button that brings it into sight, if it is in a menu or a dialog."""
    is_refusal: bool = False
    """For a step that only leads to the form that a refusal offers."""

    def took_effect(self, view):
        return (
            self.lands in ("", route_of(view["url"]))
            and self.shows in view["text"]
            and not (self.hides and self.hides in view["text"])
        )


def key_of(form, url):
    """The form's key in forms.py."""
    if form["isTableSearch"]:
        return f"any table: {form['label']}"
    page, target = route_of(url), route_of(form["target"])
    return f"{target if form['isShared'] or page == target else f'{page} > {target}'}: {form['label']}"


class DeadEndError(Exception):
    """A fault after which the next steps make no sense."""


class Visitor:
    idle_seconds = 15
    """A page that makes no request for this long will not change any more."""

    def __init__(self, context, report):
        self.context, self.report, self.page = context, report, context.new_page()
        self.view = None
        """What survey.js last saw."""
        self._is_patient = True
        self._requests, self._expected_status, self._last_heard = set(), None, 0
        context.on("console", self._on_console)
        context.on("weberror", lambda event: self._note(f"a script threw {event.error.stack or event.error}"))
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_end)
        context.on("requestfailed", self._on_end)
        context.on("dialog", lambda dialog: dialog.accept())

    @property
    def url(self):
        return self.page.url

    def open(self, route, *args, **query):
        self.go(reverse(route, args=args, query=query))

    def go(self, url):
        self._requests.clear()
        self.page.goto(urldefrag(url).url)
        self.wait_for(Form())

    def open_if_page(self, url):
        """What is no whole page is only fetched, and what takes only a POST is left to its form."""
        answer = self.context.request.get(url)
        if answer.status == HTTPStatus.METHOD_NOT_ALLOWED:
            return
        if answer.body().lstrip().lower().startswith(b"<!doctype html"):
            self.go(url)
        elif answer.ok:
            self.report.reached.add(route_of(url))
        else:
            self._note(f"GET {url} was answered with {answer.status}")

    def link(self, text, row=""):
        """The URL of the first link that holds this text, in the table row that holds `row`."""
        links = [link for link in self.view["links"] if text in link["text"] and row in link["row"]]
        return links[0]["url"] if links else self._lacks(text)

    def follow(self, text, row=""):
        self.go(self.link(text, row))

    def explore(self):
        """Follow links from this page to each route with parameters that the walk has not reached, and come back."""
        start, links, seen = self.url, [], set()
        while links := links + [link["url"] for link in self.view["links"] if link["url"] not in seen]:
            seen.update(links)
            route = route_of(url := links.pop(0))
            if self.report.routes.get(route) and route not in self.report.reached:
                self.open_if_page(url)
        if self.url != start:
            self.go(start)

    def submit(self, label, inputs=None, *, row="", **changes):
        """The form with this button, in the row that holds `row`. The other arguments add to its entry in the table."""
        self._inspect(self.page.evaluate(SURVEY))
        before = self.view
        found = [
            (index, form) for index, form in enumerate(before["forms"]) if form["label"] == label and row in form["row"]
        ]
        if not found:
            self._lacks(label)
        index, form = found[0]
        key = key_of(form, before["url"])
        known = replace(self.report.forms.get(key, Form()), **changes)
        self.report.submitted.add(key)
        if key in self.report.forms and known.took_effect(before):
            self._note(f"the effect of {key!r} holds before it is submitted")
        sender = self.page.locator(f'[data-walk="{index}"]')
        if known.opener:
            self.page.get_by_role("button", name=known.opener).click()
        try:
            for name, value in (known.inputs | (inputs or {})).items():
                fill(sender.locator("xpath=ancestor::form"), name, value)
        except MissingControlError as error:
            raise DeadEndError(f"{key!r} cannot be filled: {error}") from None
        if form["hasButton"]:
            self._check_width(self.page.evaluate(SURVEY))
            sender.click()
        self.wait_for(known, key, before["refusals"])

    def wait_for(self, effect, cause="the page", old_refusals=None):
        """Until the page is at rest and shows the effect. A refusal that is not among the old ones is a fault."""
        started = self._last_heard = time.monotonic()
        while (now := time.monotonic()) < started + WORK_SECONDS:
            if view := self._view_at_rest():
                new = [] if old_refusals is None else [text for text in view["refusals"] if text not in old_refusals]
                if new and not effect.is_refusal:
                    self._inspect(view)
                    raise DeadEndError(f"{cause!r} was refused: {new}")
                if effect.took_effect(view):
                    return self._inspect(view)
            if not self._requests and now > self._last_heard + self.idle_seconds:
                break
            self.page.wait_for_timeout(POLL_MS)
        self._inspect(self.page.evaluate(SURVEY))
        wanted = {name: value for name in ("lands", "shows", "hides") if (value := getattr(effect, name))}
        raise DeadEndError(f"{cause!r} had no effect. Wanted: {wanted}. It says: {self.view['text'][:2000]}")

    @contextmanager
    def attempt(self):
        """A dead end ends this block, and the walk goes on after it."""
        try:
            yield
        except (DeadEndError, Error) as error:
            self._note(str(error))

    @contextmanager
    def impatient(self):
        """For pages whose work is not going to end."""
        self._is_patient = False
        try:
            yield
        finally:
            self._is_patient = True

    @contextmanager
    def expecting(self, status):
        """For a step that is meant to be answered with an error, which Chromium logs."""
        self._expected_status = status
        try:
            yield
        finally:
            self._expected_status = None

    def _view_at_rest(self):
        if self._is_patient and self._requests:
            return None
        # The survey fails while one page gives way to the next.
        with suppress(Error):
            view = self.page.evaluate(SURVEY)
            if view["isLoaded"] and not (self._is_patient and (view["isBusy"] or self._requests)):
                return view
        return None

    def _inspect(self, view):
        self.view = view
        self._check_width(view)
        for form in view["forms"]:
            self.report.meet(key_of(form, view["url"]))

    def _check_width(self, view):
        if view["overflow"] > 0:
            self._note(f"it scrolls sideways by {view['overflow']} pixels, because of {view['widest']}")

    def _lacks(self, text):
        raise DeadEndError(f"it has no {text!r}. It says: {self.view['text'][:1500]}")

    def _note(self, fault):
        self.report.note(f"On {route_of(self.url)}, {fault}")

    def _on_console(self, message):
        # A refused request is noted, with its URL, when its answer comes.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._note(f"the browser's console says: {message.text}")

    def _on_request(self, request):
        if request.is_navigation_request():
            # Chromium reports no end for what the page before was still asking.
            self._requests.clear()
        self._requests.add(request)

    def _on_response(self, response):
        if response.status < 400:
            self.report.reached.add(route_of(response.url))
        elif response.status != self._expected_status:
            self._note(f"{response.request.method} {urlsplit(response.url).path} was answered with {response.status}")

    def _on_end(self, request):
        self._requests.discard(request)
        self._last_heard = time.monotonic()
        # Leaving a page aborts its requests.
        if request.failure not in (None, "net::ERR_ABORTED"):
            self._note(f"{request.url} failed: {request.failure}")
