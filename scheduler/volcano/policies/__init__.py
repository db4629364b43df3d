"""The plugins that advise on jobs and queues. Those that only filter or score nodes are rules in their tables."""

from scheduler.volcano.policies.ascend.policy import AscendNpu
from scheduler.volcano.policies.ascend.settings import PREFIX
from scheduler.volcano.policies.base import Policy
from scheduler.volcano.policies.capacity import Capacity
from scheduler.volcano.policies.conformance import Conformance
from scheduler.volcano.policies.drf import DominantResourceFairness
from scheduler.volcano.policies.gang import Gang
from scheduler.volcano.policies.nodegroup import NodeGroup
from scheduler.volcano.policies.overcommit import Overcommit
from scheduler.volcano.policies.pdb import DisruptionBudgets
from scheduler.volcano.policies.priority import Priority
from scheduler.volcano.policies.proportion import Proportion
from scheduler.volcano.policies.sla import ServiceLevel
from scheduler.volcano.policies.topology import NetworkTopology

POLICIES: dict[str, type[Policy]] = {
    "capacity": Capacity,
    "conformance": Conformance,
    "drf": DominantResourceFairness,
    "gang": Gang,
    "network-topology-aware": NetworkTopology,
    "nodegroup": NodeGroup,
    "overcommit": Overcommit,
    "pdb": DisruptionBudgets,
    "priority": Priority,
    "proportion": Proportion,
    "sla": ServiceLevel,
}


def policy_of(name: str) -> type[Policy] | None:
    return AscendNpu if name.startswith(PREFIX) else POLICIES.get(name)
