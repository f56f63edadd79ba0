"""The class of each stateful rule, by the name that a `Check` gives it."""

cimport cython

from oc_backend.core.rules.rule cimport Rule

from oc_backend.core.rules.kinds.defines import Defines, NewPool
from oc_backend.core.rules.kinds.equal import Equal
from oc_backend.core.rules.kinds.not_equal import NotEqual
from oc_backend.core.rules.kinds.not_member_of import NotMemberOf
from oc_backend.core.rules.kinds.order import Order
from oc_backend.core.rules.kinds.refers_to import RefersTo
from oc_backend.core.rules.kinds.unique_by import UniqueBy, ValueLeft
from oc_backend.core.rules.kinds.unique_items import UniqueItems
from oc_backend.core.rules.kinds.unique_keys import UniqueKeys


# A lexeme enforces each of these two by itself, so they have only to say why.
@cython.internal
cdef class MemberOf(Rule):
    reason = "memberOf: no imported value goes on like that"


@cython.internal
cdef class QuoteOf(Rule):
    reason = "quoteOf: no passage of the import goes on like that"


RULES = {
    **dict.fromkeys(["greaterThan", "atLeast", "lessThan", "atMost"], Order),
    "defines": Defines,
    "equal": Equal,
    "memberOf": MemberOf,
    "newPool": NewPool,
    "notEqual": NotEqual,
    "notMemberOf": NotMemberOf,
    "quoteOf": QuoteOf,
    "refersTo": RefersTo,
    "uniqueBy": UniqueBy,
    "uniqueItems": UniqueItems,
    "uniqueKeys": UniqueKeys,
    "valueLeft": ValueLeft,
}
