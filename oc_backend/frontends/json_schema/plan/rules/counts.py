"""Keeps references free of dead ends, by building into the plans how many values each pool has.

A node that defines or refers becomes several, one for each pair of *sizes*: those that the pools have before its value,
and those that they have after it. A size stops at the most that any place needs. A reference is left out where its pool
is too small, and the solver then drops all that cannot do without it.

A reading guesses the sizes that a value will lead to. While a size can still grow, side memory tells a new member from
an old one, which ends the readings that guessed wrong. So once the pools are large enough, one reading is left.

A reading may take a pool to be smaller than it is. That does no harm, since more values never make a text invalid.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS, ORDERS, FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, Form, Node, Ruled
from oc_backend.frontends.json_schema.plan import arrays
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import (
    ArrayPlan,
    Choice,
    Join,
    ObjectPlan,
    Plan,
    Pool,
    RuledPlan,
    Sizes,
)
from oc_backend.frontends.json_schema.plan.rules import distinct, parts, siblings
from oc_backend.frontends.json_schema.plan.rules.pools import Pools
from oc_backend.frontends.json_schema.plan.rules.rivals import check_rivals


class Place(NamedTuple):
    """What its object asks of a property's value."""

    rivals: int = 0  # it differs from so many earlier ones
    is_bounded: bool = False  # it lies above or below one


class _Case(NamedTuple):
    node: Node
    before: Sizes
    after: Sizes
    place: Place


class _Demand(NamedTuple):
    """A node must have so many values, if it has any."""

    node: Node
    least: int
    where: str


_FREE = Place()


def count_members(planner: Planner, root: Node) -> tuple[Node, list[Pool]]:
    """The root with the sizes built in, solved, and the pools by their numbers."""
    pools = Pools(planner, root)
    return (_Counts(planner, pools).run(root) if pools.all else root), pools.all


def _undecided(rule: FieldRule, detail: str, hint: str) -> UnsupportedError:
    return UnsupportedError(detail, rule.where, hint, rule.name)


