import pytest
from rest_framework.test import APIClient

from console.accounts.services import create_token


@pytest.fixture
def client_of():
    def make(user):
        client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor=user, name='tests')[1]}")
        client.default_format = "json"
        return client

    return make


@pytest.fixture
def api(client_of, editor):
    return client_of(editor)
