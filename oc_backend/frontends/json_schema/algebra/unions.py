"""Intersections and differences of unions of shapes of one type, by multiplying them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from oc_backend.frontends.json_schema.algebra import composites, numbers, strings
from oc_backend.frontends.json_schema.algebra.nodes import Nodes
from oc_backend.frontends.json_schema.algebra.numbers import Numbers
from oc_backend.frontends.json_schema.algebra.shapes import Arrays, Objects
from oc_backend.frontends.json_schema.algebra.strings import Strings

Shape = TypeVar("Shape", Numbers, Strings, Arrays, Objects)


def product(
    nodes: Nodes,
    ours: Sequence[Shape],
    theirs: Sequence[Shape],
    everything: Shape,
    meet: Callable[[Nodes, Shape, Shape], Shape | None],
) -> tuple[Shape, ...]:
    """Each of our shapes with each of theirs."""
    if not ours or not theirs:
        return ()
    if len(ours) == 1 and ours[0] is everything:
        return tuple(theirs)
    if len(theirs) == 1 and theirs[0] is everything:
        return tuple(ours)
    found: list[Shape] = []
    for one in ours:
        met = [shape for other in theirs if (shape := meet(nodes, one, other)) is not None]
        found += [one] if len(met) > 1 and _absorbs(one, met) else met
    return distinct(found)


def difference(
    nodes: Nodes,
    ours: tuple[Shape, ...],
    theirs: Sequence[Shape],
    meet: Callable[[Nodes, Shape, Shape], Shape | None],
    complement: Callable[[Shape], list[Shape]],
) -> tuple[Shape, ...]:
    """Removes their shapes one by one. A shape of ours that does not overlap one stays whole."""
    for removed in theirs:
        if not ours:
            break
        outside = None
        left: list[Shape] = []
        for shape in ours:
            if meet(nodes, shape, removed) is None:
                left.append(shape)
                continue
            outside = complement(removed) if outside is None else outside
            left += [part for each in outside if (part := meet(nodes, shape, each)) is not None]
        ours = distinct(left)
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


def distinct(shapes: list[Shape]) -> tuple[Shape, ...]:
    if len(shapes) < 2:
        return tuple(shapes)
    return tuple({composites.identity(shape): shape for shape in shapes}.values())


def union(shapes: list[Shape], everything: Shape) -> tuple[Shape, ...]:
    return (everything,) if everything in shapes else distinct(shapes)


def with_one_word_list(shapes: list[Strings]) -> list[Strings]:
    lists = [shape for shape in shapes if shape.words is not None and not shape.tests]
    if len(lists) < 2:
        return shapes
    words = tuple({word: None for shape in lists for word in shape.words or ()})
    return [*(shape for shape in shapes if shape.words is None or shape.tests), Strings(words=words)]


def meet_numbers(nodes: Nodes, one: Numbers, other: Numbers) -> Numbers | None:
    nodes.spend(2 + (len(one.values or ()) + len(other.values or ())) // 2)
    return numbers.meet_numbers(one, other)


def meet_strings(nodes: Nodes, one: Strings, other: Strings) -> Strings | None:
    size = len(one.words or ()) + len(other.words or ()) + (len(one.banned) + len(other.banned)) // 8
    nodes.spend(2 + size // 4 + len(one.tests) * len(other.tests))
    return strings.meet_strings(one, other, nodes.limits)
