"""Finds the pools of a schema, and the nodes that have to do with each.

A *pool* is the part of a set that some references can use: the members that meet their own schema. References that
accept all that can be defined share one, which is the usual case. Whatever a pool holds is valid for its references, so
side memory needs nothing but the pool to write one.
"""

from __future__ import annotations

from collections import defaultdict

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.json_schema.algebra.rules import ON_IMPORTS
from oc_backend.frontends.json_schema.algebra.shapes import Node, Ruled
from oc_backend.frontends.json_schema.plan.counting import members_of
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import Plan, Pool, RuledPlan
from oc_backend.frontends.json_schema.plan.rules import parts
from oc_backend.frontends.json_schema.plan.rules.within import is_within


class Pools:
    """`fed` and `used` have, for each node, the pools that a value within it can join, and can refer to."""

    def __init__(self, planner: Planner, root: Node) -> None:
        self.planner = planner
        self.all: list[Pool] = []
        self.plans: dict[Node, Plan] = {}  # of the live nodes that the root reaches
        self.fed: defaultdict[Node, set[int]] = defaultdict(set)
        self.used: defaultdict[Node, set[int]] = defaultdict(set)
        self._definers: defaultdict[str, list[RuledPlan]] = defaultdict(list)  # by the name of their set
        self._numbers: dict[RuledPlan, int] = {}  # of each reference's pool
        self._holders: defaultdict[Node, list[Node]] = defaultdict(list)
        self._names = {rule.argument for rule in planner.algebra.rules if rule.name == "defines"}
        self._reach(root)
        placed = [(node, part) for node, plan in self.plans.items() for part in plan.ruled if part.node in self.plans]
        for _, part in placed:
            for rule in part.named("defines"):
                self._definers[rule.argument].append(part)
        for node, part in placed:
            if part.named("refersTo"):
                self._mark(self.used, node, self.pool_of(part))
        for node, part in placed:
            for pool in self.joinable(part):
                self._mark(self.fed, node, pool)

    def _reach(self, root: Node) -> None:
        pending = [root]
        while pending:
            node = pending.pop()
            plan = self.planner.plans[node]
            if node not in self.plans and node in self.planner.live and plan is not None:
                self.plans[node] = plan
                for member in members_of(plan):
                    self._holders[member].append(node)
                    pending.append(member)

    def _mark(self, marks: defaultdict[Node, set[int]], node: Node, pool: int) -> None:
        """Marks the node, and all that hold it."""
        pending = [node]
        while pending:
            self.planner.algebra.spend(1)
            node = pending.pop()
            if pool not in marks[node]:
                marks[node].add(pool)
                pending += self._holders[node]

    def touches(self, node: Node) -> bool:
        return bool(self.fed[node] or self.used[node])

    def pool_of(self, reference: RuledPlan) -> int:
        if reference not in self._numbers:
            self._numbers[reference] = self._find_pool(reference)
            self.all[self._numbers[reference]].references.append(reference)
        return self._numbers[reference]

    def _find_pool(self, reference: RuledPlan) -> int:
        rule, *others = {rule.argument: rule for rule in reference.named("refersTo")}.values()
        if others:
            raise UnsupportedError("a value can refer to only one set", others[0].where, keyword="refersTo")
        if rule.argument not in self._names:
            detail, hint = f"no field defines the set {rule.argument[:40]!r}", "Put defines on the field with the ids"
            raise MalformedError(detail, rule.where, hint, "refersTo")
        takes_all = all(self.is_accepted(definer, reference) for definer in self.definers(rule.argument))
        accepts = None if takes_all else reference
        for number, pool in enumerate(self.all):
            if pool.rule.argument == rule.argument and self._are_alike(pool.accepts, accepts):
                return number
        self.all.append(Pool(rule, accepts, self.definers(rule.argument)))
        return len(self.all) - 1

    def _are_alike(self, one: RuledPlan | None, other: RuledPlan | None) -> bool:
        if one is None or other is None:
            return one is other
        return self.is_accepted(one, other) and self.is_accepted(other, one)

    def definers(self, name: str) -> list[RuledPlan]:
        """A reference that defines a member of its own set adds nothing to it."""
        return [part for part in self._definers[name] if all(name != rule.argument for rule in part.named("refersTo"))]

    def is_accepted(self, part: RuledPlan, reference: RuledPlan | None) -> bool:
        """Whether each value of the part is known to meet the reference's schema, and its rules on imports."""
        if reference is None or part.node is reference.node:
            return True
        has = {(rule.name, rule.argument) for rule in part.rules}
        return all((rule.name, rule.argument) in has for rule in reference.named(*ON_IMPORTS)) and is_within(
            self.planner, parts.plans_of(self.planner, part.node), parts.plans_of(self.planner, reference.node)
        )

    def joinable(self, part: RuledPlan) -> list[int]:
        """The pools of the sets that it defines."""
        return [number for number, pool in enumerate(self.all) if part in pool.definers]

    def joining(self, part: RuledPlan, pools: list[int]) -> RuledPlan | None:
        """The values of the part that all of these pools take, or None if there is none."""
        algebra = self.planner.algebra
        narrower = [accepts for pool in pools if not self.is_accepted(part, accepts := self.all[pool].accepts)]
        if not narrower:
            return part
        rules, form = part.rules, self.planner.forms[part.node]
        for reference in filter(None, narrower):
            rules, form = (
                (*rules, *reference.named(*ON_IMPORTS)),
                algebra.meet(form, self.planner.forms[reference.node]),
            )
        found = parts.plan(self.planner, Ruled(rules, form))
        return found if found and self.planner.solve(found.node) else None
