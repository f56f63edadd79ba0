"""Plans the conditions that an object keeps aside, so that its frame can track them without dead ends.

Each key's values are split into *kinds*, so a case comes down to the *outcomes* that it allows for each key: absence,
or one of the kinds. The frame strikes cases out as keys are written, and allows whatever leaves each condition a case.
That is exact if the conditions are independent. So conditions that share a key are merged into one, unless the key has
an outcome that harms none of them, which can always be chosen.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.conditions import MOST_CASES
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Condition, Node, Objects
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ABSENT, Case, Conditions, ObjectPlan

_MOST_KINDS = 8  # Each costs a terminal with all of the object's keys.


class _Limit(NamedTuple):
    """What a case asks of a key."""

    may_be_absent: bool
    value: Node


def kind_bit(kind: int) -> int:
    return 2 << kind


def track(planner: Planner, plan: ObjectPlan) -> Sequence[Condition]:
    """Sets the plan's conditions, or else gives those of its shape that must be multiplied out first."""
    given = plan.shape.conditions
    limits = _limits(planner, plan)
    users: defaultdict[str, list[int]] = defaultdict(list)  # the conditions that speak of each key
    for index, each_case in enumerate(limits):
        for key in each_case[0]:
            users[key].append(index)
    kinds: dict[str, list[Node]] = {}
    tables: list[list[Case]] = [[{} for _ in cases] for cases in limits]
    for key, indices in users.items():
        asked = {index: [case[key] for case in limits[index]] for index in indices}
        split = _split(planner, plan.values[key], [[node for _, node in each] for each in asked.values()])
        if split is None:
            return [given[index] for index in indices]
        kinds[key] = [kind for kind, _ in split]
        for index, each in asked.items():
            for case, (may_be_absent, node) in zip(tables[index], each, strict=True):
                case[key] = sum(kind_bit(kind) for kind, (_, within) in enumerate(split) if node in within)
                case[key] |= ABSENT if may_be_absent and key not in plan.shape.required else 0
    tables = [_simplified(cases) for cases in tables]
    groups = _groups(planner, kinds, users, tables)
    merged = []
    for group in groups:
        cases = tables[group[0]]
        for index in group[1:]:
            planner.algebra.spend(len(cases) ** 2 * len(tables[index]))
            cases = _simplified([_both(ours, theirs) for ours in cases for theirs in tables[index]])
            if len(cases) > MOST_CASES:
                return [given[index] for index in group]
        merged.append(cases)
    plan.conditions = Conditions(kinds, merged)
    return ()


def _limits(planner: Planner, plan: ObjectPlan) -> list[list[dict[str, _Limit]]]:
    """For each case of each condition, what it asks of each key that the condition speaks of.

    This also does what `narrow` and closing would do to the cases if they were shapes of their own.
    """
    shape = plan.shape
    closed = not planner.options.additional_properties and bool(shape.declared) and not shape.speaks_of_others
    listed = {*shape.declared, *shape.required}
    askers: defaultdict[str, set[Condition]] = defaultdict(set)
    for condition in shape.conditions:
        for case in condition.cases:
            for key in _wanted(case):
                askers[key].add(condition)
    found = []
    for condition in shape.conditions:
        keys = {key: None for case in condition.cases for key in (*case.properties, *case.required)}
        planner.algebra.spend(4 * len(condition.cases) * (1 + len(keys)))
        cases: list[dict[str, _Limit]] = []
        needy: list[dict[str, _Limit]] = []  # These need a key that closing would forbid.
        for case in condition.cases:
            unlisted = [key for key in keys if key not in listed and key not in _wanted(case)]
            limit = {key: _Limit(key not in case.required, case.properties.get(key, ANY)) for key in keys}
            for key in case.spoiled:
                if key not in shape.declared and key not in case.declared and plan.values[key] is ANY:
                    limit[key], planner.dropped_spoiled = limit[key]._replace(value=NEVER), True
            is_needy = False
            for key in unlisted if closed else ():
                if not askers[key] - {condition}:  # Else another condition may call for it.
                    is_needy |= key in case.required
                    limit[key] = limit[key] if key in case.required else _Limit(True, NEVER)
            (needy if is_needy else cases).append(limit)
        found.append(cases or needy)
    return found


