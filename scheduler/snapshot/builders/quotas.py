"""ResourceQuotas and LimitRanges, by which the API server changes or refuses a new pod."""

from msgspec import field

from scheduler.snapshot.builders.metadata import Object, Quantities, Written


class ScopeRequirement(Written):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Written):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(Written):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = field(default_factory=ScopeSelector)


class ResourceQuotaStatus(Written):
    used: Quantities = {}


class ResourceQuotaObject(Object):
    spec: ResourceQuotaSpec = field(default_factory=ResourceQuotaSpec)
    status: ResourceQuotaStatus = field(default_factory=ResourceQuotaStatus)


class LimitRangeItem(Written):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class LimitRangeSpec(Written):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRangeObject(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)
