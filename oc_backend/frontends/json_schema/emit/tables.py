"""Makes the table by which the frame judges an object's keys."""

from __future__ import annotations

from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.algebra.strings import encodable
from oc_backend.frontends.json_schema.plan import conditions, objects
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ABSENT, Case, Conditions, ObjectPlan, Others
from oc_backend.grammar.objects import Effect, ObjectTable


class Keys(NamedTuple):
    table: ObjectTable
    kinds: dict[str, list[Node]]  # the kinds of value of each key that a condition speaks of


def keys_of(planner: Planner, plan: ObjectPlan, classes: list[Others]) -> Keys:
    """For a possible plan, with these classes of undeclared keys."""
    live, shape = planner.live, plan.shape
    tracked = plan.conditions and conditions.with_live_cases(plan.conditions, live)
    usable = conditions.usable_kinds(tracked) if tracked else {}
    keys, dead = list(plan.values), []
    if tracked or not live.issuperset(plan.values.values()):
        is_live = {key: bool(usable[key]) if key in usable else node in live for key, node in plan.values.items()}
        keys, dead = [key for key in keys if is_live[key]], [key for key in keys if not is_live[key]]
    if planner.options.property_order == "flexible" and not shape.order:
        ordered, gating = 0, _flexible_gates(plan)
    else:
        ordered = sum(key in plan.ordered for key in keys) if dead or shape.order else len(plan.ordered)
        gating = {key for key in shape.required if key in plan.ordered}
    table = ObjectTable(
        keys,
        ordered,
        [place for place, key in enumerate(keys) if key in gating] if gating else (),
        shape.required,
        shape.least,
        shape.most,
        objects.count_others(planner, plan, classes, shape.least),
        plan.witnesses,
        encodable(dead) if dead else (),
    )
    if not tracked:
        return Keys(table, {})
    kinds = {key: [tracked.kinds[key][kind] for kind in some] for key, some in usable.items()}
    counts = [len(cases) for cases in tracked.cases]
    return Keys(table._replace(conditions=counts, effects=_effects(keys, tracked, usable)), kinds)


def _flexible_gates(plan: ObjectPlan) -> set[str]:
    """The keys under `required`, and those that a relation needs in their order."""
    shape = plan.shape
    gating = set(shape.listed_required)
    for relation in shape.relations:
        if not relation.imports:
            gating.update(key for key in (relation.other, relation.target) if key in shape.required)
    return gating


def _effects(keys: list[str], tracked: Conditions, usable: dict[str, list[int]]) -> list[Effect]:
    def striking(cases: list[Case], key: str, outcome: int) -> int:
        return sum(1 << index for index, case in enumerate(cases) if not case[key] & outcome)

    places = {key: place for place, key in enumerate(keys)}
    effects = [
        Effect(
            places[key],
            condition,
            striking(cases, key, ABSENT),
            [striking(cases, key, conditions.kind_bit(kind)) for kind in usable[key]],
        )
        for condition, cases in enumerate(tracked.cases)
        for key in cases[0]
        if key in places
    ]
    return sorted(effects, key=lambda effect: effect.key)
