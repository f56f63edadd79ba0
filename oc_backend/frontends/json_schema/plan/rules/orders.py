"""Narrows the sources of a target that must lie above or below them, to the values that leave it one.

With bounds on one side only, the target's farthest value suits every source that any does. Between two bounds, the
value of one of them will do, and the two must then be in order themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.numbers import Bound, Number, Numbers, exact
from oc_backend.frontends.json_schema.algebra.operations import widened
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS, ORDER_NAMES, ORDERS, Order
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, TYPE_NODES, Form, Node, Relation
from oc_backend.frontends.json_schema.algebra.strings import Strings, StringTest
from oc_backend.frontends.json_schema.plan import numerals
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, ObjectPlan, Plan
from oc_backend.frontends.json_schema.plan.rules import moments, parts
from oc_backend.frontends.json_schema.plan.rules.moments import Moment
from oc_backend.frontends.json_schema.plan.rules.within import is_within, strings_of
from oc_backend.grammar import expr


def _kinds(planner: Planner, node: Node) -> dict[str, Node]:
    """The kinds of value with an order that the node has, each with a node that keeps to it."""
    form = widened(planner.algebra, planner.algebra.form(node)).written
    found = {"number": TYPE_NODES["number"]} if form.numbers else {}
    for test in (test for shape in form.strings for test in shape.tests):
        if test.format_name in moments.WIDTHS:
            found[test.format_name] = Node(Form(strings=(Strings((test,)),)))
    return found


def keep_comparable(planner: Planner, values: dict[str, Node], relation: Relation) -> None:
    """Narrows the values of the relation's two keys to the kind that they have in common."""
    algebra, keys = planner.algebra, (relation.target, relation.other)
    if any(algebra.is_plainly_empty(values[key]) for key in keys):
        values.update(dict.fromkeys(keys, NEVER))
        return
    ours, theirs = (_kinds(planner, values[key]) for key in keys)
    shared = [kind for kind in ours if kind in theirs]
    if not shared:
        detail = "both properties must be numbers, or strings of the same format: date, time or date-time"
        raise MalformedError(detail, relation.where, keyword=relation.operator)
    if len(shared) > 1:
        detail = f"the properties could be compared as {' or as '.join(shared)}"
        raise UnsupportedError(detail, relation.where, "Give them one type", relation.operator)
    for key in keys:
        values[key] = algebra.both(values[key], ours[shared[0]])


def sources_for(value: Any, order: Order) -> Node:
    """The values to which a target with this value stands in the order."""
    opposite = Order(not order.rises, order.is_strict)
    if isinstance(value, str | Moment):
        texts = moments.beyond(Moment.of(value) if isinstance(value, str) else value, opposite)
        return Node(Form(strings=(Strings((StringTest(texts, expr.negate(texts)),)),)))
    bound = Bound(value if isinstance(value, Fraction) else exact(value), excluded=order.is_strict)
    return Node(Form(numbers=(Numbers(high=bound) if order.rises else Numbers(low=bound),)))


def narrow_sources(planner: Planner, plan: ObjectPlan, own: list[Relation]) -> ObjectPlan | None:
    """`own` are all the relations of one live target. None if it is not known which sources leave it a value."""
    node = plan.values[own[0].target]
    for part in planner.algebra.form(node).ruled:
        names = {rule.name for rule in part.rules}
        if planner.imports is None and not names.isdisjoint(ON_IMPORTS):
            raise NeedsImports
        if "quoteOf" in names:
            return None
    if not all(each.operator in ORDERS for each in own):
        return None
    lower = [each for each in own if ORDERS[each.operator].rises]
    upper = [each for each in own if not ORDERS[each.operator].rises]
    targets = parts.plans_of(planner, node)
    if lower and upper:
        return _between(planner, plan, lower, upper, targets)
    (kind,) = _kinds(planner, node)
    if kind in ("time", "date-time") and len({each.other for each in own}) > 1:
        return None  # They might have two offsets.
    values = dict(plan.values)
    for _, operator, source, _ in own:
        order = ORDERS[operator]
        if not order.is_strict and is_within(planner, parts.plans_of(planner, values[source]), targets):
            continue
        farthest: Number | Moment | None
        if kind == "number":
            farthest = _farthest_number(targets, order.rises)
        elif (farthest := moments.extreme(planner.algebra, strings_of(targets), kind, order.rises)) is None:
            return None
        values[source] = planner.algebra.both(values[source], sources_for(farthest, order))
    return replace(plan, values=values)


def _farthest_number(plans: Sequence[Plan], rises: bool) -> Number:
    listed: list[Number] = [value for plan in plans for value in plan.constants]
    shapes = [shape for plan in plans for shape in plan.numbers]
    return max([*listed, *map(numerals.highest, shapes)]) if rises else min([*listed, *map(numerals.lowest, shapes)])


def _between(
    planner: Planner, plan: ObjectPlan, lower: list[Relation], upper: list[Relation], targets: Sequence[Plan]
) -> ObjectPlan | None:
    def will_do(relation: Relation) -> bool:
        sources = parts.plans_of(planner, plan.values[relation.other])
        return not ORDERS[relation.operator].is_strict and is_within(planner, sources, targets)

    places = {key: place for place, key in enumerate(plan.values)}
    implied, values = [], dict(plan.values)
    for low, high in ((low, high) for low in lower for high in upper):
        if not will_do(low) and not will_do(high):
            return None
        is_strict = ORDERS[low.operator].is_strict or ORDERS[high.operator].is_strict
        source, target = sorted((low.other, high.other), key=places.__getitem__)
        if source != target:
            implied.append(Relation(target, ORDER_NAMES[Order(target == high.other, is_strict)], source, high.where))
        elif is_strict:
            values[source] = NEVER
    return replace(plan, values=values, relations=(*plan.relations, *implied))