def _wanted(case: Objects) -> set[str]:
    return {*case.declared, *case.listed_required, *(key for key in case.required if key not in case.required_to_fail)}


def _split(planner: Planner, whole: Node, asked: list[list[Node]]) -> list[tuple[Node, set[Node]]] | None:
    """A key's kinds, each with the nodes that it lies within, or None if there are too many.

    `asked` has the key's node in each case of each condition. A kind that some condition never allows is left out.
    """
    algebra = planner.algebra
    kinds = [(whole, {ANY})]
    done = {ANY, NEVER}
    for nodes in asked:
        for node in nodes:
            if node not in done:
                opposite = algebra.negate(node)
                done |= {node, opposite}
                algebra.spend(8 * len(kinds))
                halves = [
                    (algebra.both(kind, half), {*within, half}) for kind, within in kinds for half in (node, opposite)
                ]
                kinds = [(kind, within) for kind, within in halves if not algebra.is_plainly_empty(kind)]
                if len(kinds) > _MOST_KINDS:
                    return None
        kinds = [(kind, within) for kind, within in kinds if not within.isdisjoint(nodes)]
    return kinds


def _both(ours: Case, theirs: Case) -> Case:
    return ours | {key: outcomes & ours.get(key, outcomes) for key, outcomes in theirs.items()}


def _covers(wide: Case, narrow: Case, but: str | None = None) -> bool:
    return all(key == but or not outcomes & ~wide[key] for key, outcomes in narrow.items())


def _simplified(cases: list[Case]) -> list[Case]:
    """Without the cases that are empty, or that another holds."""
    kept: list[Case] = []
    for case in cases:
        if all(case.values()) and not any(_covers(other, case) for other in kept):
            kept = [other for other in kept if not _covers(case, other)] + [case]
    return kept


def _groups(
    planner: Planner, kinds: dict[str, list[Node]], users: dict[str, list[int]], tables: list[list[Case]]
) -> list[list[int]]:
    """The conditions, in groups that are independent of each other."""
    group_of = [[index] for index in range(len(tables))]
    for key, indices in users.items():
        if len(indices) > 1 and not _has_harmless_outcome(planner, key, kinds[key], [tables[i] for i in indices]):
            first = group_of[indices[0]]
            for index in indices[1:]:
                if group_of[index] is not first:
                    joining = group_of[index]
                    planner.algebra.spend(len(joining))
                    first += joining
                    for member in joining:
                        group_of[member] = first
    return list({id(group): group for group in group_of}.values())


def _has_harmless_outcome(planner: Planner, key: str, kinds: list[Node], tables: list[list[Case]]) -> bool:
    """Whether, with some outcome that can be written, every case has a stand-in that asks no more of other keys."""
    harmless = -1
    for cases in tables:
        planner.algebra.spend(len(cases) ** 2)
        for case in cases:
            harmless &= reduce(or_, [other[key] for other in cases if _covers(other, case, but=key)])
    if harmless & ABSENT:
        return True
    return any(harmless & kind_bit(kind) and planner.solve(node) for kind, node in enumerate(kinds))


def with_live_cases(conditions: Conditions, live: Collection[Node]) -> Conditions | None:
    """Only the outcomes that can be written, and the cases that keep some. None if a condition has no case left."""
    possible = {
        key: ABSENT | sum(kind_bit(kind) for kind, node in enumerate(nodes) if node in live)
        for key, nodes in conditions.kinds.items()
    }
    found = []
    for cases in conditions.cases:
        narrowed = [{key: outcomes & possible[key] for key, outcomes in case.items()} for case in cases]
        found.append([case for case in narrowed if all(case.values())])
    return Conditions(conditions.kinds, found) if all(found) else None


def usable_kinds(conditions: Conditions) -> dict[str, list[int]]:
    """For each key, the kinds that every condition allows in some case."""
    allowed = dict.fromkeys(conditions.kinds, -1)
    for cases in conditions.cases:
        for key in cases[0]:
            allowed[key] &= reduce(or_, [case[key] for case in cases])
    return {
        key: [kind for kind in range(len(nodes)) if allowed[key] & kind_bit(kind)]
        for key, nodes in conditions.kinds.items()
    }
