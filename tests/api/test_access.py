import io
import json
import re

import pytest
from django.core.management import call_command
from rest_framework.test import APIClient

from tests.support.served import PASSWORD


@pytest.fixture(scope="module")
def operations():
    schema = io.StringIO()
    call_command("spectacular", "--validate", "--fail-on-warn", "--format", "openapi-json", stdout=schema)
    return [(method, path) for path, methods in json.loads(schema.getvalue())["paths"].items() for method in methods]


@pytest.mark.parametrize("header", ["", "Bearer wb_wrong"])
def test_every_operation_needs_a_token(operations, editor, header):
    client = APIClient(HTTP_AUTHORIZATION=header)

    answers = {getattr(client, method)(re.sub("{.*}", str(editor.pk), path)).status_code for method, path in operations}

    assert answers == {401}


def test_a_session_cannot_write_without_its_csrf_token(editor):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(editor)

    assert client.get("/api/v1/profiles/").status_code == 200
    assert client.post("/api/v1/profiles/", {"name": "x", "scheduler": "volcano"}).status_code == 403


def test_an_admin_manages_users(client_of, admin, api):
    client = client_of(admin)

    user = client.post("/api/v1/users/", {"username": "new", "password": PASSWORD}).json()
    changed = client.patch(f"/api/v1/users/{user['id']}/", {"role": "approver"}).json()

    assert (user["role"], changed["role"]) == ("viewer", "approver")
    assert client.get("/api/v1/audit/").json()["results"][0]["action"] == "user.changed"
    assert client.patch(f"/api/v1/users/{admin.pk}/", {"role": "viewer"}).status_code == 409
    assert (api.get("/api/v1/users/").status_code, api.get("/api/v1/audit/").status_code) == (403, 403)
    assert api.get("/api/v1/users/me/").json()["username"] == "editor"
