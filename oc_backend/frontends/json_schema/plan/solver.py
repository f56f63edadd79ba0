"""Plans every node that the root can reach, and finds those that hold a value.

A node is live if it has a scalar, or an array or object that can be built from live nodes. This least fixpoint is what
lets lowering prune every way into an empty node.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oc_backend.errors import ConstraintError
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS, INTEGERS, Numbers
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    FALSE,
    LITERALS,
    NEVER,
    NULL,
    NULLABLE_NODES,
    TRUE,
    TYPE_NODES,
    Form,
    Node,
)
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, Strings, meet_strings, writable_words
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan import arrays, numerals, objects
from oc_backend.frontends.json_schema.plan.counting import Counter, members_of
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, Plan
from oc_backend.frontends.json_schema.plan.rules import distinct, parts
from oc_backend.grammar.expr import ANYTHING
from oc_backend.limits import Limits

_TEXTS = {NULL: "null", FALSE: "false", TRUE: "true"}
_USUAL: dict[Node, Plan | None] = {}  # the plans of the bare types, which are the same under any options
_USUAL_LIVE: set[Node] = set()


class Solver(Planner):
    def __init__(self, algebra: Algebra, options: Options, imports: Mapping[str, Sequence[Any]] | None) -> None:
        super().__init__(algebra, options, imports)
        self._inexhaustible: dict[Node, bool] = {}
        self._undecided: list[tuple[Node, Plan]] = []  # with no scalar, and not yet known to be live
        if self.inventable is ALL_STRINGS:
            self.plans, self.live = _USUAL.copy(), _USUAL_LIVE.copy()

    def _counter(self) -> Counter:
        return Counter(self, self._inexhaustible)

    def is_inexhaustible(self, node: Node) -> bool:
        if not self.planning:
            return self._counter().is_inexhaustible(node)
        # Until all plans are made, a node may seem to have fewer values than it has. So no answer is kept.
        if Counter(self, {}).is_inexhaustible(node):
            return True
        self._solve_members(node)
        return Counter(self, {}).is_inexhaustible(node)

    def _solve_members(self, root: Node) -> None:
        """While plans are being made, a node that has its own may hold others that still wait for theirs."""
        found, pending = {root}, [root]
        for node in pending:
            self.algebra.spend(1)
            if node not in self.plans:
                self.solve(node)
            plan = self.plans[node]
            for member in members_of(plan) if plan else ():
                if member not in found:
                    found.add(member)
                    pending.append(member)

    def few_values(self, node: Node, most: int) -> list[Any] | None:
        self.solve(node)
        if self.parts and not self.is_inexhaustible(node) and (slot := self._counter().find_slot(node)):
            self.spare[slot] = max(self.spare.get(slot, 0), most)
            return None
        return self.all_values(node, most)

    def all_values(self, node: Node, most: int) -> list[Any] | None:
        self.solve(node)
        if self.is_inexhaustible(node):
            return None
        values = self._counter().sample(node, most + 1)
        return values if len(values) <= most else None

    def solve(self, root: Node) -> bool:
        pending = [root]
        plans, algebra = self.plans, self.algebra
        while pending:
            node = pending.pop()
            if node in plans:
                continue
            whole = node.form or algebra.form(node)
            form = whole.evident or whole
            algebra.where = node.where or algebra.where
            algebra.spend(4)
            plan = Plan()
            if form.literals or form.numbers or form.strings:
                try:
                    self._plan_scalars(form, plan)
                except ConstraintError as error:
                    raise (error if error.where else error.at(algebra.where)) from None
            if form.arrays or form.objects:
                self._plan_composites(node, form, plan, pending)
            if whole.ruled:
                plan.ruled = [part for ruled in whole.ruled if (part := parts.plan(self, ruled))]
                pending += [part.node for part in plan.ruled]
            self._record(node, plan)
        self._spread()
        self.has_dead_shapes |= bool(self._undecided)
        return root in self.live

    def adopt(self, plans: dict[Node, Plan]) -> None:
        for node, plan in plans.items():
            self._record(node, plan)
        self._spread()

    def _record(self, node: Node, plan: Plan) -> None:
        self.plans[node] = plan
        if plan.texts or plan.words or plan.strings or plan.numbers:
            self.live.add(node)
        elif plan.arrays or plan.objects or plan.ruled:
            self._undecided.append((node, plan))

    def _spread(self) -> None:
        """Marks undecided nodes as live until no more can be. Members were found last, so they are tried first."""
        while self._undecided:
            self.algebra.spend(len(self._undecided))
            waiting, self._undecided = self._undecided, []
            for node, plan in reversed(waiting):
                if self._is_possible(plan):
                    self.live.add(node)
                else:
                    self._undecided.append((node, plan))
            self._undecided.reverse()
            if len(self._undecided) == len(waiting):
                break

    def _is_possible(self, plan: Plan) -> bool:
        for each in plan.objects:
            if objects.is_possible(self, each):
                return True
        for part in plan.ruled:
            if part.node in self.live:
                return True
        for array in plan.arrays:  # noqa: SIM110 (a generator is slow when compiled)
            if arrays.is_possible(self, array):
                return True
        return False

    def _plan_composites(self, node: Node, form: Form, plan: Plan, members: list[Node]) -> None:
        """Plans the arrays and objects, and adds the nodes that they hold to `members`."""
        self.plans[node] = None
        self.planning.add(node)
        array_plans: list[ArrayPlan] = []
        for array in form.arrays:
            array_plans += distinct.plan(self, array) if array.unique_by else arrays.plan(self, array)
            self.has_dead_shapes |= bool((array.unique_at or array.unique_by) and array.least)
        plan.arrays = array_plans or ()
        if form.objects:
            plan.objects = objects.plan_all(self, form.objects)
        self.planning.remove(node)
        for each in plan.arrays:
            members += [choice.node for choices in each.choices for choice in choices]
        for record in plan.objects:
            members += [value for value in record.values.values() if value not in self.plans]
            if record.conditions:
                members += [kind for kinds in record.conditions.kinds.values() for kind in kinds]
            for others in record.others:
                members.append(others.node)

    def _plan_scalars(self, form: Form, plan: Plan) -> None:
        if form.literals:
            plan.texts = [text for bit, text in _TEXTS.items() if form.literals & bit]
            plan.constants = [value for bit, value in LITERALS.items() if form.literals & bit]
        if form.numbers:
            self._plan_numbers(form.numbers, plan)
        if form.strings:
            self._plan_strings(form.strings, plan)

    def _plan_numbers(self, shapes: tuple[Numbers, ...], plan: Plan) -> None:
        texts, constants, ranges = list(plan.texts), list(plan.constants), []
        for number in shapes:
            if number.values is not None:
                texts += [text for value in number.values for text in numerals.spell_listed(value, number.whole)]
                constants += number.values
            elif number is ALL_NUMBERS or number is INTEGERS:
                ranges.append(number)
            else:
                self.algebra.spend(200)
                if numerals.spell(number, False, self.algebra.limits) is not None:
                    ranges.append(number)
                else:
                    self.has_dead_shapes = True
        plan.texts, plan.constants, plan.numbers = texts, constants, ranges

    def _plan_strings(self, shapes: tuple[Strings, ...], plan: Plan) -> None:
        limits = self.algebra.limits
        listed: list[str] = []
        languages = []
        for given in shapes:
            string = meet_strings(given, self.inventable if given.words is None else self.writable, limits)
            if string is None:
                self.has_dead_shapes = True
                continue
            if given is ALL_STRINGS:
                languages.append(self.free_string)
            elif string.words is not None:
                words = writable_words(string, limits)
                listed += words
                self.has_dead_shapes |= not words
            else:
                self.algebra.spend(20 * len(string.tests) ** 2 + len(string.banned))
                found = self.algebra.written_language(string)
                if found.expression is ANYTHING or not self.algebra.is_empty(found):
                    languages.append(found)
                else:
                    self.has_dead_shapes = True
        plan.words, plan.strings = listed, languages


def _solve_usual() -> None:
    solver = Solver(Algebra(Limits()), Options(), None)
    for node in (ANY, NEVER, *TYPE_NODES.values(), *NULLABLE_NODES.values()):
        solver.solve(node)
    _USUAL.update(solver.plans)
    _USUAL_LIVE.update(solver.live)


_solve_usual()
