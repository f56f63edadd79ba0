"""Counts the distinct values of a node, as far as a rule needs to know.

A node is *inexhaustible* if it has more values than any side memory can hold, so that a rule can never use them up.
Otherwise its values are listed, up to as many as the rule could take.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, count, product
from typing import Any

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.constants import admits_array, admits_object, frozen
from oc_backend.frontends.json_schema.algebra.numbers import Numbers, common_multiple, magnitude
from oc_backend.frontends.json_schema.algebra.rules import ORDERS
from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.plan import arrays, numerals, objects
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, NeedsImports, ObjectPlan, Plan, RuledPlan
from oc_backend.frontends.json_schema.plan.rules import parts, quotes
from oc_backend.grammar.expr import UNBOUNDED

_INEXHAUSTIBLE = 2**32 - 2


def _has_inexhaustible_numbers(shape: Numbers) -> bool:
    """It errs toward False: only sizes and steps at which doubles are plainly dense enough count."""
    if shape.not_steps or (shape.step and not 2**-10 < shape.step < 2**10):
        return False
    ends = [magnitude(bound.value) for bound in (shape.low, shape.high) if bound]
    if max(ends, default=0) > (2**64 if shape.whole and not shape.step else 2**32):
        return False
    if not (shape.low and shape.high):
        return True
    span = shape.high.value - shape.low.value
    if shape.whole or shape.step:
        return span >= _INEXHAUSTIBLE * common_multiple(shape.step or 1, 1 if shape.whole else shape.step or 1)
    return span * 2**18 > max(ends) and span > 2**-100


def members_of(plan: Plan) -> Iterator[Node]:
    """The nodes that a plan holds."""
    for array in plan.arrays:
        yield from (choice.node for choices in array.choices for choice in choices)
    for each in plan.objects:
        yield from each.values.values()
        yield from (kind for kinds in (each.conditions.kinds.values() if each.conditions else ()) for kind in kinds)
        yield from (others.node for others in each.others)
    yield from (part.node for part in plan.ruled)


def _uncountable(rule: str, where: str) -> UnsupportedError:
    detail = "the values around it must differ from each other, and under this rule they cannot be counted"
    return UnsupportedError(detail, where, "Drop minItems or notEqual there, or add a free string beside it", rule)


class Counter:
    def __init__(self, planner: Planner, inexhaustible: dict[Node, bool]) -> None:
        self.planner = planner
        self._inexhaustible = inexhaustible  # the answers so far

    def is_inexhaustible(self, root: Node) -> bool:
        """Whether a solved node is known to have more values than side memory can hold.

        A node that reaches itself has endlessly many. One that is still being planned is taken to do so.
        """
        plans, path = self.planner.plans, {root: None}
        # A depth-first search: `members` has what is left to try at each node of the path.
        members: list[Iterator[Node | None]] = [self._members(plans[root])]
        while members and root not in self._inexhaustible:
            self.planner.algebra.spend(1)
            member = next(members[-1], False)
            if member is False:
                self._inexhaustible[path.popitem()[0]] = False
                members.pop()
            elif not isinstance(member, Node) or member in path or self._inexhaustible.get(member):
                self._inexhaustible.update(dict.fromkeys(path, True))
            elif member not in self._inexhaustible:
                path[member] = None
                members.append(self._members(plans[member]))
        return self._inexhaustible[root]

    def find_slot(self, root: Node) -> Node | None:
        """The node of a part that imports will fill, and whose every value makes a value of a solved node."""
        found = {root: None}
        pending = [root]
        for node in pending:
            plan = self.planner.plans[node]
            for part in plan.ruled if plan else ():
                if parts.is_slot(self.planner, part) and part.node in self.planner.live and not part.named("refersTo"):
                    return part.node
            for member in self._members(plan, every=True):
                if member is not None and member not in found:
                    self.planner.algebra.spend(1)
                    found[member] = None
                    pending.append(member)
        return None

    def _members(self, plan: Plan | None, every: bool = False) -> Iterator[Node | None]:
        """The nodes whose values each make a value of this plan, and None where it has plenty of its own.

        A few of a node's values may not, unless `every` is set.
        """
        planner = self.planner
        if plan is None or any(map(_has_inexhaustible_numbers, plan.numbers)):
            yield None
            return
        if any(texts.is_inexhaustible(planner.algebra.limits) for texts in plan.strings):
            yield None
        usable = planner.live | planner.planning if planner.planning else planner.live
        for part in plan.ruled:
            if not part.named("memberOf", "quoteOf", "refersTo") and part.node in usable:
                yield part.node
        for array in plan.arrays:
            is_unique = array.shape.unique_at or array.shape.unique_by
            if array.shape.most and arrays.is_possible(planner, array) and not (array.shape.contains or array.after):
                for index, choices in enumerate(array.choices):
                    if choices[0].node not in usable:
                        break
                    yield choices[0].node
                    if index == len(array.choices) - 1 and array.shape.most == UNBOUNDED and not is_unique:
                        yield None
        for each in objects.written(planner, plan):
            has_room = len(each.shape.required) + (each.witnesses > 0) < each.shape.most
            fixed = {
                *each.echoes,
                *(each.conditions.kinds if each.conditions else ()),
                *(relation.target for relation in each.relations if every or relation.operator in ORDERS),
            }
            keys = [key for key in (each.values if has_room else each.shape.required) if key not in fixed]
            yield from (each.values[key] for key in keys if each.values[key] in usable)
            for others in each.others if has_room else ():
                if others.node in usable:
                    yield None if others.endless else others.node

    def sample(self, node: Node, wanted: int) -> list[Any]:
        """So many distinct values of a node that does not reach itself, or all if there are fewer."""
        plan = self.planner.plans[node]
        if plan is None or node not in self.planner.live:
            return []
        found = {}
        for value in self._values(plan, wanted):
            self.planner.algebra.spend(1)
            found[frozen(value)] = value
            if len(found) == wanted:
                break
        return list(found.values())

    def _values(self, plan: Plan, wanted: int) -> Iterator[Any]:
        planner = self.planner
        most = min(wanted, planner.algebra.work.left + 1)
        yield from chain(plan.constants, plan.words)
        for number in plan.numbers:
            yield from numerals.sample(number, most)
        for texts in plan.strings:
            yield from texts.examples(most, planner.algebra.limits)
        for array in plan.arrays:
            if arrays.is_possible(planner, array):
                yield from self._arrays(array, wanted)
        for each in objects.written(planner, plan):
            yield from self._objects(each, wanted)
        for part in plan.ruled:
            yield from self._ruled(part, wanted)

    def _ruled(self, part: RuledPlan, wanted: int) -> Iterator[Any]:
        if part.node not in self.planner.live:
            return
        for name, _, where in part.named("refersTo"):
            raise _uncountable(name, where)
        if self.planner.imports is None and part.named("memberOf", "notMemberOf", "quoteOf"):
            raise NeedsImports
        plan = self.planner.plans[part.node]
        if plan is not None and part.named("quoteOf"):
            yield from plan.words
            for each in part.quotes:
                yield from quotes.each_quote(each, self.planner.algebra.work)
        elif plan is not None:
            yield from self._values(plan, wanted)

    def _arrays(self, array: ArrayPlan, wanted: int) -> Iterator[list[Any]]:
        """Its arrays, shortest first, from a pool of values for each index."""
        algebra, shape = self.planner.algebra, array.shape
        for name, _, where in shape.unique_by:
            raise _uncountable(name, where)
        if array.after:
            raise _uncountable("defines", algebra.where)
        pools: list[list[Any]] = []
        for length in count():
            algebra.spend(1)
            if length >= shape.least:
                for items in product(*pools):
                    algebra.spend(1 + length)
                    if admits_array(algebra, shape, list(items)):
                        yield list(items)
            choices = array.choices[min(length, len(array.choices) - 1)] if length < shape.most else []
            pools.append([value for choice in choices for value in self.sample(choice.node, wanted + length)])
            if not pools[-1] or (shape.unique_at and len({frozen(v) for pool in pools for v in pool}) <= length):
                return

    def _objects(self, plan: ObjectPlan, wanted: int) -> Iterator[dict[str, Any]]:
        """Its objects, smallest first, from a pool of values for each key."""
        algebra, shape = self.planner.algebra, plan.shape._replace(relations=plan.relations)
        for relation in plan.relations:
            if relation.operator in ORDERS:
                raise _uncountable(relation.operator, relation.where)
        required = [key for key in shape.required if key not in plan.echoes]
        nodes = {key: [node] for key, node in plan.values.items() if key not in plan.echoes}
        nodes |= plan.conditions.kinds if plan.conditions else {}
        if len(shape.required) == shape.most:
            nodes = {key: nodes[key] for key in required}
        for others in plan.others if len(shape.required) < shape.most else ():
            for key in others.keys.examples(wanted + shape.least + len(plan.values), algebra.limits):
                if key not in plan.values:
                    nodes.setdefault(key, []).append(others.node)
        size = wanted + len(plan.relations)
        pools = {key: [value for node in some for value in self.sample(node, size)] for key, some in nodes.items()}
        optional = [key for key, pool in pools.items() if pool and key not in shape.required]
        sizes = range(
            max(shape.least - len(shape.required), 0), min(shape.most - len(shape.required), len(optional)) + 1
        )
        for chosen in chain.from_iterable(combinations(optional, size) for size in sizes):
            keys: Sequence[str] = (*required, *chosen)
            for values in product(*(pools[key] for key in keys)):
                algebra.spend(1 + len(keys))
                members = dict(zip(keys, values, strict=True))
                members |= {target: members[echo.other] for target, echo in plan.echoes.items()}
                if admits_object(algebra, shape, members):
                    yield members
