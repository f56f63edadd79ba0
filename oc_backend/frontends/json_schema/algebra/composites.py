"""Intersections and complements of array and object shapes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from oc_backend.frontends.json_schema.algebra.scalars import holds, meet_strings
from oc_backend.frontends.json_schema.algebra.shapes import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ANY,
    NEVER,
    Arrays,
    Contains,
    Entry,
    Node,
    Objects,
)
from oc_backend.grammar.expr import UNBOUNDED

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.algebra.operations import Algebra


def identity(shape: Any) -> Hashable:
    """Equal for shapes that are plainly the same."""
    if isinstance(shape, Objects):
        return frozenset(shape.properties.items()), shape[1], frozenset(shape.required), shape[3:]
    return shape  # type: ignore[no-any-return]


def _merged(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(ours + theirs)) if ours and theirs else ours or theirs


def meet_arrays(algebra: Algebra, one: Arrays, other: Arrays) -> Arrays | None:
    if one is ALL_ARRAYS or other is ALL_ARRAYS:
        return other if one is ALL_ARRAYS else one
    length = max(len(one.prefix), len(other.prefix))
    algebra.spend(4 + length)
    prefix = tuple(algebra.both(one.item(index), other.item(index)) for index in range(length))
    rest = algebra.both(one.rest, other.rest)
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or any(algebra.is_plainly_empty(node) for node in (*prefix, rest)[:least]):
        return None
    if (one.unique or other.unique or most < 2) and (one.repeats or other.repeats):
        return None
    return Arrays(
        prefix,
        rest,
        least,
        most,
        _merged(one.contains, other.contains),
        one.unique or other.unique,
        one.repeats or other.repeats,
        max(one.seen, other.seen),
        _merged(one.seen_nodes, other.seen_nodes),
    )


def other_arrays(algebra: Algebra, shape: Arrays) -> list[Arrays]:
    algebra.spend(4 + len(shape.prefix) ** 2 // 8)
    outside = [Arrays((), ANY, most=shape.least - 1)] if shape.least else []
    if shape.most != UNBOUNDED:
        outside.append(Arrays((), ANY, least=shape.most + 1))
    for index, node in enumerate(shape.prefix):
        if node is not ANY:
            outside.append(Arrays((*[ANY] * index, algebra.negate(node)), ANY, index + 1))
    length = len(shape.prefix)
    conditions = []
    if shape.rest is NEVER:
        outside.append(Arrays((), ANY, length + 1))
    elif shape.rest is not ANY and length < shape.most:
        conditions.append(Contains(algebra.negate(shape.rest), 1, UNBOUNDED, length))
    for node, least, most, start in shape.contains:
        if least == 1:
            outside.append(Arrays((ANY,) * start, algebra.negate(node)))
        elif least:
            conditions.append(Contains(node, 0, least - 1, start))
        if most != UNBOUNDED:
            conditions.append(Contains(node, most + 1, UNBOUNDED, start))
    outside += [Arrays((), ANY, condition.start + condition.least, contains=(condition,)) for condition in conditions]
    if shape.unique:
        outside.append(Arrays((), ANY, 2, repeats=shape.unique))
    if shape.repeats:
        outside.append(Arrays((), ANY, unique=shape.repeats))
    return outside


def _known_value(algebra: Algebra, shape: Objects, key: str) -> Node:
    node = shape.properties.get(key, ANY)
    for keys, value in shape.rules:
        if holds(keys, key, algebra.limits):
            node = algebra.both(node, value)
    return node


def _clash(algebra: Algebra, one: Objects, other: Objects) -> bool:
    """Whether a key that either requires can have no value in both."""
    for key in _merged(one.required, other.required):
        ours, theirs = _known_value(algebra, one, key), _known_value(algebra, other, key)
        if ours is NEVER or theirs is NEVER:
            return True
        if (theirs is not ANY or key not in one.required) and algebra.is_plainly_empty(algebra.both(ours, theirs)):
            return True
    return False


def meet_objects(algebra: Algebra, one: Objects, other: Objects) -> Objects | None:
    if one is ALL_OBJECTS or other is ALL_OBJECTS:
        return other if one is ALL_OBJECTS else one
    algebra.spend(2 + len(one.required) // 2 + len(other.required) // 2)
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or _clash(algebra, one, other):
        return None
    algebra.spend(4 + len(one.properties) // 8 + len(other.properties) // 2)
    properties = dict(one.properties)
    for key, node in other.properties.items():
        properties[key] = algebra.both(properties[key], node) if key in properties else node
    return Objects(
        properties,
        _merged(one.declared, other.declared),
        _merged(one.required, other.required),
        _merged(one.named, other.named),
        _merged(one.rules, other.rules),
        least,
        most,
        one.lists or other.lists,
        one.says or other.says,
        one.unseen and other.unseen and meet_strings(one.unseen, other.unseen, algebra.limits),
        _merged(one.witnesses, other.witnesses),
        _merged(one.stray, other.stray),
        _merged(one.relations, other.relations),
        one.order or other.order,
    )


def other_objects(algebra: Algebra, shape: Objects) -> list[Objects]:
    """The ways to fail the shape. All but the first few have every required key, which rules many out early."""
    algebra.spend(4 + len(shape.properties) + len(shape.required) ** 2 // 8)
    present = shape.required
    outside = [Objects({key: NEVER}, (), present[:at], stray=present[:at]) for at, key in enumerate(present)]
    for key, node in shape.properties.items():
        if node is not ANY:
            required = _merged(present, (key,))
            outside.append(Objects({key: algebra.negate(node)}, (), required, stray=required))
    rest = Objects({}, (), present, stray=present)
    if shape.least:
        outside.append(rest._replace(most=shape.least - 1))
    if shape.most != UNBOUNDED:
        outside.append(rest._replace(least=shape.most + 1))
    outside += [rest._replace(witnesses=(Entry(keys, algebra.negate(node)),)) for keys, node in shape.rules]
    outside += [rest._replace(rules=(Entry(keys, algebra.negate(node)),)) for keys, node in shape.witnesses]
    return outside
