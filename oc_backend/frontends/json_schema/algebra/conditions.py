"""Keeps unions of object shapes from multiplying.

Each `if`, dependency or rival branch is a small union, and n independent ones have a product of 2^n shapes. A product
is therefore multiplied out only while it grows no faster than its factors add up, as it does when they exclude each
other. Past that, each factor is kept aside as a `Condition` of one shape, for the frame to track at run time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from oc_backend.frontends.json_schema.algebra.composites import closed_keys, failing, meet_objects, other_objects
from oc_backend.frontends.json_schema.algebra.nodes import Nodes
from oc_backend.frontends.json_schema.algebra.shapes import ALL_OBJECTS, ANY, Condition, Members, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings import holds, may_hold
from oc_backend.frontends.json_schema.algebra.unions import distinct, product
from oc_backend.grammar.expr import UNBOUNDED

Union = tuple[Objects, ...]

MOST_CASES = 30  # of one condition: the frame has a bit for each, in one int
_FREE_SHAPES = 8  # by so many a product may outgrow the sum of its factors


def meet_unions(nodes: Nodes, ours: Sequence[Objects], theirs: Sequence[Objects]) -> Union:
    return product(nodes, ours, theirs, ALL_OBJECTS, meet_objects)


def _is_case(shape: Objects) -> bool:
    """Whether the shape only asks for keys and limits their values."""
    counts_keys = shape.least or shape.most != UNBOUNDED
    has_other_keys = shape.for_each or shape.witnesses or shape.speaks_of_others
    return not (counts_keys or has_other_keys or shape.relations or shape.conditions or shape.order)


def _can_wait(nodes: Nodes, union: Sequence[Objects]) -> bool:
    return nodes.keeps_conditions and 1 < len(union) <= MOST_CASES and all(map(_is_case, union))


def _with_conditions(nodes: Nodes, shapes: Union, waiting: Sequence[Sequence[Objects]]) -> Union:
    if not waiting:
        return shapes
    nodes.has_conditions = True
    nodes.spend(sum(map(len, waiting)))
    return meet_unions(nodes, shapes, [Objects({}, conditions=tuple(map(Condition, waiting)))])


def meet_all(nodes: Nodes, unions: Sequence[Union]) -> Union:
    """The objects in all of the unions, with keys declared in their order."""
    shapes: Union = (ALL_OBJECTS,)
    allowance, may_wait = _FREE_SHAPES, True
    for union in unions:
        shapes = meet_unions(nodes, shapes, union)
        allowance += len(union)
        if may_wait and len(shapes) > allowance:
            waiting = [each for each in unions if _can_wait(nodes, each)]
            if len(waiting) > 2:
                break
            may_wait = False
    else:
        return shapes
    shapes = (ALL_OBJECTS,)
    for union in unions:
        if not _can_wait(nodes, union):
            shapes = meet_unions(nodes, shapes, union)
    return _with_conditions(nodes, shapes, waiting)


def multiply_out(nodes: Nodes, shape: Objects, chosen: Iterable[Condition]) -> Union:
    """The shape as a union in which these of its conditions are no longer kept aside."""
    chosen = dict.fromkeys(chosen)
    shapes: Union = (shape._replace(conditions=tuple(each for each in shape.conditions if each not in chosen)),)
    for condition in chosen:
        shapes = meet_unions(nodes, shapes, condition.cases)
    return shapes


def without(nodes: Nodes, ours: Union, theirs: Sequence[Objects], spoils: bool) -> Union:
    """Our objects that have none of their shapes."""
    if not theirs or not ours:
        return ours
    complements: dict[int, list[Objects]] = {}

    def ways_out(shape: Objects, removed: Objects) -> list[Objects] | None:
        """The ways for the shape to fail the removed one, or None if it always does."""
        if meet_objects(nodes, shape, removed) is None:
            return None
        if id(removed) not in complements:
            complements[id(removed)] = _complement(nodes, removed, spoils)
        return _with_known_witnesses(nodes, complements[id(removed)], shape)

    def remove(shapes: Union, removed: Objects) -> Union:
        left: list[Objects] = []
        for shape in shapes:
            ways = ways_out(shape, removed)
            left += [shape] if ways is None else meet_unions(nodes, [shape], ways)
        return distinct(left)

    def keeping_conditions(whole: Objects) -> Union:
        shapes: Union = (whole,)
        waiting = []
        for removed in theirs:
            ways = ways_out(whole, removed)
            if ways is not None:
                ways = [way for way in ways if meet_objects(nodes, whole, way) is not None]
                if _can_wait(nodes, ways):
                    waiting.append(ways)
                else:
                    shapes = remove(shapes, removed)
        return _with_conditions(nodes, shapes, waiting)

    found: list[Objects] = []
    for whole in ours:
        shapes: Union = (whole,)
        for count, removed in enumerate(theirs, 1):
            shapes = remove(shapes, removed)
            if not shapes:
                break
            excess = len(shapes) - _FREE_SHAPES
            if excess > 0 and count > 1 and nodes.keeps_conditions and excess > sum(map(len, complements.values())):
                shapes = keeping_conditions(whole)
                break
        found += shapes
    return distinct(found)


def _complement(nodes: Nodes, shape: Objects, spoils: bool) -> list[Objects]:
    ways = other_objects(nodes, shape, spoils)
    for condition in shape.conditions:
        ways += without(nodes, (failing({}, shape.required),), condition.cases, spoils)
    return ways


def _with_known_witnesses(nodes: Nodes, ways: list[Objects], shape: Objects) -> list[Objects]:
    """A closed shape can only offer one of its own keys as a witness, so each such key is a way of its own."""
    own_keys = closed_keys(shape)
    if own_keys is None:
        return ways
    found = []
    for way in ways:
        if len(way.witnesses) != 1:
            found.append(way)
            continue
        keys, value = way.witnesses[0]
        nodes.spend(len(own_keys))
        for key in sorted(own_keys):
            if holds(keys, key, nodes.limits):
                properties = {**way.properties, key: nodes.both(way.properties.get(key, ANY), value)}
                found.append(failing(properties, tuple(dict.fromkeys((*way.required, key)))))
    return found


def with_unevaluated(nodes: Nodes, shape: Objects, node: Node) -> Union:
    """The shape in which each key that nothing evaluates has a value in the node."""
    unevaluated, conditions, for_each = shape.unevaluated, shape.conditions, shape.for_each
    if unevaluated and node is not ANY:
        # The keys that only some cases of a condition evaluate are left to its other cases.
        owned: dict[Condition, list[str]] = {}
        owners: dict[str, Condition] = {}
        for condition in conditions:
            evaluated = {key for case in condition.cases for key in _evaluated(case)}
            owned[condition] = [key for key in sorted(evaluated) if may_hold(unevaluated, key, nodes.limits)]
            for key in owned[condition]:
                if owners.setdefault(key, condition) is not condition:
                    parts = multiply_out(nodes, shape, (owners[key], condition))
                    return tuple(done for part in parts for done in with_unevaluated(nodes, part, node))
        conditions = tuple(_limiting(nodes, condition, keys, node) for condition, keys in owned.items())
        for_each += (Members(replace(unevaluated, banned=unevaluated.banned.union(owners)), node),)
    return (shape._replace(for_each=for_each, conditions=conditions, speaks_of_others=True, unevaluated=None),)


def _evaluated(case: Objects) -> frozenset[str]:
    assert case.unevaluated is not None  # A case has no keyword on other keys.
    return case.unevaluated.banned


def _limiting(nodes: Nodes, condition: Condition, keys: list[str], node: Node) -> Condition:
    """The condition in which each case limits those of the keys that it does not evaluate."""
    cases = []
    for case in condition.cases:
        limited = {key: nodes.both(case.properties.get(key, ANY), node) for key in keys if key not in _evaluated(case)}
        cases.append(case._replace(properties=case.properties | limited))
    return Condition(cases)
