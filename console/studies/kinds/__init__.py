"""The kinds of study. Each is one module, and one entry in `KINDS`."""

from console.studies.kinds import capacity, comparison, search
from console.studies.kinds.base import StudyKind
from console.studies.models import Kind

KINDS: dict[str, StudyKind] = {
    Kind.COMPARISON: comparison.KIND,
    Kind.SEARCH: search.KIND,
    Kind.CAPACITY: capacity.KIND,
}
