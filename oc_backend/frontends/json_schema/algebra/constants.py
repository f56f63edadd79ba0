"""JSON values as members of sets: comparing them, listing them in a form, and testing them against one."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.algebra.numbers import Number, Numbers, exact, has_number
from oc_backend.frontends.json_schema.algebra.operations import Algebra, widened
from oc_backend.frontends.json_schema.algebra.shapes import (
    ANY,
    FALSE,
    NEVER,
    NULL,
    TRUE,
    Arrays,
    Form,
    Members,
    Node,
    Objects,
)
from oc_backend.frontends.json_schema.algebra.strings import Strings, holds, may_hold


def frozen(value: Any) -> Hashable:
    """Equal exactly for equal JSON values."""
    if isinstance(value, list):
        return "array", *map(frozen, value)
    if isinstance(value, dict):
        return frozenset((key, frozen(inner)) for key, inner in value.items())
    if isinstance(value, bool):
        return "boolean", value
    return exact(value) if isinstance(value, float) else value


def _literal_bit(value: bool | None) -> int:
    if value is None:
        return NULL
    return TRUE if value else FALSE


def listing(algebra: Algebra, values: Iterable[Any]) -> Form:
    """The form that holds these values and no others."""
    numbers: dict[Number, None] = {}
    strings: dict[str, None] = {}
    literals, arrays, objects = 0, [], []
    for value in values:
        if isinstance(value, str):
            strings[value] = None
        elif value is None or isinstance(value, bool):
            literals |= _literal_bit(value)
        elif isinstance(value, list):
            algebra.spend(4 + len(value))
            arrays.append(Arrays(tuple(constant(algebra, item) for item in value), NEVER, len(value), len(value)))
        elif isinstance(value, dict):
            algebra.spend(4 + len(value))
            properties = {key: constant(algebra, inner) for key, inner in value.items()}
            closed = Members(Strings(banned=frozenset(value)), NEVER)
            keys = tuple(value)
            objects.append(Objects(properties, keys, (closed,), declared=keys, speaks_of_others=True))
        elif isinstance(value, float) and not math.isfinite(value):
            raise MalformedError(f"{value} is not a finite number, so JSON cannot write it", algebra.where)
        else:
            numbers[value if isinstance(value, Fraction) else exact(value)] = None
    return Form(
        literals,
        (Numbers(values=tuple(numbers)),) if numbers else (),
        (Strings(words=tuple(strings)),) if strings else (),
        tuple(arrays),
        tuple(objects),
    )


def constant(algebra: Algebra, *values: Any) -> Node:
    """The node that holds these values and no others."""
    return Node(None, lambda _: listing(algebra, values))


def admits(algebra: Algebra, node: Node, value: Any) -> bool:
    """Whether the value is in the node. Rules on a field are not looked at."""
    if node is ANY:
        return True
    algebra.spend(1)
    form = widened(algebra, algebra.form(node))
    if isinstance(value, list):
        return any(admits_array(algebra, shape, value) for shape in form.arrays)
    if isinstance(value, dict):
        return any(admits_object(algebra, shape, value) for shape in form.objects)
    if isinstance(value, str):
        return any(holds(shape, value, algebra.limits) for shape in form.strings)
    if value is None or isinstance(value, bool):
        return bool(form.literals & _literal_bit(value))
    return any(has_number(shape, value if isinstance(value, Fraction) else exact(value)) for shape in form.numbers)


def admits_array(algebra: Algebra, shape: Arrays, items: list[Any]) -> bool:
    if not shape.least <= len(items) <= shape.most:
        return False
    if shape.unique_at or shape.repeats_at:
        repeats = len(set(map(frozen, items))) < len(items)
        if repeats != bool(shape.repeats_at):
            return False
    return all(admits(algebra, shape.item(index), item) for index, item in enumerate(items)) and all(
        least <= sum(admits(algebra, node, item) for item in items[start:]) <= most
        for node, least, most, start in shape.contains
    )


def _value_of(algebra: Algebra, shape: Objects, key: str) -> Node:
    """What the key's value must be in."""
    node = shape.properties.get(key, ANY)
    for keys, value in shape.for_each:
        if key not in keys.banned and may_hold(keys, key, algebra.limits):
            node = algebra.both(node, value)
    return node


def admits_object(algebra: Algebra, shape: Objects, members: dict[str, Any]) -> bool:
    """Whether the object has the shape. Of its relations, only `equal` and `notEqual` are looked at."""
    return (
        shape.least <= len(members) <= shape.most
        and all(key in members for key in shape.required)
        and all(any(admits_object(algebra, case, members) for case in each.cases) for each in shape.conditions)
        and all(admits(algebra, _value_of(algebra, shape, key), value) for key, value in members.items())
        and all(
            any(holds(keys, key, algebra.limits) and admits(algebra, node, value) for key, value in members.items())
            for keys, node in shape.witnesses
        )
        and all(
            source in members and (frozen(members[source]) == frozen(members[target])) == (operator == "equal")
            for target, operator, source, _ in shape.relations
            if target in members and operator in ("equal", "notEqual")
        )
    )
