"""Plans objects: the known keys in their order, and classes of undeclared keys that each have one kind of value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.composites import failing, meet_objects
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Members, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings import (
    ALL_STRINGS,
    ANY_TEXT,
    Language,
    Strings,
    encodable,
    holds,
    language,
    may_hold,
    meet_strings,
    other_strings,
)
from oc_backend.frontends.json_schema.plan import relations
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan, Others
from oc_backend.grammar import languages
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.limits import Limits

_FEW_KEYS = 64
_LITTLE_WORK = Limits(automaton_states=1000)
_MOST_WITNESSES = 8
_ANY_MEMBER = Others(ANY_TEXT, True, ANY, 0)


def plan_all(planner: Planner, shapes: Sequence[Objects]) -> list[ObjectPlan]:
    plans: list[ObjectPlan] = []
    for whole in shapes:
        for shape in _place_witnesses(planner, whole) if whole.witnesses else (whole,):
            plan = _plan(planner, shape)
            plans += relations.resolve(planner, plan) if shape.relations else (plan,)
    return plans


def _known_keys(shape: Objects) -> dict[str, None]:
    known = dict.fromkeys((*shape.declared, *shape.listed_required, *shape.required, *shape.properties))
    for keys, _ in (*shape.for_each, *shape.witnesses):
        if keys.words or not known.keys() >= keys.banned:
            known |= dict.fromkeys(keys.words or sorted(keys.banned))
    return known


def _place_witnesses(planner: Planner, whole: Objects) -> list[Objects]:
    """Each witness is one of the known keys, or else an undeclared one."""
    algebra, limits = planner.algebra, planner.algebra.limits
    known = _known_keys(whole)
    witnesses = []
    for keys, node in whole.witnesses:
        if keys.words is None and len(found := language(keys).examples(_FEW_KEYS + 1, limits)) <= _FEW_KEYS:
            keys = Strings(words=tuple(found))
            known |= dict.fromkeys(found)
        witnesses.append(Members(keys, node))
    properties = {key: whole.properties.get(key, ANY) for key in known}
    shapes = [whole._replace(properties=properties, witnesses=())]
    for witness in witnesses:
        keys, node = witness
        algebra.spend(len(known))
        ways = [failing({key: node}, (key,)) for key in known if holds(keys, key, limits)]
        if keys.words is None:
            ways.append(Objects({}, witnesses=(witness,)))
        placed = []
        for shape in shapes:
            met = [part for way in ways if (part := meet_objects(algebra, shape, way)) is not None]
            unchanged = [part for part in met if _asks_no_more(part, shape)]
            placed += unchanged[:1] or met
        shapes = placed
    return shapes


def _asks_no_more(part: Objects, shape: Objects) -> bool:
    return part.properties == shape.properties and part.required == shape.required and part.witnesses == shape.witnesses


def _plan(planner: Planner, shape: Objects) -> ObjectPlan:
    algebra = planner.algebra
    ordered = dict.fromkeys(shape.declared + shape.listed_required)
    values = dict.fromkeys(ordered, ANY) | shape.properties
    if shape.for_each or shape.witnesses or len(shape.required) > len(shape.listed_required) or shape.order:
        known = _known_keys(shape)
        ordered = {key: None for key in shape.order if key in known} | ordered if shape.order else ordered
        values = dict.fromkeys(ordered | known, ANY) | shape.properties
        for members in shape.for_each:
            for key in filterfalse(members.keys.banned.__contains__, values):
                algebra.spend(1)
                if may_hold(members.keys, key, algebra.limits):
                    values[key] = algebra.both(values[key], members.value)
    algebra.spend(4 + len(values))
    writable = encodable(list(values))
    if planner.writable is not ALL_STRINGS:
        writable = [key for key in writable if holds(planner.writable, key, algebra.limits)]
    if len(writable) < len(values):
        values |= dict.fromkeys(values.keys() - writable, NEVER)
    if planner.options.property_order == "any" and not shape.order and not shape.relations:
        ordered = {}
    others = (
        _classes(planner, shape) if shape.for_each or shape.witnesses or planner.options.excludes else [_ANY_MEMBER]
    )
    return ObjectPlan(shape, values, ordered, others, len(shape.witnesses))


def _classes(planner: Planner, shape: Objects) -> list[Others]:
    """Listed keys are all known, so only patterns and lengths tell undeclared keys apart."""
    algebra = planner.algebra
    if len(shape.witnesses) > (_MOST_WITNESSES if shape.most == UNBOUNDED else 1):
        hint = "Let the branches differ in a required property, or use anyOf"
        raise UnsupportedError("too many schemas must fail by an undeclared key", algebra.where, hint)
    for keys, node in shape.for_each:
        if node is NEVER and keys.words is None and keys.is_untested():
            return []
    classes = [_Class(planner.writable, ANY, 0)]
    for members in shape.for_each:
        classes = _split_classes(algebra, classes, members, 0)
    for index, members in enumerate(shape.witnesses):
        classes = _split_classes(algebra, classes, members, 1 << index)
    found = []
    for keys, node, witnesses in classes:
        texts = ANY_TEXT if keys is ALL_STRINGS else language(keys)
        algebra.spend(0 if keys is ALL_STRINGS else 100)
        found.append(Others(texts, texts is ANY_TEXT or _is_endless(texts), node, witnesses))
    return found


class _Class(NamedTuple):
    """`Others` in the making."""

    keys: Strings
    node: Node
    witnesses: int


def _split_classes(algebra: Algebra, classes: list[_Class], members: Members, witness: int) -> list[_Class]:
    """Applies one of `for_each`, which binds all of its keys, or the witness with that bit, which binds none."""
    if members.keys.words is not None:
        return classes
    keys = ALL_STRINGS if members.keys.is_untested() else members.keys._replace(banned=frozenset())
    split = []
    for old in classes:
        algebra.spend(2 + 10 * len(old.keys.tests))
        node = algebra.both(old.node, members.value)
        if node is not NEVER and (inside := _common(old.keys, keys, algebra)):
            split.append(_Class(inside, node, old.witnesses | witness))
        if witness:
            split.append(old)
        elif keys is not ALL_STRINGS:
            parts = [_common(old.keys, rest, algebra) for rest in other_strings(keys)]
            split += [old._replace(keys=part) for part in parts if part]
    return split


def _common(one: Strings, other: Strings, algebra: Algebra) -> Strings | None:
    shape = meet_strings(one, other, algebra.limits)
    return None if shape is None or (shape is not one and algebra.is_empty(language(shape))) else shape


@lru_cache(maxsize=256)
def _is_endless(keys: Language) -> bool:
    """When that is costly to show, the class counts as exhaustible, which is as exact."""
    return keys.most == UNBOUNDED and languages.is_endless(keys.expression, _LITTLE_WORK)


def count_others(planner: Planner, plan: ObjectPlan, classes: Sequence[Others], enough: int) -> int:
    """How many undeclared keys the classes hold, or UNBOUNDED if that is at least `enough`."""
    if not classes:
        return 0
    if classes[0].endless or any(others.endless for others in classes):
        return UNBOUNDED
    limits = planner.algebra.limits
    wanted = max(enough, 1)
    keys = {key for others in classes for key in others.keys.examples(wanted + len(plan.values), limits)}
    planner.algebra.spend(len(keys))
    count = len(keys - plan.values.keys())
    return UNBOUNDED if count >= wanted else count


def is_possible(planner: Planner, plan: ObjectPlan) -> bool:
    """Whether such an object can be built from the nodes that are live so far."""
    shape, live, values = plan.shape, planner.live, plan.values
    if len(shape.required) + (plan.witnesses > 0) > shape.most:
        return False
    for key in shape.required:
        if values[key] not in live:
            return False
    if shape.least <= len(shape.required) and not plan.witnesses:
        return True
    classes = [others for others in plan.others if others.node in live]
    for bit in range(plan.witnesses):
        providers = [others for others in classes if others.witnesses >> bit & 1]
        count = count_others(planner, plan, providers, _FEW_KEYS)
        if not count:
            return False
        if not any(others.endless for others in providers) and count != UNBOUNDED:
            hint = "List those keys under properties"
            raise UnsupportedError("a schema must fail by one of very few undeclared keys", planner.algebra.where, hint)
    known = sum(node in live for node in values.values())
    return known + count_others(planner, plan, classes, shape.least) >= shape.least


def close(planner: Planner, plans: list[ObjectPlan]) -> list[ObjectPlan]:
    """The possible plans, without the keys that no schema asks for, unless that leaves nothing to write.

    A plan that needs an undeclared key, so that another schema fails, is kept only if there is no other.
    """
    kept: list[ObjectPlan] = []
    needy: list[ObjectPlan] = []
    for plan in plans:
        shape = plan.shape
        if not shape.lists_properties or shape.speaks_of_others:
            kept.append(plan)
            continue
        listed = {*shape.declared, *shape.listed_required}
        wanted = listed.union(shape.required)
        values = {key: node for key, node in plan.values.items() if key in wanted}
        closed = ObjectPlan(shape, values, plan.ordered, [], plan.witnesses, plan.echoes, plan.relations)
        fitting = closed if is_possible(planner, closed) else plan
        (needy if plan.witnesses or not listed.issuperset(shape.required_to_fail) else kept).append(fitting)
    return kept or needy