class _Counts:
    def __init__(self, planner: Planner, pools: Pools) -> None:
        self.planner = planner
        self.pools = pools
        self._nodes: dict[_Case, Node] = {}
        self._pending: list[_Case] = []
        self._demands: list[_Demand] = []

    def run(self, root: Node) -> Node:
        planner = self.planner
        for plan in self.pools.plans.values():
            for array in plan.arrays:
                self._survey_array(array)
            for each in plan.objects:
                self._survey_object(each)
        check_rivals(self.pools)
        empty = (0,) * len(self.pools.all)
        whole = self._new_node(root)
        ways = [self._plan(_Case(root, empty, after, _FREE)) for after in self._afters(root, empty)]
        made = {
            whole: replace(
                ways[0],
                arrays=[each for way in ways for each in way.arrays],
                objects=[each for way in ways for each in way.objects],
                ruled=[each for way in ways for each in way.ruled],
            )
        }
        while self._pending:
            case = self._pending.pop()
            made[self._nodes[case]] = self._plan(case)
        planner.adopt(made)
        for node, least, where in self._demands:
            if node in planner.live and planner.few_values(node, least - 1) is not None:
                detail = "too few values may be left to differ in, while a set is still small"
                raise UnsupportedError(detail, where, "Give each alternative a free string", "refersTo")
        return whole

    # What the places need, and what cannot be counted.

    def _rule_in(self, node: Node) -> FieldRule:
        return self.pools.all[min(self.pools.fed[node] | self.pools.used[node])].rule

    def _pool_of(self, reference: Node) -> int:
        (part,) = parts.plans_of(self.planner, reference)[0].ruled
        return self.pools.pool_of(part)

    def _survey_array(self, array: ArrayPlan) -> None:
        pools = self.pools
        items = {choice.node for choices in array.choices for choice in choices if choice.node in pools.plans}
        fed = {pool for item in items for pool in pools.fed[item]}
        needed = [array.reference] if array.reference in self.planner.live else []
        for reference in filter(None, needed):
            pool = pools.all[self._pool_of(reference)]
            pool.most = max(pool.most, array.shape.least)
        for item in items if array.shape.unique_by else ():
            ways = distinct.scarce_of(self.planner, item)
            needed += [each.node for each in ways if each]
            if any(ways) and len(ways) > 1 and pools.used[item] and arrays.most_needed(array) > 1:
                detail = "items of several kinds hold references, and their values could be used up"
                raise _undecided(array.shape.unique_by[0], detail, "Drop minItems")
        for node in filter(None, needed):
            if not fed.isdisjoint(pools.used[node]):
                detail = "the items must refer to different members of a set that they also define"
                raise _undecided(self._rule_in(node), detail, "Define the members before the array")

    def _survey_object(self, plan: ObjectPlan) -> None:
        pools = self.pools
        for key in plan.echoes:
            if pools.touches(plan.values[key]):
                detail = "a value that repeats another cannot also define or refer"
                raise UnsupportedError(detail, plan.echoes[key].where, "Put that rule on its source", "equal")
        for others in plan.others:
            if pools.fed[others.node]:
                detail = "the members of this set are defined under undeclared keys"
                raise _undecided(self._rule_in(others.node), detail, "Use a list of objects with an id")
        for key, node in plan.values.items():
            rivals = [each for each in plan.relations if each.target == key and each.operator == "notEqual"]
            if rivals and node in pools.plans and parts.is_reference(self.planner, node):
                pool = self._pool_of(node)
                for rival in rivals:
                    if not self._is_always_in(plan.values[rival.other], pool):
                        detail = "its source need not be one of the members that it can refer to"
                        raise UnsupportedError(detail, rival.where, "Give both the same schema", "notEqual")
                pools.all[pool].most = max(pools.all[pool].most, len(rivals) + 1)

    def _is_always_in(self, node: Node, pool: int) -> bool:
        pools = self.pools
        return node not in pools.plans or all(
            (bool(part.named("refersTo")) and pools.pool_of(part) == pool)
            or (pool in pools.joinable(part) and pools.is_accepted(part, pools.all[pool].accepts))
            for part in pools.plans[node].ruled
        )

    # The nodes for each pair of sizes.

    def _afters(self, node: Node, before: Sizes, last: Sizes | None = None) -> Iterator[Sizes]:
        """The sizes that a value of the node might lead to, up to the `last` ones. The first is `before`."""
        tops = last or [pool.most for pool in self.pools.all]
        fed = self.pools.fed[node]
        for after in product(*(range(size, (tops[at] if at in fed else size) + 1) for at, size in enumerate(before))):
            self.planner.algebra.spend(1 + len(after))
            yield after

    def _new_node(self, origin: Node) -> Node:
        """It has shapes of its own, since lowering gives nodes that share theirs one rule."""
        form = self.planner.algebra.form(origin).written
        node = Node(
            Form(form.literals, form.numbers, form.strings, (*form.arrays,), (*form.objects,)), where=origin.where
        )
        self.planner.origins[node] = origin
        return node

    def _node(self, node: Node, before: Sizes, after: Sizes, place: Place = _FREE) -> Node:
        pools = self.pools
        if node not in pools.plans or not pools.touches(node):
            return node if before == after else NEVER
        own = pools.fed[node] | pools.used[node]
        before, after = (tuple(size * (at in own) for at, size in enumerate(sizes)) for sizes in (before, after))
        case = _Case(node, before, after, place)
        if case not in self._nodes:
            self.planner.algebra.spend(20)
            self._nodes[case] = self._new_node(node)
            self._pending.append(case)
        return self._nodes[case]

    def _plan(self, case: _Case) -> Plan:
        plan = self.pools.plans[case.node]
        return replace(
            plan if case.before == case.after else Plan(),
            arrays=[made for each in plan.arrays if (made := self._array(each, case.before, case.after))],
            objects=[made for each in plan.objects for made in self._objects(each, case.before, case.after)],
            ruled=[made for part in plan.ruled if part.node in self.pools.plans for made in self._parts(part, case)],
        )

    def _array(self, array: ArrayPlan, first: Sizes, last: Sizes) -> ArrayPlan | None:
        reference = array.reference
        if reference and reference in self.planner.live and first[self._pool_of(reference)] < array.shape.least:
            return None
        needed = arrays.most_needed(array) if array.shape.unique_at and not array.reference else 0
        stages = list(product(*(range(low, high + 1) for low, high in zip(first, last, strict=True))))
        found = []
        for choices in array.choices:
            made = []
            for (node, hits, _, _), before in product(choices, stages):
                for after in self._afters(node, before, last):
                    item = self._node(node, before, after)
                    made.append(Choice(item, hits, before, after) if first != last else Choice(item, hits))
                    if needed > 1 and before == after and self.pools.used[node]:
                        self._demands.append(_Demand(item, needed, array.shape.unique_at))
            found.append(made)
        return ArrayPlan(array.shape, found, first, last) if first != last else ArrayPlan(array.shape, found)

    def _objects(self, plan: ObjectPlan, first: Sizes, last: Sizes) -> list[ObjectPlan]:
        """A key that makes a pool grow is required, and the keys after it wait for it."""
        others = [each._replace(node=self._node(each.node, last, last)) for each in plan.others]
        ways = [(replace(plan, others=others), first)]
        for key, node in plan.values.items():
            if not self.pools.touches(node):
                continue
            own = [each for each in plan.relations if each.target == key]
            rivals = [each for each in own if each.operator == "notEqual"]
            place = Place(len(rivals), any(each.operator in ORDERS for each in own))
            longer = []
            for way, before in ways:
                for after in self._afters(node, before, last):
                    self.planner.algebra.spend(len(plan.values))
                    value = self._node(node, before, after, place)
                    made = replace(way, values={**way.values, key: value})
                    longer.append((made if before == after else siblings.with_gates(made, [key]), after))
                    if rivals and self.pools.used[node] and not parts.is_reference(self.planner, node):
                        self._demands.append(_Demand(value, len(rivals) + 1, rivals[0].where))
            ways = longer
        return [way for way, after in ways if after == last]

    def _parts(self, part: RuledPlan, case: _Case) -> Iterator[RuledPlan]:
        """The part for each set of pools that its value may join."""
        pools, (_, before, after, place) = self.pools, case
        joinable = pools.joinable(part)
        if pools.touches(part.node):
            for rule in part.named("defines", "refersTo", "memberOf"):
                raise _undecided(rule, "the value holds others that define or refer", "Put the rule on its id")
            yield part._replace(node=self._node(part.node, before, after, place))
            return
        if part.named("refersTo"):
            pool = pools.pool_of(part)
            if before[pool] < 1 + place.rivals * parts.is_reference(self.planner, case.node):
                return
            part_in_pool = part._replace(pool=pool)
        else:
            part_in_pool = part
        if any(size != before[at] and at not in joinable for at, size in enumerate(after)):
            return
        for joins in product(*(self._joins(part, pool, before[pool], after[pool]) for pool in joinable)):
            self.planner.algebra.spend(10)
            joining = pools.joining(part, [join.pool for join in joins if join.must_be != "outside"])
            if joining is part:
                joining = part_in_pool
            elif joining and part.named("refersTo"):
                detail = "it refers to one set, and only some of its values suit the references to another"
                raise _undecided(part.named("defines")[0], detail, "Give the references the same schema")
            if joining and self._has_new_value(joining, joins, case, is_whole=joining is part_in_pool):
                yield joining._replace(joins=joins)

    def _joins(self, part: RuledPlan, number: int, before: int, after: int) -> list[Join]:
        """The ways for the part's value to take a pool from one size to another."""
        pool = self.pools.all[number]
        where = next(rule.where for rule in part.named("defines") if rule.argument == pool.rule.argument)
        if after > before:
            return [Join(number, where, "new" if before else "", after < pool.most)] if after == before + 1 else []
        found = [] if self.pools.is_accepted(part, pool.accepts) else [Join(number, where, "outside")]
        if before == pool.most:
            return [*found, Join(number, where)]
        return [*found, Join(number, where, "old")] if before else found

    def _has_new_value(self, part: RuledPlan, joins: tuple[Join, ...], case: _Case, is_whole: bool) -> bool:
        """Whether a value is left that makes these pools grow. With `is_whole`, joining rules out no value."""
        planner, growing = self.planner, [join for join in joins if case.after[join.pool] > case.before[join.pool]]
        held = sum(case.before[join.pool] for join in growing)
        if not growing or (not held and (is_whole or case.place == _FREE)):
            return True
        on_imports = tuple(part.named(*ON_IMPORTS))
        if not case.place.is_bounded and not part.named("refersTo"):
            values = planner.node_of(Ruled(on_imports, planner.forms[part.node]))
            if planner.few_values(values, held + case.place.rivals) is None:
                return True
            pool = self.pools.all[growing[0].pool]
            rivals = [self.pools.joining(each, [growing[0].pool]) for each in pool.definers]
            holds_no_other = all(self.pools.is_accepted(each, part) for each in rivals if each)
            if len(growing) == 1 and case.place == _FREE and holds_no_other:
                return False  # The pool has all of its values by now.
        detail = "several different members are needed, and this field may have no new value left"
        raise UnsupportedError(detail, growing[0].where, "Allow it more values, or drop its other rules", "defines")
