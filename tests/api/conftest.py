import pytest


@pytest.fixture
def api(client_of, editor):
    return client_of(editor)
