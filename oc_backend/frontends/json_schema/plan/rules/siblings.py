"""Turns the rules that an object's properties carry into relations of the object.

A property with such a rule gives several plans: one in which it is null or absent, and one for each way in which it
has a value under the rule. There it is required, and so are its sources, which are not null.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.operations import parts_of
from oc_backend.frontends.json_schema.algebra.rules import ON_SIBLINGS, FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import NO_FORM, NOT_NULL, Relation, Ruled
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan

MOST_PLANS = 1024  # of one object. Each is a reading, until the text tells them apart.


def lift(planner: Planner, whole: ObjectPlan) -> list[ObjectPlan]:
    """The plans that together hold the objects, in which no value has a rule on a sibling."""
    plans = [whole]
    for key, node in whole.values.items():
        form = planner.algebra.form(node)
        if not any(map(_needs_own_plan, form.ruled)):
            continue
        rest = planner.node_of(*(part for part in parts_of(form) if not _needs_own_plan(part)))
        may_do_without = key not in whole.shape.required or planner.algebra.form(rest) != NO_FORM
        split = []
        for plan in plans:
            planner.algebra.spend((20 + len(whole.values)) * (1 + len(form.ruled)))
            if may_do_without:
                split.append(replace(plan, values={**plan.values, key: rest}))
            with_value = [_with_value(planner, plan, key, part) for part in form.ruled if _needs_own_plan(part)]
            split += filter(None, with_value)
        plans = split
        if len(plans) > MOST_PLANS:
            name, _, where = next(filter(_needs_own_plan, form.ruled)).rules[0]
            detail = "too many properties of one object have a rule on a sibling, and may be null or absent"
            raise UnsupportedError(detail, where, "Require some of them, or group them in objects of their own", name)
    return plans


def _needs_own_plan(part: Ruled) -> bool:
    """So does a value under `uniqueBy`, since its object may be opened only while one is left."""
    return any(rule.name in ON_SIBLINGS or rule.name == "uniqueBy" for rule in part.rules)


def _with_value(planner: Planner, plan: ObjectPlan, key: str, part: Ruled) -> ObjectPlan | None:
    algebra, shape = planner.algebra, plan.shape
    on_siblings = [rule for rule in part.rules if rule.name in ON_SIBLINGS]
    own = tuple(rule for rule in part.rules if rule.name not in ON_SIBLINGS)
    values = {**plan.values, key: planner.node_of(Ruled(own, part.form))}
    for rule in on_siblings:
        _check_source(plan, key, rule)
        values[rule.argument] = algebra.both(values[rule.argument], NOT_NULL)
        if algebra.is_plainly_empty(values[rule.argument]):
            return None
    if key not in shape.declared and key not in shape.required:  # Closing the object should leave such a plan out.
        shape = shape._replace(required_to_fail=(*shape.required_to_fail, key))
    required = tuple(dict.fromkeys((*shape.required, key, *(rule.argument for rule in on_siblings))))
    relations = (*plan.relations, *(Relation(key, name, source, where) for name, source, where in on_siblings))
    return replace(plan, shape=shape._replace(required=required), values=values, relations=relations)


def _check_source(plan: ObjectPlan, target: str, rule: FieldRule) -> None:
    keys, source = list(plan.values), rule.argument
    if source not in plan.shape.declared:
        raise MalformedError(f"the object has no property {source[:40]!r}", rule.where, keyword=rule.name)
    if keys.index(source) >= keys.index(target):
        detail = f"its source {source[:40]!r} does not come before its target {target[:40]!r}"
        raise MalformedError(detail, rule.where, "Declare the source first", rule.name)


def with_gates(plan: ObjectPlan, keys: Iterable[str]) -> ObjectPlan:
    """The plan in which these keys are required, and each is written before any that comes after it in the order."""
    shape = plan.shape
    listed = tuple(dict.fromkeys((*shape.listed_required, *keys)))
    required = tuple(dict.fromkeys((*shape.required, *listed)))
    ordered = dict.fromkeys((*plan.ordered, *shape.declared, *listed))
    values = {key: plan.values[key] for key in ordered} | plan.values
    shape = shape._replace(required=required, listed_required=listed)
    return replace(plan, shape=shape, values=values, ordered=ordered)
