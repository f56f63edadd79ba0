"""The names of the rules on a field, by what each looks at."""

from __future__ import annotations

from typing import NamedTuple


class Order(NamedTuple):
    rises: bool  # the target lies above its source
    is_strict: bool


ORDERS = {
    "greaterThan": Order(rises=True, is_strict=True),
    "atLeast": Order(rises=True, is_strict=False),
    "lessThan": Order(rises=False, is_strict=True),
    "atMost": Order(rises=False, is_strict=False),
}
ORDER_NAMES = {order: name for name, order in ORDERS.items()}

ON_IMPORTS = ("memberOf", "notMemberOf", "quoteOf")
ON_SIBLINGS = ("equal", "notEqual", *ORDERS)
ON_SETS = ("defines", "refersTo")
NAMES = (*ON_IMPORTS, *ON_SIBLINGS, *ON_SETS, "uniqueBy")


class FieldRule(NamedTuple):
    name: str
    argument: str  # the name of an import, a property or a set
    where: str


def mirrored(operator: str) -> str:
    """The relation that holds with its two sides swapped."""
    order = ORDERS.get(operator)
    return operator if order is None else ORDER_NAMES[Order(not order.rises, order.is_strict)]
