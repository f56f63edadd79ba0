"""The class of each stateful rule, by the name that a `Check` gives it."""

from oc_backend.core.rules.equal import Equal
from oc_backend.core.rules.not_equal import NotEqual
from oc_backend.core.rules.not_member_of import NotMemberOf
from oc_backend.core.rules.unique_items import UniqueItems
from oc_backend.core.rules.unique_keys import UniqueKeys

RULES = {
    "equal": Equal,
    "notEqual": NotEqual,
    "notMemberOf": NotMemberOf,
    "uniqueItems": UniqueItems,
    "uniqueKeys": UniqueKeys,
}
