"""A client stops asking once the watch has ended, so the answer that says so must hold the last check's result."""

import itertools

import pytest
from django.db import connection
from django.utils import timezone

from console.live.targets.load_status import LoadStatus
from console.rollouts.models import Check, Rollout
from console.work.models import State

EVIDENCE = "The last check saw the load."


def answers_as_a_check_ends(rollout, ask):
    """One answer for each query that `ask` makes. A running check ends just before that query."""
    row = Rollout.objects.filter(pk=rollout.pk)
    for position in itertools.count():
        row.update(load=LoadStatus.WRITTEN, evidence="")
        check = Check.objects.create(rollout=rollout, state=State.RUNNING, pending=0, unexpected_count=0)
        queries = itertools.count()

        def end_the_check(execute, *query, check=check, queries=queries, position=position):
            if next(queries) == position:
                row.update(load=LoadStatus.RELOADED, evidence=EVIDENCE)
                Check.objects.filter(pk=check.pk).update(
                    state=State.DONE, finished=timezone.now(), load=LoadStatus.RELOADED
                )
            return execute(*query)

        with connection.execute_wrapper(end_the_check):
            answer = ask()
        check.delete()
        if next(queries) <= position:
            return
        yield answer


@pytest.fixture
def rollout(team):
    return team.roll_out(team.approved())


def test_a_page_that_stops_polling_shows_the_last_check(rollout, client, editor):
    client.force_login(editor)

    pages = answers_as_a_check_ends(rollout, lambda: client.get(rollout.get_absolute_url()))

    seen = {("hx-trigger" in page.text, EVIDENCE in page.text, len(page.context["checks"])) for page in pages}
    assert {(has_evidence, checks) for polls, has_evidence, checks in seen if not polls} == {(True, 2)}
    assert any(polls for polls, _, _ in seen)


@pytest.mark.parametrize("is_list", [False, True], ids=["one", "list"])
def test_an_answer_without_watched_until_holds_the_last_check(rollout, client_of, editor, is_list):
    api = client_of(editor)

    def ask():
        if is_list:
            return api.get("/api/v1/rollouts/").json()["results"][0]
        return api.get(f"/api/v1/rollouts/{rollout.pk}/").json()

    answers = list(answers_as_a_check_ends(rollout, ask))

    ended = [answer for answer in answers if answer["watched_until"] is None]
    assert {(answer["load"], len(answer["checks"])) for answer in ended} == {(LoadStatus.RELOADED, 2)}
    assert len(ended) < len(answers)


def test_the_answer_to_a_request_to_watch_says_until_when(rollout, client_of, editor):
    answer = client_of(editor).post(f"/api/v1/rollouts/{rollout.pk}/watch/")

    assert answer.json()["watched_until"] is not None
