"""Plans `uniqueBy`: each item gets that rule on the property's own value.

Where those values could be used up, the item is *scarce*, and side memory lets it begin only while one is left. So
all that is decided here is that the items which must come have enough.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.operations import widened, with_rules
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import ANY_FORM, Arrays, Node, Objects, objects_form
from oc_backend.frontends.json_schema.plan import arrays, objects
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, ObjectPlan
from oc_backend.frontends.json_schema.plan.rules import parts


class Scarce(NamedTuple):
    """The values of an object's property under `uniqueBy`, where there are only so many."""

    rule: FieldRule
    node: Node


def _undecided(rule: FieldRule, detail: str, hint: str) -> UnsupportedError:
    return UnsupportedError(f"its values could be used up, and {detail}", rule.where, hint, "uniqueBy")


def scarce_in(planner: Planner, plan: ObjectPlan) -> Scarce | None:
    found = []
    for key in plan.shape.required:
        node = plan.values[key]
        ruled = [part for each in parts.plans_of(planner, node) for part in each.ruled]
        rules = {rule.argument: rule for part in ruled for rule in part.named("uniqueBy")}
        if rules and key not in plan.echoes and not planner.is_inexhaustible(node):
            found += [Scarce(rule, node) for rule in rules.values()]
    if len(found) > 1:
        raise _undecided(found[1].rule, "so could those of another uniqueBy", "Keep one of them")
    if found and any(each.arrays or each.objects for each in parts.plans_of(planner, found[0].node)):
        raise _undecided(found[0].rule, "some are arrays or objects", "Use a string or a number")
    return found[0] if found else None


def scarce_of(planner: Planner, item: Node) -> list[Scarce | None]:
    """For each way to write an item, what it needs a value of, or None if it can always be written."""
    found: list[Scarce | None] = []
    for plan in parts.plans_of(planner, item):
        found += [None] if plan.has_scalars() or any(arrays.is_possible(planner, each) for each in plan.arrays) else []
        # While a recursive item is being planned, it is not yet known to be possible.
        written = objects.written(planner, plan) or (plan.objects if planner.planning else [])
        found += [scarce_in(planner, each) for each in written]
    return found


def plan(planner: Planner, shape: Arrays) -> list[ArrayPlan]:
    algebra = planner.algebra
    for rule in shape.unique_by:
        _check_property(planner, shape, rule)
        if rule not in planner.markers:
            marked = Objects({rule.argument: Node(with_rules(ANY_FORM, (rule,)), where=rule.where)})
            planner.markers[rule] = Node(objects_form(marked))
        prefix = tuple(algebra.both(node, planner.markers[rule]) for node in shape.prefix)
        shape = shape._replace(prefix=prefix, rest=algebra.both(shape.rest, planner.markers[rule]))
    if shape.unique_at and not shape.prefix and _is_always_marked(planner, shape):
        shape = shape._replace(unique_at="")
    return [done for array in arrays.plan(planner, shape) if (done := _with_enough(planner, array))]


def _check_property(planner: Planner, shape: Arrays, rule: FieldRule) -> None:
    algebra = planner.algebra
    items = [algebra.form(node) for node in (*shape.prefix, shape.rest)]
    for part in (part for item in items for part in item.ruled):
        if part.form.objects and any(each.name == "refersTo" for each in part.rules):
            raise UnsupportedError("the items are references", rule.where, "Refer to their ids", "uniqueBy")
    shapes = [each for item in items for each in widened(algebra, item).objects]
    is_named = any(rule.argument in each.properties or rule.argument in each.required for each in shapes)
    is_open = bool(shapes) and not any(each.lists_properties for each in shapes)
    if not is_named and not is_open and any(item.has_shapes or item.ruled for item in items):
        raise MalformedError(f"the items have no property {rule.argument[:40]!r}", rule.where, keyword="uniqueBy")


def _is_always_marked(planner: Planner, shape: Arrays) -> bool:
    """Whether every item has a value under `uniqueBy`, so that no two items can be equal."""
    algebra, key = planner.algebra, shape.unique_by[0].argument
    item = widened(algebra, algebra.form(shape.rest)).written
    return not (item.has_scalars or item.arrays) and all(
        key in each.required and parts.are_all_under(planner, each.properties[key], "uniqueBy") for each in item.objects
    )


def _with_enough(planner: Planner, array: ArrayPlan) -> ArrayPlan | None:
    """None if there are fewer values than items that must have one."""
    shape, needed = array.shape, arrays.most_needed(array)
    is_uniform = len(array.choices) == 1 and not shape.contains
    if needed < 2 and is_uniform:
        return array
    for item in dict.fromkeys(choice.node for choices in array.choices for choice in choices):
        ways = scarce_of(planner, item)
        scarce = [each for each in ways if each]
        if not scarce:
            continue
        rule = scarce[0].rule
        if len(scarce) < len(ways):
            if shape.unique_at:
                raise _undecided(rule, "items without one must differ too", "Drop uniqueItems, or require the property")
            continue
        values = planner.algebra.either(each.node for each in scarce)
        if is_uniform and parts.is_reference(planner, values):
            return replace(array, reference=values)
        if planner.few_values(values, needed - 1) is not None:
            if is_uniform:
                return None
            raise _undecided(rule, "not all items are alike", "Drop prefixItems and contains, or allow more values")
    return array
