"""ResourceQuotas and LimitRanges, by which the API server changes or refuses a new pod."""

from msgspec import field

from scheduler.formats.objects.metadata import ApiStruct, Object, Quantities


class ScopeRequirement(ApiStruct):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(ApiStruct):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class ResourceQuotaSpec(ApiStruct):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = field(default_factory=ScopeSelector)


class ResourceQuotaStatus(ApiStruct):
    used: Quantities = {}


class ResourceQuotaObject(Object):
    spec: ResourceQuotaSpec = field(default_factory=ResourceQuotaSpec)
    status: ResourceQuotaStatus = field(default_factory=ResourceQuotaStatus)


class LimitRangeItem(ApiStruct):
    type: str = ""
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}


class LimitRangeSpec(ApiStruct):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRangeObject(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)
