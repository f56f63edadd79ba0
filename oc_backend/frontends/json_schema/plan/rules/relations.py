"""Decides at compile time all that can be decided about an object's relations.

Afterwards each source and target is there for certain, each group of equal values is one value and its echoes, and each
target has a value whatever its sources hold. So side memory need never look past one value.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import Any

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.constants import constant
from oc_backend.frontends.json_schema.algebra.rules import ORDER_NAMES, ORDERS, FieldRule, Order, mirrored
from oc_backend.frontends.json_schema.algebra.shapes import ANY_FORM, NEVER, Relation, Ruled
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan
from oc_backend.frontends.json_schema.plan.rules import orders, parts, siblings

_FEW_VALUES = 64  # of a target, for each to get a plan of its own
_FEW_REFERENCES = 4  # likewise, where each value then needs a pool


def resolve(planner: Planner, whole: ObjectPlan) -> list[ObjectPlan]:
    """The plans that together hold the objects which meet the plan's relations, and the rules on its properties."""
    plans = [_with_imports(planner, whole)] if whole.shape.relations else [whole]
    if planner.algebra.has_rules:
        plans = [part for plan in plans for part in siblings.lift(planner, plan)]
    if not any(plan.relations for plan in plans):
        return plans
    plans = [_with_sources_first(part) for plan in plans for part in _by_presence(planner, plan)]
    merged = [_merge_equals(planner, plan) for plan in plans]
    plans = [_with_sources_first(plan) for plan in merged if plan]  # Merging may have made a target a source.
    for target in reversed(whole.values):
        plans = [part for plan in plans for part in _settle(planner, plan, target)]
    return plans


def _with_imports(planner: Planner, plan: ObjectPlan) -> ObjectPlan:
    """A relation with an import is a rule on its target, and one that null does not pass."""
    values = dict(plan.values)
    for target, operator, name, where in (relation for relation in plan.shape.relations if relation.imports):
        ruled = planner.node_of(Ruled((FieldRule(operator, name, where),), ANY_FORM))
        values[target] = planner.algebra.both(values[target], ruled)
    return replace(plan, values=values, relations=tuple(each for each in plan.shape.relations if not each.imports))


def _by_presence(planner: Planner, plan: ObjectPlan) -> list[ObjectPlan]:
    """Each target is absent, or else it and its sources are required."""
    places = {key: place for place, key in enumerate(plan.values)}
    targets = {relation.target for relation in plan.relations}
    plans = [plan]
    for target in sorted(targets, key=places.__getitem__, reverse=True):
        sources = [each.other for each in plan.relations if each.target == target]
        split = []
        for part in plans:
            planner.algebra.spend(20 + len(places))
            if target not in part.shape.required:
                left = tuple(relation for relation in part.relations if relation.target != target)
                split.append(replace(part, values={**part.values, target: NEVER}, relations=left))
            if all(places[source] < places[target] for source in sources):
                required = tuple(dict.fromkeys((*part.shape.required, target, *sources)))
                split.append(replace(part, shape=part.shape._replace(required=required)))
        plans = split
    return plans


def _merge_equals(planner: Planner, plan: ObjectPlan) -> ObjectPlan | None:
    """The first of each group of equal properties takes on the schemas and relations of all."""
    places = {key: place for place, key in enumerate(plan.values)}
    leaders = {key: key for relation in plan.relations for key in (relation.target, relation.other)}
    for target, operator, source, _ in plan.relations:
        if operator == "equal":
            first, last = sorted((leaders[source], leaders[target]), key=places.__getitem__)
            leaders = {key: first if leader == last else leader for key, leader in leaders.items()}
    echoes = {key: leader for key, leader in leaders.items() if key != leader}
    values = dict(plan.values)
    for key, leader in echoes.items():
        for part in planner.algebra.form(values[key]).ruled:
            for rule in (rule for rule in part.rules if rule.name == "uniqueBy"):
                raise UnsupportedError("the property repeats another", rule.where, "Name that one", rule.name)
        values[leader] = planner.algebra.both(values[leader], values[key])
    left = []
    for target, operator, source, where in plan.relations:
        target, source = leaders[target], leaders[source]
        if source == target:
            if operator == "notEqual" or (operator in ORDERS and ORDERS[operator].is_strict):
                return None
        elif places[source] < places[target]:
            left.append(Relation(target, operator, source, where))
        else:
            left.append(Relation(source, mirrored(operator), target, where))
    for target, operator, source, where in plan.relations:
        if operator in ORDERS:
            orders.keep_comparable(planner, values, Relation(leaders[target], operator, leaders[source], where))
    echo_places = {each.target: each.where for each in plan.relations if each.operator == "equal"}
    where = next(iter(echo_places.values()), "")
    echoing = {key: Relation(key, "equal", leader, echo_places.get(key, where)) for key, leader in echoes.items()}
    return replace(plan, values=values, echoes=echoing, relations=tuple(left))


