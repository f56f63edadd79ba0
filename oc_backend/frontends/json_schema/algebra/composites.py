"""Intersections and complements of array and object shapes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from oc_backend.frontends.json_schema.algebra.nodes import Nodes
from oc_backend.frontends.json_schema.algebra.shapes import (
    ALL_ARRAYS,
    ALL_OBJECTS,
    ANY,
    NEVER,
    Arrays,
    Contains,
    Members,
    Node,
    Objects,
)
from oc_backend.frontends.json_schema.algebra.strings import holds, meet_strings
from oc_backend.grammar.expr import UNBOUNDED


def identity(shape: Any) -> Hashable:
    """Equal for shapes that are plainly the same."""
    if isinstance(shape, Objects):
        _properties, _required, *ordered_fields = shape.values()
        return frozenset(shape.properties.items()), frozenset(shape.required), *ordered_fields
    return shape  # type: ignore[no-any-return]


def _merged(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Ours, and then those of theirs that are new."""
    return tuple(dict.fromkeys(ours + theirs)) if ours and theirs else ours or theirs


def meet_arrays(nodes: Nodes, one: Arrays, other: Arrays) -> Arrays | None:
    """The intersection, or None where it is plainly empty."""
    if one is ALL_ARRAYS or other is ALL_ARRAYS:
        return other if one is ALL_ARRAYS else one
    length = max(len(one.prefix), len(other.prefix))
    nodes.spend(4 + length)
    prefix = tuple(nodes.both(one.item(index), other.item(index)) for index in range(length))
    rest = nodes.both(one.rest, other.rest)
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or any(nodes.is_plainly_empty(node) for node in (*prefix, rest)[:least]):
        return None
    if (one.unique_at or other.unique_at or most < 2) and (one.repeats_at or other.repeats_at):
        return None
    return Arrays(
        prefix,
        rest,
        least,
        most,
        _merged(one.contains, other.contains),
        one.unique_at or other.unique_at,
        one.repeats_at or other.repeats_at,
        max(one.evaluated_prefix, other.evaluated_prefix),
        _merged(one.evaluated_nodes, other.evaluated_nodes),
        _merged(one.unique_by, other.unique_by),
    )


