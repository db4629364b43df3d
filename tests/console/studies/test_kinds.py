import pytest
from django.template.loader import get_template
from django.urls import reverse

from console.studies.kinds import KINDS
from console.studies.models import Kind


@pytest.mark.parametrize("kind", Kind.values)
def test_every_kind_has_a_form_page_an_api_action_and_a_template(kind):
    slug = KINDS[kind].slug

    assert reverse(f"study-{slug}") == f"/studies/{slug}/"
    assert reverse(f"api:study-{slug}") == f"/api/v1/studies/{slug}/"
    assert get_template(f"studies/{kind}.html")
