"""What one filter or scorer answers for each node."""

import numpy as np

from scheduler.framework.filter_failures import filter_failures
from scheduler.framework.fits import Fit
from scheduler.framework.ranking import Scores
from scheduler.model.columns import ALL
from tests.support.builders import model_pod


def scores(scorer, incoming, state):
    """Each node's weighted score."""
    state.expect([model_pod("incoming", incoming)])
    rows = np.arange(len(state.nodes))
    found = Scores(incoming, state, {"rule": scorer})
    totals = found.totals(rows).tolist()
    formula = found.formulas["rule"]
    if hasattr(formula, "of") and formula.scope.name != "CLUSTER":
        assert [formula.of(row) for row in rows.tolist()] == formula.of(ALL).tolist()
    return totals


def reasons(rule, incoming, state):
    """Each node's reasons for refusing, joined; empty if it is feasible."""
    state.expect([model_pod("incoming", incoming)])
    fit = Fit(incoming, state, {"plugin": {"rule": rule}})
    found = filter_failures(fit.checks, state.nodes.everywhere)
    joined = [
        ", ".join(failure.check.reason for failure in found if failure.nodes[row]) for row in range(len(state.nodes))
    ]
    assert [fit.admits(row) for row in range(len(joined))] == fit.mask().tolist() == [not reason for reason in joined]
    return joined