def other_arrays(nodes: Nodes, shape: Arrays, spoils: bool) -> list[Arrays]:
    """The ways to fail the shape: by length, by a leading item, by a later one, by a count, or by uniqueness."""
    nodes.spend(4 + len(shape.prefix) ** 2 // 8)
    outside = [Arrays((), ANY, most=shape.least - 1)] if shape.least else []
    if shape.most != UNBOUNDED:
        outside.append(Arrays((), ANY, least=shape.most + 1))
    for index, node in enumerate(shape.prefix):
        if node is not ANY:
            outside.append(Arrays((*[ANY] * index, nodes.negate(node, spoils)), ANY, index + 1))
    length = len(shape.prefix)
    conditions = []
    if shape.rest is NEVER:
        outside.append(Arrays((), ANY, length + 1))
    elif shape.rest is not ANY and length < shape.most:
        conditions.append(Contains(nodes.negate(shape.rest, spoils), 1, UNBOUNDED, length))
    for node, least, most, start in shape.contains:
        if least == 1:
            outside.append(Arrays((ANY,) * start, nodes.negate(node)))
        elif least:
            conditions.append(Contains(node, 0, least - 1, start))
        if most != UNBOUNDED:
            conditions.append(Contains(node, most + 1, UNBOUNDED, start))
    outside += [Arrays((), ANY, condition.start + condition.least, contains=(condition,)) for condition in conditions]
    if shape.unique_at:
        outside.append(Arrays((), ANY, 2, repeats_at=shape.unique_at))
    if shape.repeats_at:
        outside.append(Arrays((), ANY, unique_at=shape.repeats_at))
    return outside


def _known_value(nodes: Nodes, shape: Objects, key: str) -> Node:
    """What the shape certainly asks of the key's value."""
    node = shape.properties.get(key, ANY)
    for keys, value in shape.for_each:
        if holds(keys, key, nodes.limits):
            node = nodes.both(node, value)
    return node


def _clash(nodes: Nodes, one: Objects, other: Objects) -> bool:
    """Whether a key that either requires can have no value in both."""
    for key in _merged(one.required, other.required):
        ours, theirs = _known_value(nodes, one, key), _known_value(nodes, other, key)
        if ours is NEVER or theirs is NEVER:
            return True
        if (theirs is not ANY or key not in one.required) and nodes.is_plainly_empty(nodes.both(ours, theirs)):
            return True
    return False


def meet_objects(nodes: Nodes, one: Objects, other: Objects) -> Objects | None:
    """The intersection, or None where it is plainly empty."""
    if one is ALL_OBJECTS or other is ALL_OBJECTS:
        return other if one is ALL_OBJECTS else one
    nodes.spend(2 + len(one.required) // 2 + len(other.required) // 2)
    least, most = max(one.least, other.least), min(one.most, other.most)
    if least > most or _clash(nodes, one, other):
        return None
    nodes.spend(4 + len(one.properties) // 8 + len(other.properties) // 2)
    properties = dict(one.properties)
    for key, node in other.properties.items():
        properties[key] = nodes.both(properties[key], node) if key in properties else node
    return Objects(
        properties,
        _merged(one.required, other.required),
        _merged(one.for_each, other.for_each),
        _merged(one.witnesses, other.witnesses),
        least,
        most,
        _merged(one.relations, other.relations),
        _merged(one.conditions, other.conditions),
        _merged(one.declared, other.declared),
        _merged(one.listed_required, other.listed_required),
        _merged(one.required_to_fail, other.required_to_fail),
        _merged(one.spoiled, other.spoiled),
        one.order or other.order,
        one.lists_properties or other.lists_properties,
        one.speaks_of_others or other.speaks_of_others,
        one.unevaluated and other.unevaluated and meet_strings(one.unevaluated, other.unevaluated, nodes.limits),
    )


def failing(properties: dict[str, Node], required: tuple[str, ...]) -> Objects:
    """A shape whose keys are required only so that another schema fails."""
    return Objects(properties, required, required_to_fail=required)


def closed_keys(shape: Objects) -> frozenset[str] | None:
    """The only keys that the shape may have, if it forbids all others."""
    for keys, value in shape.for_each:
        if value is NEVER and keys.words is None and keys.is_untested():
            return keys.banned
    return None


def other_objects(nodes: Nodes, shape: Objects, spoils: bool) -> list[Objects]:
    """The ways to fail the shape, its conditions aside.

    Each way has the required keys that the ways before it have dealt with, which rules many out early.
    """
    nodes.spend(4 + len(shape.properties) + len(shape.required) ** 2 // 8)
    present = shape.required
    constants: dict[str, Node] = {}  # of the required keys so far, which set the later ways apart from other branches'

    def by_value(key: str, required: tuple[str, ...]) -> Objects:
        spoiled = (key,) if spoils and key in shape.declared else ()
        value = nodes.negate(shape.properties.get(key, ANY), spoils)
        return Objects({**constants, key: value}, required, required_to_fail=required, spoiled=spoiled)

    outside = []
    for at, key in enumerate(present):
        outside.append(by_value(key, present[:at]))  # By its absence or by its value, which is one way.
        if key in shape.properties and nodes.listed_scalars(shape.properties[key]):
            constants[key] = shape.properties[key]
    optional = [key for key, node in shape.properties.items() if node is not ANY and key not in present]
    outside += [by_value(key, (*present, key)) for key in optional]
    rest = failing(constants, present)
    if shape.least:
        outside.append(rest._replace(most=shape.least - 1))
    if shape.most != UNBOUNDED:
        outside.append(rest._replace(least=shape.most + 1))
    outside += [rest._replace(witnesses=(Members(keys, nodes.negate(node)),)) for keys, node in shape.for_each]
    outside += [rest._replace(for_each=(Members(keys, nodes.negate(node)),)) for keys, node in shape.witnesses]
    return outside
