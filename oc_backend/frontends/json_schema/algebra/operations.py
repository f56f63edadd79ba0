"""And, or and not over nodes and forms.

An intersection is a set of atoms and a negation is pushed down to them, so a recursive schema gives finitely many
nodes. Intersections drop what they can see to be empty; the solver finds the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.algebra import composites, scalars
from oc_backend.frontends.json_schema.algebra.scalars import ALL_NUMBERS, ALL_STRINGS, Numbers, Strings
from oc_backend.frontends.json_schema.algebra.shapes import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ANY,
    ANY_FORM,
    NEVER,
    NO_FORM,
    Arrays,
    Form,
    Node,
    Objects,
)
from oc_backend.grammar import languages
from oc_backend.grammar.expr import Expr
from oc_backend.limits import Limits

Shape = TypeVar("Shape", Numbers, Strings, Arrays, Objects)

_DEEPEST_PEEK = 3
_ADVICE = "Make oneOf branches differ in a required constant, close the objects, or use fewer conditions"


class _Unready(Exception):
    """A peek needs a form that is still being evaluated."""


class Algebra:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.work = limits.compile_work
        self.where = "#"
        self._open: dict[Node, int] = {}  # the nodes being evaluated, each with the peeks that were open before it
        self._peeks = 0
        self._languages: set[tuple[Expr, int, int]] = set()
        self._intersections: dict[tuple[Node, ...], Node] = {}
        self._unions: dict[tuple[Node, ...], Node] = {}
        self._negations = {ANY: NEVER, NEVER: ANY}

    def spend(self, steps: int) -> None:
        self.work -= steps
        if self.work < 0:
            raise self.limits.exceeded("compile_work", self.where, _ADVICE)

    def is_empty(self, language: tuple[Expr, int, int]) -> bool:
        """Whether no string has this expression and these length bounds. Each language is paid for once."""
        expression, least, most = language
        if language not in self._languages:
            self._languages.add(language)
            self.spend(languages.cost(expression, self.limits, least, most))
        return languages.is_empty(expression, self.limits, least, most)

    def form(self, node: Node) -> Form:
        form = node.form
        if form is not None:
            return form
        if node in self._open:
            if self._open[node] < self._peeks:
                raise _Unready
            hint = "Put the reference under a property or an item"
            raise MalformedError("the schema refers to itself without reading any value", node.where, hint, "$ref")
        if len(self._open) > self.limits.nesting:
            raise self.limits.exceeded("nesting", node.where)
        assert node.make is not None
        self._open[node] = self._peeks
        outer, self.where = self.where, node.where or self.where
        try:
            form = node.form = node.make(node)
        finally:
            del self._open[node]
        self.where = outer
        return form

    def is_plainly_empty(self, node: Node) -> bool:
        if node.form is None and self._peeks < _DEEPEST_PEEK:
            self._peeks += 1
            try:
                self.form(node)
            except _Unready:
                pass
            finally:
                self._peeks -= 1
        return node.form == NO_FORM

    def both(self, one: Node, other: Node) -> Node:
        if one is other or other is ANY or one is NEVER:
            return one
        if one is ANY or other is NEVER:
            return other
        atoms = ours = one.atoms or (one,)
        for atom in other.atoms or (other,):
            if self._negations.get(atom) in ours:
                return NEVER
            if atom not in ours:
                atoms += (atom,)
        if atoms is ours:
            return one
        self.spend(1 + len(atoms) // 8)
        node = self._intersections.get(atoms)
        if node is None:
            node = self._intersections[atoms] = Node(
                None, lambda _: self._intersect(one, other), one.where or other.where
            )
            node.atoms = atoms
        return node

    def _intersect(self, one: Node, other: Node) -> Form:
        if one.form is None and one.atoms:  # A long chain of intersections is folded in a loop.
            form = ANY_FORM
            for atom in one.atoms:
                form = self.meet(form, self.form(atom))
            return self.meet(form, self.form(other))
        return self.meet(self.form(one), self.form(other))

    def either(self, nodes: Iterable[Node]) -> Node:
        parts = tuple(node for node in dict.fromkeys(nodes) if node is not NEVER)
        if len(parts) < 2 or ANY in parts:
            return ANY if ANY in parts else parts[0] if parts else NEVER
        if parts not in self._unions:
            self._unions[parts] = Node(None, lambda _: self.join([self.form(part) for part in parts]), parts[0].where)
        return self._unions[parts]

    def negate(self, node: Node) -> Node:
        found = self._negations.get(node)
        if found is None:
            found = self._negations[node] = Node(None, lambda _: self._complement(node), node.where)
            self._negations[found] = node
        return found

    def _complement(self, node: Node) -> Form:
        if node.atoms:
            return self.join([self.form(self.negate(atom)) for atom in node.atoms])
        return self.subtract(ANY_FORM, self.form(node))

    def meet(self, one: Form, other: Form) -> Form:
        if one is ANY_FORM or other is ANY_FORM:
            return other if one is ANY_FORM else one
        return Form(
            one.literals & other.literals,
            self._product(one.numbers, other.numbers, ALL_NUMBERS, _meet_numbers),
            self._product(one.strings, other.strings, ALL_STRINGS, _meet_strings),
            self._product(one.arrays, other.arrays, ALL_ARRAYS, composites.meet_arrays),
            self._product(one.objects, other.objects, ALL_OBJECTS, composites.meet_objects),
        )

    def _product(
        self,
        ours: Sequence[Shape],
        theirs: Sequence[Shape],
        everything: Shape,
        meet: Callable[[Algebra, Shape, Shape], Shape | None],
    ) -> tuple[Shape, ...]:
        if not ours or not theirs:
            return ()
        if len(ours) == 1 and ours[0] is everything:
            return tuple(theirs)
        if len(theirs) == 1 and theirs[0] is everything:
            return tuple(ours)
        found: list[Shape] = []
        for one in ours:
            met = [shape for other in theirs if (shape := meet(self, one, other)) is not None]
            found += [one] if len(met) > 1 and _absorbs(one, met) else met
        return _distinct(found)

    def join(self, forms: Sequence[Form]) -> Form:
        self.spend(len(forms))
        literals = 0
        for form in forms:
            literals |= form.literals
        strings = [shape for form in forms for shape in form.strings]
        words = [shape for shape in strings if shape.words is not None and not shape.patterns]
        if len(words) > 1:
            strings = [shape for shape in strings if shape.words is None or shape.patterns]
            strings.append(Strings(words=tuple({word: None for shape in words for word in shape.words or ()})))
        return Form(
            literals,
            _widest([shape for form in forms for shape in form.numbers], ALL_NUMBERS),
            _widest(strings, ALL_STRINGS),
            _distinct([shape for form in forms for shape in form.arrays]),
            _distinct([shape for form in forms for shape in form.objects]),
        )

    def subtract(self, one: Form, other: Form) -> Form:
        return Form(
            one.literals & ~other.literals,
            self._less(one.numbers, other.numbers, _meet_numbers, _other_numbers),
            self._less(one.strings, other.strings, _meet_strings, _other_strings),
            self._less(one.arrays, other.arrays, composites.meet_arrays, composites.other_arrays),
            self._less(one.objects, other.objects, composites.meet_objects, composites.other_objects),
        )

    def _less(
        self,
        ours: tuple[Shape, ...],
        theirs: tuple[Shape, ...],
        meet: Callable[[Algebra, Shape, Shape], Shape | None],
        others: Callable[[Algebra, Shape], list[Shape]],
    ) -> tuple[Shape, ...]:
        for removed in theirs if ours else ():
            outside = None
            left: list[Shape] = []
            for shape in ours:
                if meet(self, shape, removed) is None:
                    left.append(shape)
                    continue
                outside = others(self, removed) if outside is None else outside
                left += [part for each in outside if (part := meet(self, shape, each)) is not None]
            ours = _distinct(left)
        return ours


def _absorbs(shape: Any, parts: Sequence[Any]) -> bool:
    """Whether the shape is itself one of its parts, and no other part adds a key to write or an annotation."""
    if not any(part is shape or part == shape for part in parts):
        return False
    if isinstance(shape, Objects):
        return all(part.declared == shape.declared and part.unseen == shape.unseen for part in parts)
    return not isinstance(shape, Arrays) or all(part[-2:] == shape[-2:] for part in parts)


def _distinct(shapes: list[Shape]) -> tuple[Shape, ...]:
    if len(shapes) < 2:
        return tuple(shapes)
    return tuple({composites.identity(shape): shape for shape in shapes}.values())


def _widest(shapes: list[Shape], everything: Shape) -> tuple[Shape, ...]:
    return (everything,) if everything in shapes else _distinct(shapes)


def _meet_numbers(algebra: Algebra, one: Numbers, other: Numbers) -> Numbers | None:
    algebra.spend(2 + (len(one.values or ()) + len(other.values or ())) // 2)
    return scalars.meet_numbers(one, other)


def _meet_strings(algebra: Algebra, one: Strings, other: Strings) -> Strings | None:
    size = len(one.words or ()) + len(other.words or ()) + (len(one.banned) + len(other.banned)) // 8
    algebra.spend(2 + size // 4 + len(one.patterns) * len(other.patterns))
    return scalars.meet_strings(one, other, algebra.limits)


def _other_numbers(_: Algebra, shape: Numbers) -> list[Numbers]:
    return scalars.other_numbers(shape)


def _other_strings(_: Algebra, shape: Strings) -> list[Strings]:
    return scalars.other_strings(shape)
