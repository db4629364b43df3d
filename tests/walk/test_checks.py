"""The walk can fail: each of its checks, on a page made to trip it."""

from urllib.parse import urlsplit

import pytest

from tests.support.programs import free_port
from tests.walk import routes
from tests.walk.report import Report
from tests.walk.visitor import Form, Visitor

KEY = "/page > /saved: Save"
NAME = '<input name="name">'


def form(controls=NAME, attributes=""):
    return f'<form method="post" action="/saved" {attributes}>{controls}<button>Save</button></form>'


@pytest.fixture
def walk(browser):
    """Call it for the faults of a walk that opens one page and submits its form. `saved` is the answer to that."""

    def faults(page, saved="It is saved", forms=(KEY,), routes=("/page", "/saved"), submits=True):
        def answer(route):
            path = urlsplit(route.request.url).path
            if path == "/broken":
                return route.abort("connectionreset")
            body = {"/page": page, "/saved": saved, "/favicon.ico": ""}.get(path)
            headers = {"Content-Type": "text/html", "Content-Security-Policy": "font-src 'none'; media-src 'none'"}
            return route.fulfill(status=404 if body is None else 200, body=f"<!doctype html>{body}", headers=headers)

        known = Form({"name": "Ada"}, shows="It is saved")
        report = Report(dict.fromkeys(forms, known), dict.fromkeys(routes, False))
        screen = {"width": 390, "height": 844}
        with browser.new_context(base_url=f"http://127.0.0.1:{free_port()}", viewport=screen) as context:
            context.route("**", answer)
            visitor = Visitor(context, report)
            with visitor.attempt():
                visitor.go("/page")
                if submits:
                    visitor.idle_seconds = 1 if "It is saved" not in saved or "onsubmit" in page else 60
                    visitor.submit("Save")
        return "\n".join(report.faults())

    return faults


@pytest.mark.parametrize("controls", [NAME, f"<details><summary>More</summary>{NAME}</details>"])
def test_a_sound_page_has_no_fault(walk, controls):
    assert walk(form(controls)) == ""


@pytest.mark.parametrize(
    ("page", "fault"),
    [
        pytest.param(form(""), "it has no control 'name'", id="no-fields"),
        pytest.param(form('<input type="hidden" name="name">'), "it has no control 'name'", id="hidden-field"),
        pytest.param(form('<input name="name" hidden>'), "'name' cannot be seen", id="field-out-of-sight"),
        pytest.param(form('<select name="name"><option>Ben</select>'), "does not offer 'Ada'", id="no-such-choice"),
        pytest.param(form(attributes='onsubmit="return false"'), "had no effect", id="swallowed-click"),
        pytest.param(form() + "It is saved", "holds before it is submitted", id="effect-that-proves-nothing"),
        pytest.param(form(NAME + "<button>Purge</button>"), "Unknown form '/page > /saved: Purge'", id="new-button"),
        pytest.param(form() + '<form><select name="sort"></form>', "Unknown form '/page: (sort)'", id="new-form"),
        pytest.param(form() + "<script>console.error('oh')</script>", "console says: oh", id="console-error"),
        pytest.param(form() + "<script>missing()</script>", "missing is not defined", id="exception"),
        pytest.param(form() + '<img src="/lost">', "GET /lost was answered with 404", id="missing-file"),
        pytest.param(form() + '<img src="/broken">', "ERR_CONNECTION_RESET", id="failed-request"),
        pytest.param(form() + '<video src="/film"></video>', "Content Security Policy", id="content-policy"),
        # The body's margin is 8 pixels.
        pytest.param(form() + '<p style="width: 400px">Wide', f"sideways by {8 + 400 - 390} pixels", id="too-wide"),
    ],
)
def test_a_fault_of_the_page(walk, page, fault):
    assert fault in walk(page)


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        pytest.param(
            'It is saved <p class="invalid-feedback">Too short', "was refused: ['Too short']", id="field-error"
        ),
        pytest.param('It is saved <p class="alert-danger">Not yours', "was refused: ['Not yours']", id="form-error"),
        pytest.param("Something else", "had no effect", id="no-effect"),
        pytest.param('It is saved <p style="width: 400px">Wide', "On /saved, it scrolls sideways", id="too-wide"),
    ],
)
def test_a_fault_of_the_answer(walk, saved, fault):
    assert fault in walk(form(), saved)


def test_all_that_was_left_out_is_reported_at_once(walk):
    faults = walk(form(), forms=(KEY, "/other: Save"), submits=False)

    assert faults.splitlines() == [
        "Route '/saved' was never reached",
        f"Form {KEY!r} was never submitted",
        "Form '/other: Save' was never met",
    ]


def test_the_routes_are_the_pages_of_every_app():
    found = routes.patterns()

    assert [found[name] for name in ("home", "api:docs", "suite-new", "rollout")] == [False, False, True, True]
    assert "api:run-list" not in found
