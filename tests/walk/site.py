"""The console that a walk goes through, and what a journey sets up in it without a browser."""

from contextlib import ExitStack, contextmanager

from tests.support import samples
from tests.support.programs import wait_until
from tests.support.served import Console
from tests.walk import data
from tests.walk.visitor import Visitor


class Site(ExitStack):
    """A web server and, apart from it, its workers, so that a journey can have work stay in the queue."""

    def __init__(self, folder, provider, browser, screen, report):
        super().__init__()
        self.provider, self.browser, self.screen, self.report = provider, browser, screen, report
        env = provider.env | {"OIDC_NAME": "SSO", "WEIGHBRIDGE_WATCH_SECONDS": "0"}
        self.web, self.workers = (Console(folder, "--role", role, env=env) for role in ("web", "worker"))
        self.api = None
        """The client of the approver `ben`."""

    def start(self):
        self.web.launch()
        self.callback(self.web.stop)
        wait_until(lambda: "/setup/" in self.web.log or self.web.process.poll(), "the set-up link")
        self.workers.launch()
        self.callback(self.workers.stop)

    @contextmanager
    def workers_stopped(self):
        self.workers.stop()
        try:
            yield
        finally:
            self.workers.launch()

    @contextmanager
    def visitor(self):
        """With cookies of their own."""
        # Without this, each click waits for a smooth scroll to end.
        with self.browser.new_context(base_url=self.web.url, reduced_motion="reduce", **self.screen) as context:
            yield Visitor(context, self.report)

    def snapshot(self, name, dump=data.DUMP):
        return self.api.upload((name, dump))["id"]

    def profile(self, name, text=samples.SPREAD, file="config.yaml"):
        """Its id, and its revision's."""
        profile = self.api.create("profiles/", json={"name": name, "documents": [{"name": file, "text": text}]})["id"]
        return profile, self.api.get(f"profiles/{profile}/revisions/").json()["results"][0]["id"]

    def scenario(self, name, text):
        return self.api.create("scenarios/", json={"name": name, "text": text})["id"]
