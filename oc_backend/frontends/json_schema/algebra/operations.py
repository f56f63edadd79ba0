"""And, or and not over forms, one type at a time.

Intersections drop the shapes that they can see to be empty. The solver finds the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oc_backend.frontends.json_schema.algebra import composites, numbers, strings
from oc_backend.frontends.json_schema.algebra.nodes import Nodes
from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS, Numbers
from oc_backend.frontends.json_schema.algebra.shapes import ALL_ARRAYS, ALL_OBJECTS, ANY_FORM, Arrays, Form, Objects
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, Language, Strings
from oc_backend.grammar import languages
from oc_backend.limits import Limits

Shape = TypeVar("Shape", Numbers, Strings, Arrays, Objects)


class Algebra(Nodes):
    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._paid_for: set[Language] = set()

    def is_empty(self, language: Language) -> bool:
        """Whether it holds no text. Each language counts as work once."""
        expression, least, most = language
        if language not in self._paid_for:
            self._paid_for.add(language)
            self.spend(languages.cost(expression, self.limits, least, most))
        return languages.is_empty(expression, self.limits, least, most)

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
        meet: Callable[[Nodes, Shape, Shape], Shape | None],
    ) -> tuple[Shape, ...]:
        """The intersection of two unions: each of our shapes with each of theirs."""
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
        return Form(
            literals,
            _union([shape for form in forms for shape in form.numbers], ALL_NUMBERS),
            _union(_with_one_word_list([shape for form in forms for shape in form.strings]), ALL_STRINGS),
            _distinct([shape for form in forms for shape in form.arrays]),
            _distinct([shape for form in forms for shape in form.objects]),
        )

    def subtract(self, one: Form, other: Form) -> Form:
        return Form(
            one.literals & ~other.literals,
            self._difference(one.numbers, other.numbers, _meet_numbers, _other_numbers),
            self._difference(one.strings, other.strings, _meet_strings, _other_strings),
            self._difference(one.arrays, other.arrays, composites.meet_arrays, composites.other_arrays),
            self._difference(one.objects, other.objects, composites.meet_objects, composites.other_objects),
        )

    def _difference(
        self,
        ours: tuple[Shape, ...],
        theirs: tuple[Shape, ...],
        meet: Callable[[Nodes, Shape, Shape], Shape | None],
        complement: Callable[[Nodes, Shape], list[Shape]],
    ) -> tuple[Shape, ...]:
        """Removes their shapes one by one. A shape of ours that does not overlap one stays whole."""
        for removed in theirs if ours else ():
            outside = None
            left: list[Shape] = []
            for shape in ours:
                if meet(self, shape, removed) is None:
                    left.append(shape)
                    continue
                outside = complement(self, removed) if outside is None else outside
                left += [part for each in outside if (part := meet(self, shape, each)) is not None]
            ours = _distinct(left)
        return ours


def _absorbs(shape: Any, parts: Sequence[Any]) -> bool:
    """Whether the shape is itself one of its parts, and no other part adds a key to write or evaluates more."""
    if not any(part is shape or part == shape for part in parts):
        return False
    if isinstance(shape, Objects):
        return all(part.declared == shape.declared and part.unevaluated == shape.unevaluated for part in parts)
    if isinstance(shape, Arrays):
        evaluated = (shape.evaluated_prefix, shape.evaluated_nodes)
        return all((part.evaluated_prefix, part.evaluated_nodes) == evaluated for part in parts)
    return True


def _distinct(shapes: list[Shape]) -> tuple[Shape, ...]:
    if len(shapes) < 2:
        return tuple(shapes)
    return tuple({composites.identity(shape): shape for shape in shapes}.values())


def _union(shapes: list[Shape], everything: Shape) -> tuple[Shape, ...]:
    return (everything,) if everything in shapes else _distinct(shapes)


def _with_one_word_list(shapes: list[Strings]) -> list[Strings]:
    lists = [shape for shape in shapes if shape.words is not None and not shape.tests]
    if len(lists) < 2:
        return shapes
    words = tuple({word: None for shape in lists for word in shape.words or ()})
    return [*(shape for shape in shapes if shape.words is None or shape.tests), Strings(words=words)]


def _meet_numbers(nodes: Nodes, one: Numbers, other: Numbers) -> Numbers | None:
    nodes.spend(2 + (len(one.values or ()) + len(other.values or ())) // 2)
    return numbers.meet_numbers(one, other)


def _meet_strings(nodes: Nodes, one: Strings, other: Strings) -> Strings | None:
    size = len(one.words or ()) + len(other.words or ()) + (len(one.banned) + len(other.banned)) // 8
    nodes.spend(2 + size // 4 + len(one.tests) * len(other.tests))
    return strings.meet_strings(one, other, nodes.limits)


def _other_numbers(_: Nodes, shape: Numbers) -> list[Numbers]:
    return numbers.other_numbers(shape)


def _other_strings(_: Nodes, shape: Strings) -> list[Strings]:
    return strings.other_strings(shape)
