import pytest
from django.core.management import call_command

from tests.support.served import Console


def test_a_teams_settings_pass_djangos_deployment_checks(tmp_path):
    oidc = {"OIDC_ISSUER": "https://sso.example.com", "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret"}
    console = Console(tmp_path, env={"WEIGHBRIDGE_URL": "https://weighbridge.example.com", **oidc})

    assert "no issues" in console.manage("check", "--deploy", "--fail-level", "WARNING")


@pytest.mark.django_db
def test_the_migrations_match_the_models(capsys):
    call_command("makemigrations", "--check", "--dry-run")

    assert "No changes" in capsys.readouterr().out


def test_pages_may_run_only_our_own_script_files(client, viewer):
    client.force_login(viewer)

    policy = client.get("/api/v1/docs/").headers["Content-Security-Policy"]

    assert "default-src 'self'" in policy.split("; ")
    assert "script-src" not in policy


def test_requests_past_the_rate_are_refused_for_that_user_alone(client, viewer, editor, settings):
    settings.REQUESTS_PER_MINUTE = 2
    client.force_login(viewer)

    # Five requests put three in one minute, even if the minute turns.
    refused = [answer for _ in range(5) if (answer := client.get("/api/v1/runs/")).status_code == 429]

    assert "2 a minute" in refused[0].json()["detail"]
    client.force_login(editor)
    assert client.get("/api/v1/runs/").status_code == 200


def test_a_secret_key_is_taken_as_it_is_even_after_a_dollar_sign(tmp_path):
    console = Console(tmp_path, env={"SECRET_KEY": "$PATH"})

    assert "SECRET_KEY = '$PATH'" in console.manage("diffsettings")