def _with_sources_first(plan: ObjectPlan) -> ObjectPlan:
    sources = [each.other for each in plan.relations]
    return siblings.with_gates(plan, sources) if sources else plan


def _settle(planner: Planner, plan: ObjectPlan, target: str) -> list[ObjectPlan]:
    """The plans in which the target has a value whatever its sources hold. Later targets are settled already."""
    own = _simplified([each for each in plan.relations if each.target == target])
    if not own:
        return [plan]
    planner.algebra.spend(20)
    plan = replace(plan, relations=(*(each for each in plan.relations if each.target != target), *own))
    node, most = plan.values[target], _FEW_VALUES
    only_differs = all(each.operator == "notEqual" for each in own)
    is_distinct = parts.are_all_under(planner, node, "uniqueBy")
    if parts.are_all_under(planner, node, "refersTo"):
        if only_differs and not is_distinct and _are_distinct_members(planner, plan, own):
            return [plan]  # `counts` sees to it that the set has enough values.
        node, most = parts.without(planner, node, "refersTo"), _FEW_REFERENCES
    elif only_differs and not is_distinct:
        values = planner.few_values(node, len(own))
        return [plan] if values is None else _by_value(planner, plan, own, values)
    elif not planner.solve(node) and not only_differs:
        return []
    elif only_differs and planner.is_inexhaustible(node):
        return [plan]
    elif not is_distinct and (narrowed := orders.narrow_sources(planner, plan, own)):
        return [narrowed]
    values = planner.all_values(node, most)
    if values is None:
        detail = "with this property's other rules, some values of its source might leave it none"
        hint = f"Drop one of the rules, or give the property at most {most} values"
        raise UnsupportedError(detail, own[-1].where, hint, own[-1].operator)
    return _by_value(planner, plan, own, values)


def _simplified(relations: list[Relation]) -> list[Relation]:
    """Each relation of one target once. An order makes a `notEqual` with the same source needless, by being strict."""
    found = {(each.operator, each.other): each for each in relations}
    for operator, source in list(found):
        if operator in ORDERS and any(each.operator == "notEqual" and each.other == source for each in relations):
            strict = ORDER_NAMES[Order(ORDERS[operator].rises, is_strict=True)]
            found.pop(("notEqual", source), None)
            found[operator, source] = found[operator, source]._replace(operator=strict)
    return list(found.values())


def _are_distinct_members(planner: Planner, plan: ObjectPlan, own: list[Relation]) -> bool:
    """Whether the target is one reference, and its sources are members of sets that all differ from each other."""
    differing = {frozenset((each.target, each.other)) for each in plan.relations if each.operator == "notEqual"}
    sources = [each.other for each in own]
    return (
        parts.is_reference(planner, plan.values[own[0].target])
        and all(parts.are_all_under(planner, plan.values[key], "refersTo", "defines") for key in sources)
        and all(frozenset(pair) in differing for pair in combinations(sources, 2))
    )


def _by_value(planner: Planner, plan: ObjectPlan, own: list[Relation], values: list[Any]) -> list[ObjectPlan]:
    """A plan for each of the target's values, in which the sources are narrowed to those that it suits."""
    algebra, target = planner.algebra, own[0].target
    left = tuple(relation for relation in plan.relations if relation.target != target)
    split = []
    for value in values:
        algebra.spend(20)
        taken = constant(algebra, value)
        narrowed = {**plan.values, target: algebra.both(plan.values[target], taken)}
        for _, operator, source, _ in own:
            suited = algebra.negate(taken) if operator == "notEqual" else orders.sources_for(value, ORDERS[operator])
            narrowed[source] = algebra.both(narrowed[source], suited)
        split.append(replace(plan, values=narrowed, relations=left))
    return split
