"""And, or and not over nodes, which do no work until a form is asked for.

An intersection is a set of atoms, and a negation is pushed down to them. Each is made once, so a recursive schema gives
finitely many nodes.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import ANY, ANY_FORM, LITERALS, NEVER, NO_FORM, Form, Node
from oc_backend.limits import Limits
from oc_backend.support.work import Work

_DEEPEST = 500  # under any limits: compiled calls take the C stack, and raise no RecursionError
_DEEPEST_PEEK = 3
_ADVICE = "Make oneOf branches differ in a required constant, close the objects, or use fewer conditions"


class _Unready(Exception):
    """A peek needs a form that is still being evaluated."""


class Nodes:
    """The nodes of one compile. `operations.Algebra` adds the operations on forms, which evaluate them."""

    def __init__(self, limits: Limits, keeps_conditions: bool, has_rules: bool) -> None:
        self.has_rules = has_rules  # on fields
        self.rules: dict[FieldRule, None] = {}  # those that have been read
        self.keeps_conditions = keeps_conditions  # aside, where they would multiply; see `conditions`
        self.has_conditions = False  # some have been kept aside
        self.limits = limits
        self._deepest = min(limits.nesting, _DEEPEST)
        self.work = Work(limits, _ADVICE)
        self.where = "#"  # the pointer to what is being worked on, for messages
        self._peeks = 0  # how many calls of `peek` are under way
        self._evaluating: dict[Node, int] = {}  # each with the count of peeks when it began
        self._intersections: dict[tuple[Node, ...], Node] = {}
        self._unions: dict[tuple[Node, ...], Node] = {}
        self._negations = {ANY: NEVER, NEVER: ANY}
        self._spoiling_negations = {ANY: NEVER, NEVER: ANY}

    def meet(self, one: Form, other: Form) -> Form:
        """The values in both forms."""
        raise NotImplementedError

    def join(self, forms: Sequence[Form]) -> Form:
        """The values in any of the forms."""
        raise NotImplementedError

    def subtract(self, one: Form, other: Form, spoils: bool = False) -> Form:
        """The values in the first form and not in the second.

        With `spoils`, the second is a rival branch of a oneOf, and a key that fails it by its value is marked so.
        """
        raise NotImplementedError

    def spend(self, steps: int) -> None:
        self.work.spend(steps, self.where)

    def release(self) -> None:
        """Lets go of the nodes, which refer back to this. Collecting that cycle would add a tenth to a compile."""
        self._intersections.clear()
        self._unions.clear()
        self._negations.clear()
        self._spoiling_negations.clear()

    def form(self, node: Node) -> Form:
        form = node.form
        if form is not None:
            return form
        if node in self._evaluating:
            if self._evaluating[node] < self._peeks:  # A peek led back here, through a property or an item.
                raise _Unready
            hint = "Put the reference under a property or an item"
            raise MalformedError("the schema refers to itself without reading any value", node.where, hint, "$ref")
        if len(self._evaluating) > self._deepest:
            raise self.limits.exceeded("nesting", node.where)
        self._evaluating[node] = self._peeks
        outer, self.where = self.where, node.where or self.where
        try:
            form = node.form = node.evaluate()
        finally:
            del self._evaluating[node]
        self.where = outer
        return form

    def peek(self, node: Node) -> Form | None:
        """The form of a member, unless that lies deep or depends on what is being evaluated."""
        if node.form is None and self._peeks < _DEEPEST_PEEK:
            self._peeks += 1
            try:
                self.form(node)
            except _Unready:
                pass
            finally:
                self._peeks -= 1
        return node.form

    def listed_scalars(self, node: Node) -> list[Hashable] | None:
        """The node's values, if they are plainly a list of scalars. A literal is given as a tuple of its bit."""
        form = self.peek(node)
        if form is None or form.arrays or form.objects or form.ruled:
            return None
        lists = [*(each.words for each in form.strings), *(each.values for each in form.numbers)]
        if None in lists:
            return None
        return [
            *((bit,) for bit in LITERALS if form.literals & bit),
            *(value for each in lists for value in each or ()),
        ]

    def is_plainly_empty(self, node: Node) -> bool:
        """False decides nothing: the solver finds the other empty nodes."""
        return self.peek(node) == NO_FORM

    def both(self, one: Node, other: Node) -> Node:
        if one is other or other is ANY or one is NEVER:
            return one
        if one is ANY or other is NEVER:
            return other
        atoms = ours = one.atoms or (one,)
        for atom in other.atoms or (other,):
            if self._negations.get(atom) in ours or self._spoiling_negations.get(atom) in ours:
                return NEVER
            if atom not in ours:
                atoms += (atom,)
        if atoms is ours:
            return one
        self.spend(1 + len(atoms) // 8)
        node = self._intersections.get(atoms)
        if node is None:
            node = Node(None, partial(self._intersect, one, other), one.where or other.where)
            node.atoms = atoms
            self._intersections[atoms] = node
        return node

    def _intersect(self, one: Node, other: Node, _: Node) -> Form:
        if one.form is None and one.atoms:  # A long chain of intersections is folded in a loop.
            form = ANY_FORM
            for atom in one.atoms:
                form = self.meet(form, self.form(atom))
            return self.meet(form, self.form(other))
        return self.meet(self.form(one), self.form(other))

    def either(self, nodes: Iterable[Node]) -> Node:
        parts = tuple(node for node in dict.fromkeys(nodes) if node is not NEVER)
        if ANY in parts:
            return ANY
        if len(parts) < 2:
            return parts[0] if parts else NEVER
        if parts not in self._unions:
            self._unions[parts] = Node(None, lambda _: self.join([self.form(part) for part in parts]), parts[0].where)
        return self._unions[parts]

    def negate(self, node: Node, spoils: bool = False) -> Node:
        """`spoils` is as for `subtract`."""
        negations = self._spoiling_negations if spoils else self._negations
        found = negations.get(node)
        if found is None:
            found = negations[node] = Node(None, lambda _: self._complement(node, spoils), node.where)
            self._negations[found] = self._spoiling_negations[found] = node
        return found

    def _complement(self, node: Node, spoils: bool) -> Form:
        if node.atoms:
            return self.join([self.form(self.negate(atom, spoils)) for atom in node.atoms])
        return self.subtract(ANY_FORM, self.form(node), spoils)
