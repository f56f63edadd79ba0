"""Plans objects: the known keys in their order, and classes of undeclared keys that each have one kind of value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import TYPE_CHECKING

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.composites import meet_objects
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.scalars import (
    ALL_STRINGS,
    Strings,
    encodable,
    holds,
    language,
    may_hold,
    meet_strings,
    other_strings,
)
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Entry, Node, Objects
from oc_backend.frontends.json_schema.plan import relations
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan, Others
from oc_backend.grammar import languages
from oc_backend.grammar.expr import ANYTHING, UNBOUNDED, Expr
from oc_backend.limits import Limits

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.plan.solver import Solver

_FEW_KEYS = 64
_LITTLE_WORK = Limits(automaton_states=1000)
_MOST_WITNESSES = 8
_ANY_KEY = (ANYTHING, 0, UNBOUNDED)
_ANY_MEMBER = Others(_ANY_KEY, True, ANY, 0)


def plan_all(solver: Solver, shapes: Sequence[Objects]) -> list[ObjectPlan]:
    plans: list[ObjectPlan] = []
    for whole in shapes:
        for shape in _place_witnesses(solver, whole) if whole.witnesses else (whole,):
            plan = _plan(solver, shape)
            plans += relations.resolve(solver, plan) if shape.relations else (plan,)
    return plans


def _known_keys(shape: Objects) -> dict[str, None]:
    known = dict.fromkeys((*shape.declared, *shape.named, *shape.required, *shape.properties))
    for keys, _ in (*shape.rules, *shape.witnesses):
        if keys.words or not known.keys() >= keys.banned:
            known |= dict.fromkeys(keys.words or sorted(keys.banned))
    return known


def _place_witnesses(solver: Solver, whole: Objects) -> list[Objects]:
    """Each witness is one of the known keys, or else an undeclared one."""
    algebra, limits = solver.algebra, solver.algebra.limits
    known = _known_keys(whole)
    witnesses = []
    for keys, node in whole.witnesses:
        if keys.words is None and len(found := _examples(language(keys), _FEW_KEYS + 1, limits)) <= _FEW_KEYS:
            keys = Strings(words=tuple(found))
            known |= dict.fromkeys(found)
        witnesses.append(Entry(keys, node))
    properties = {key: whole.properties.get(key, ANY) for key in known}
    shapes = [whole._replace(properties=properties, witnesses=())]
    for witness in witnesses:
        keys, node = witness
        algebra.spend(len(known))
        ways = [Objects({key: node}, (), (key,), stray=(key,)) for key in known if holds(keys, key, limits)]
        if keys.words is None:
            ways.append(Objects({}, witnesses=(witness,)))
        wider = []
        for shape in shapes:
            met = [part for way in ways if (part := meet_objects(algebra, shape, way)) is not None]
            sure = [part for part in met if part[:3] == shape[:3] and part.witnesses == shape.witnesses]
            wider += sure[:1] or met
        shapes = wider
    return shapes


def _examples(keys: tuple[Expr, int, int], count: int, limits: Limits) -> list[str]:
    return languages.examples(keys[0], count, limits, keys[1], keys[2])


def _plan(solver: Solver, shape: Objects) -> ObjectPlan:
    algebra = solver.algebra
    ordered = dict.fromkeys(shape.declared + shape.named)
    values = dict.fromkeys(ordered, ANY) | shape.properties
    if shape.rules or shape.witnesses or len(shape.required) > len(shape.named) or shape.order:
        known = _known_keys(shape)
        ordered = {key: None for key in shape.order if key in known} | ordered if shape.order else ordered
        values = dict.fromkeys(ordered | known, ANY) | shape.properties
        for rule in shape.rules:
            for key in filterfalse(rule.keys.banned.__contains__, values):
                algebra.spend(1)
                if may_hold(rule.keys, key, algebra.limits):
                    values[key] = algebra.both(values[key], rule.value)
    algebra.spend(4 + len(values))
    writable = encodable(list(values))
    if solver.writable is not ALL_STRINGS:
        writable = [key for key in writable if holds(solver.writable, key, algebra.limits)]
    if len(writable) < len(values):
        values |= dict.fromkeys(values.keys() - writable, NEVER)
    if solver.options.property_order == "any" and not shape.order and not shape.relations:
        ordered = {}
    others = _classes(solver, shape) if shape.rules or shape.witnesses or solver.options.excludes else [_ANY_MEMBER]
    return ObjectPlan(shape, values, ordered, others, len(shape.witnesses))


def _classes(solver: Solver, shape: Objects) -> list[Others]:
    """Listed keys are all known, so only patterns and lengths tell undeclared keys apart."""
    algebra = solver.algebra
    if len(shape.witnesses) > (_MOST_WITNESSES if shape.most == UNBOUNDED else 1):
        hint = "Let the branches differ in a required property, or use anyOf"
        raise UnsupportedError("too many schemas must fail by an undeclared key", algebra.where, hint)
    for keys, node in shape.rules:
        if node is NEVER and keys[:4] == ALL_STRINGS[:4]:
            return []
    classes: list[tuple[Strings, Node, int]] = [(solver.writable, ANY, 0)]
    for bit, (keys, node) in enumerate((*shape.rules, *shape.witnesses), -len(shape.rules)):
        if keys.words is not None:
            continue
        keys = Strings(keys.patterns, keys.least, keys.most) if keys[:3] != ALL_STRINGS[:3] else ALL_STRINGS
        wider = []
        for ours, value, met in classes:
            algebra.spend(2 + 10 * len(ours.patterns))
            narrowed = algebra.both(value, node)
            if narrowed is not NEVER and (inside := _common(ours, keys, algebra)):
                wider.append((inside, narrowed, met | 1 << bit if bit >= 0 else met))
            if bit >= 0:
                wider.append((ours, value, met))
            elif keys is not ALL_STRINGS:
                wider += [(part, value, met) for rest in other_strings(keys) if (part := _common(ours, rest, algebra))]
        classes = wider
    found = []
    for keys, node, met in classes:
        texts = _ANY_KEY if keys is ALL_STRINGS else language(keys)
        algebra.spend(0 if keys is ALL_STRINGS else 100)
        found.append(Others(texts, texts is _ANY_KEY or _is_roomy(texts), node, met))
    return found


def _common(one: Strings, other: Strings, algebra: Algebra) -> Strings | None:
    shape = meet_strings(one, other, algebra.limits)
    return None if shape is None or (shape is not one and algebra.is_empty(language(shape))) else shape


@lru_cache(maxsize=256)
def _is_roomy(keys: tuple[Expr, int, int]) -> bool:
    """When that is costly to show, the class counts as scarce, which is as exact."""
    return keys[2] == UNBOUNDED and languages.is_endless(keys[0], _LITTLE_WORK)


def count_others(solver: Solver, plan: ObjectPlan, classes: Sequence[Others], enough: int) -> int:
    """How many undeclared keys the classes hold, or UNBOUNDED if that is at least `enough`."""
    if not classes:
        return 0
    if classes[0].roomy or any(others.roomy for others in classes):
        return UNBOUNDED
    limits = solver.algebra.limits
    wanted = max(enough, 1)
    keys = {key for others in classes for key in _examples(others.keys, wanted + len(plan.values), limits)}
    solver.algebra.spend(len(keys))
    count = len(keys - plan.values.keys())
    return UNBOUNDED if count >= wanted else count


def is_possible(solver: Solver, plan: ObjectPlan) -> bool:
    shape, live, values = plan.shape, solver.live, plan.values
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
        count = count_others(solver, plan, providers, _FEW_KEYS)
        if not count:
            return False
        if not any(others.roomy for others in providers) and count != UNBOUNDED:
            hint = "List those keys under properties"
            raise UnsupportedError("a schema must fail by one of very few undeclared keys", solver.algebra.where, hint)
    known = sum(node in live for node in values.values())
    return known + count_others(solver, plan, classes, shape.least) >= shape.least


def close(solver: Solver, plans: list[ObjectPlan]) -> list[ObjectPlan]:
    """The possible plans, without the keys that no schema asks for, unless that leaves nothing to write."""
    kept: list[ObjectPlan] = []
    needy: list[ObjectPlan] = []
    for plan in plans:
        shape = plan.shape
        if not shape.lists or shape.says:
            kept.append(plan)
            continue
        listed = {*shape.declared, *shape.named}
        wanted = listed.union(shape.required)
        values = {key: node for key, node in plan.values.items() if key in wanted}
        closed = ObjectPlan(shape, values, plan.ordered, [], plan.witnesses, plan.echoes, plan.relations)
        fitting = closed if is_possible(solver, closed) else plan
        (needy if plan.witnesses or not listed.issuperset(shape.stray) else kept).append(fitting)
    return kept or needy
