"""Finds every page from the URL patterns, and submits every form on it, on a desktop and on a phone.

To run some of journeys.py at one width: WEIGHBRIDGE_WALK=accounts,studies pytest tests/walk/test_walk.py -k phone -s
"""

import os

import pytest

from tests.support.oidc import running_provider
from tests.walk import routes
from tests.walk.forms import FORMS
from tests.walk.journeys import JOURNEYS, set_up
from tests.walk.report import Report
from tests.walk.site import Site

SCREENS = {
    "desktop": {"viewport": {"width": 1440, "height": 900}, "color_scheme": "light"},
    "phone": {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark", "has_touch": True},
}


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.control_plane
@pytest.mark.served
@pytest.mark.slow
def test_every_page_opens_and_every_form_works(screen, browser, tmp_path):
    chosen = os.environ.get("WEIGHBRIDGE_WALK")
    journeys = [JOURNEYS[name] for name in chosen.split(",")] if chosen else JOURNEYS.values()
    report = Report(FORMS, routes.patterns())

    with running_provider() as provider, Site(tmp_path, provider, browser, SCREENS[screen], report) as site:
        site.start()
        with site.visitor() as ada:
            set_up(ada, site)
            for journey in journeys:
                with ada.attempt():
                    journey(ada, site)

    if faults := report.faults(is_whole=not chosen):
        pytest.fail("\n".join(faults), pytrace=False)
