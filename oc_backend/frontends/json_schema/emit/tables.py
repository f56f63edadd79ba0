"""Makes the table by which the frame judges an object's keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.algebra.strings import encodable
from oc_backend.frontends.json_schema.plan import conditions, objects
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ABSENT, Case, Conditions, ObjectPlan, Others
from oc_backend.grammar.objects import Effect, ObjectTable


def table_of(planner: Planner, plan: ObjectPlan, classes: list[Others]) -> tuple[ObjectTable, dict[str, list[Node]]]:
    """The table of a possible plan, and the kinds of value of each key that a condition speaks of."""
    live, shape = planner.live, plan.shape
    tracked = plan.conditions and conditions.with_live_cases(plan.conditions, live)
    usable = conditions.usable_kinds(tracked) if tracked else {}
    keys, dead = tuple(plan.values), []
    if tracked or not objects.all_values_live(planner, plan):
        is_live = {key: bool(usable[key]) if key in usable else node in live for key, node in plan.values.items()}
        keys, dead = tuple([key for key in keys if is_live[key]]), [key for key in keys if not is_live[key]]
    gates: Sequence[str]
    if planner.property_order != "flexible" or shape.order:
        ordered = sum([key in plan.ordered for key in keys]) if dead or shape.order else len(plan.ordered)
        gates = [key for key in shape.required if key in plan.ordered]
    else:
        ordered, gates = 0, shape.listed_required
        if shape.relations:  # A source must come before its target.
            related = {key for each in shape.relations if not each.imports for key in (each.other, each.target)}
            gates = (*gates, *related.intersection(shape.required))
    others = objects.count_others(planner, plan, classes, shape.least) if classes else 0
    banned = encodable(dead) if dead else ()
    table = ObjectTable(keys, ordered, gates, shape.required, shape.least, shape.most, others, plan.witnesses, banned)
    if not tracked:
        return table, {}
    kinds = {key: [tracked.kinds[key][kind] for kind in some] for key, some in usable.items()}
    counts = [len(cases) for cases in tracked.cases]
    return replace(table, conditions=counts, effects=_effects(keys, tracked, usable)), kinds


def _effects(keys: Sequence[str], tracked: Conditions, usable: dict[str, list[int]]) -> list[Effect]:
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
