"""Refuses a `defines` that holds in only some of the branches that can read a value.

One side memory serves all readings, so a value joins its set as soon as any reading says so. That is right only if each
other reading that could still go on would say the same. Branches that a key before it has told apart are no rivals.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.operations import parts_of
from oc_backend.frontends.json_schema.algebra.rules import NAMES
from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.plan import objects
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan, Plan, RuledPlan
from oc_backend.frontends.json_schema.plan.rules import parts
from oc_backend.frontends.json_schema.plan.rules.pools import Pools


def check_rivals(pools: Pools) -> None:
    """It follows each pair of nodes that can read one value, of which the first defines something."""
    pending = [(node, node) for node in pools.plans if pools.fed[node]]
    seen = set(pending)
    for ours, theirs in pending:
        if ours is not theirs:
            for part in pools.plans[ours].ruled:
                _check_value(pools, part, theirs)
        for plans in product(parts.plans_of(pools.planner, ours), parts.plans_of(pools.planner, theirs)):
            for pair in _members_in_step(pools, *plans):
                pools.planner.algebra.spend(1)
                if pair not in seen and pools.fed[pair[0]] and pair[1] in pools.plans:
                    seen.add(pair)
                    pending.append(pair)


def _check_value(pools: Pools, part: RuledPlan, rival: Node) -> None:
    planner = pools.planner
    plain = planner.node_of(*parts_of(planner.algebra.form(rival))[:1])
    for pool in pools.joinable(part):
        name = pools.all[pool].rule.argument
        silent = [
            each.node
            for each in pools.plans[rival].ruled
            if all(rule.argument != name for rule in each.named("defines", "refersTo"))
        ]
        if any(_overlap(pools, part.node, node) for node in (plain, *silent)):
            detail = "another branch can read the same value without defining it"
            hint = "Let a required constant before it tell the branches apart"
            raise UnsupportedError(detail, part.named("defines")[0].where, hint, "defines")


def _overlap(pools: Pools, one: Node, other: Node) -> bool:
    return pools.planner.solve(pools.planner.algebra.both(one, other))


def _members_in_step(pools: Pools, ours: Plan, theirs: Plan) -> Iterator[tuple[Node, Node]]:
    for one, other in product(ours.arrays, theirs.arrays):
        for index in range(max(len(one.choices), len(other.choices))):
            choices = (each.choices[min(index, len(each.choices) - 1)] for each in (one, other))
            yield from ((left.node, right.node) for left, right in product(*choices))
    for own, rival in product(objects.written(pools.planner, ours), objects.written(pools.planner, theirs)):
        if own.shape.properties is not rival.shape.properties:  # Else they are cases of one shape.
            for key, node in own.values.items():
                if (
                    pools.fed[node]
                    and not _are_apart(pools, own, rival, key)
                    and not _are_apart(pools, rival, own, key)
                ):
                    yield from ((node, value) for value in _values(rival, key))


def _values(plan: ObjectPlan, key: str) -> list[Node]:
    return [plan.values[key]] if key in plan.values else [others.node for others in plan.others]


def _are_apart(pools: Pools, plan: ObjectPlan, rival: ObjectPlan, key: str) -> bool:
    """Whether, by the time of the key, the plan has read a member that its rival cannot have."""
    for earlier in plan.ordered if key in plan.ordered else ():
        if earlier == key:
            break
        if earlier in plan.shape.listed_required:
            value, *others = (
                parts.without(pools.planner, node, *NAMES) for node in (plan.values[earlier], *_values(rival, earlier))
            )
            if not any(_overlap(pools, value, other) for other in others):
                return True
    return False
