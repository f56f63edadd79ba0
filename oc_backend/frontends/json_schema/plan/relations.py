"""Decides at compile time all that can be decided about an object's relations.

Afterwards each source and target is there for certain, each group of equal values is one value and its echoes, and each
target that must differ has more values than its sources can take. So side memory need never look past one value.
"""

from __future__ import annotations

from dataclasses import replace

from oc_backend.frontends.json_schema.algebra.constants import constant
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, Relation
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, ObjectPlan


def resolve(planner: Planner, plan: ObjectPlan) -> list[ObjectPlan]:
    """The plans that together hold the objects which meet the plan's relations."""
    plan.relations = plan.shape.relations
    if planner.imports is not None:
        plan = _with_imports(planner, plan)
    merged = [_merge_equals(planner, part) for part in _by_presence(planner, plan)]
    return [done for part in merged if part for done in _by_value(planner, part)]


def _with_imports(planner: Planner, plan: ObjectPlan) -> ObjectPlan:
    """With the imports at hand, membership is a part of the target's schema."""
    assert planner.imports is not None
    algebra = planner.algebra
    for target, operator, name, _ in (relation for relation in plan.relations if relation.imports):
        members = constant(algebra, *planner.imports[name])
        plan.values[target] = algebra.both(
            plan.values[target], members if operator == "memberOf" else algebra.negate(members)
        )
    return replace(plan, relations=tuple(relation for relation in plan.relations if not relation.imports))


def _by_presence(planner: Planner, plan: ObjectPlan) -> list[ObjectPlan]:
    """Each target of a capture is absent, or else it and its sources are required."""
    places = {key: place for place, key in enumerate(plan.values)}
    targets = {relation.target for relation in plan.relations if not relation.imports}
    plans = [plan]
    for target in sorted(targets, key=places.__getitem__, reverse=True):
        sources = [each.other for each in plan.relations if each.target == target and not each.imports]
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
        values[leader] = planner.algebra.both(values[leader], values[key])
    left = []
    for relation in plan.relations:
        if relation.imports:
            left.append(relation._replace(target=leaders[relation.target]))
        elif relation.operator == "notEqual":
            source, target = sorted((leaders[relation.other], leaders[relation.target]), key=places.__getitem__)
            if source == target:
                return None
            left.append(Relation(target, "notEqual", source, relation.where))
    return replace(plan, values=values, echoes=echoes, relations=tuple(left))


def _by_value(planner: Planner, whole: ObjectPlan) -> list[ObjectPlan]:
    """Where its sources could take all of a target's values, the target's value is chosen first."""
    algebra = planner.algebra
    targets = {relation.target for relation in whole.relations}
    plans = [whole]
    for target in (key for key in reversed(whole.values) if key in targets):
        own = [relation for relation in whole.relations if relation.target == target]
        sources = {relation.other for relation in own if not relation.imports}
        if any(relation.operator == "memberOf" for relation in own):
            continue  # Its slot counts the values when they are bound.
        split = []
        for plan in plans:
            algebra.spend(20)
            values = planner.few_values(plan.values[target], len(sources))
            if any(relation.imports for relation in own) and not planner.is_inexhaustible(plan.values[target]):
                raise NeedsImports
            if values is None:
                split.append(plan)
            for value in values or ():
                taken = constant(algebra, value)
                narrowed = {key: algebra.both(plan.values[key], algebra.negate(taken)) for key in sources}
                narrowed[target] = algebra.both(plan.values[target], taken)
                left = tuple(relation for relation in plan.relations if relation.target != target)
                split.append(replace(plan, values=plan.values | narrowed, relations=left))
        plans = split
    return plans
