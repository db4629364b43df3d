from django.db.models import Q
from django.http import HttpRequest

from console.pages.tables import Filter, Table
from console.studies.models import Kind, Study


def study_table(request: HttpRequest, *conditions: Q) -> Table:
    return Table(
        request,
        Study.objects.listed().filter(*conditions),
        search=("snapshot__name", "revision__profile__name", "candidate__profile__name", "suite_name"),
        sort={"kind": "kind", "snapshot": "snapshot__name", "state": "state", "created": "created"},
        show=Filter("All kinds", "kind", Kind.choices),
    )
