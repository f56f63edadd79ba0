"""Plans objects: the known keys in their order, and classes of undeclared keys that each have one kind of value."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Sequence
from itertools import filterfalse

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.composites import closed_keys, failing, meet_objects
from oc_backend.frontends.json_schema.algebra.conditions import multiply_out
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Condition, Members, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings import (
    ALL_STRINGS,
    ANY_TEXT,
    Strings,
    are_ascii,
    encodable,
    holds,
    language,
    may_hold,
)
from oc_backend.frontends.json_schema.plan import conditions, key_classes
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ABSENT, Case, ObjectPlan, Others, Plan
from oc_backend.frontends.json_schema.plan.rules import relations
from oc_backend.grammar.expr import UNBOUNDED

_FEW_KEYS = 64
_ANY_MEMBERS = [Others(ANY_TEXT, True, ANY, 0)]


def plan_all(planner: Planner, shapes: Sequence[Objects]) -> list[ObjectPlan]:
    plans: list[ObjectPlan] = []
    for whole in shapes:
        if not (whole.conditions or whole.witnesses or whole.relations or planner.algebra.has_rules):
            plans.append(_plan(planner, whole))
            continue
        planner.has_dead_shapes = True
        if whole.conditions:
            plans += _plan_conditions(planner, whole)
            continue
        for shape in _place_witnesses(planner, whole) if whole.witnesses else (whole,):
            plan = _plan(planner, shape)
            plans += relations.resolve(planner, plan) if shape.relations or planner.algebra.has_rules else (plan,)
    return plans


def _plan_conditions(planner: Planner, whole: Objects) -> list[ObjectPlan]:
    """One plan whose frame tracks the conditions. Those that it cannot track are multiplied out first."""
    counts_keys = whole.least > max(len(whole.required), 1) or whole.most != UNBOUNDED
    untracked: Sequence[Condition] = whole.conditions
    if not (counts_keys or whole.witnesses or whole.relations):
        named = [key for each in whole.conditions for case in each.cases for key in (*case.properties, *case.required)]
        plan = _plan(planner, whole._replace(properties=dict.fromkeys(named, ANY) | whole.properties))
        untracked = conditions.track(planner, plan)
        if not untracked:
            return [plan]
    return plan_all(planner, multiply_out(planner.algebra, whole, untracked))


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
    for keys, node in witnesses:
        algebra.spend(len(known))
        ways = [failing({key: node}, (key,)) for key in known if holds(keys, key, limits)]
        if keys.words is None and closed_keys(whole) is None:  # Its banned keys are known, so it is rid of them.
            ways.append(Objects({}, witnesses=(Members(keys.unbanned(), node),)))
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
    ordered: Collection[str]
    if _is_as_declared(shape):
        ordered, values = shape.properties, dict(shape.properties)
    else:
        ordered, values = _known_values(planner, shape)
    algebra.spend(4 + len(values))
    if planner.writable is not ALL_STRINGS or not are_ascii(values):
        writable = [key for key in encodable(list(values)) if holds(planner.writable, key, algebra.limits)]
        values |= dict.fromkeys(values.keys() - writable, NEVER)
    if planner.property_order == "any" and not shape.order and not shape.relations:
        ordered = ()
    others = _ANY_MEMBERS
    if shape.for_each or shape.witnesses or planner.inventable is not ALL_STRINGS:
        others = key_classes.plan(planner, shape)
    return ObjectPlan(shape, values, ordered, others, len(shape.witnesses), {})


def _is_as_declared(shape: Objects) -> bool:
    """Whether `properties` already has each known key, in order and with all that is asked of it. Most often it has."""
    properties = shape.properties
    if shape.witnesses or shape.order or shape.spoiled or tuple(properties) != shape.declared:
        return False
    for members in shape.for_each:
        keys = members.keys
        if keys.words or len(keys.banned) != len(properties) or not all_in(properties, keys.banned):
            return False
    return all_in(shape.required, properties)


def all_in(some: Iterable[object], others: Container[object]) -> bool:
    for each in some:  # noqa: SIM110 (a generator is slow when compiled)
        if each not in others:
            return False
    return True


def _known_values(planner: Planner, shape: Objects) -> tuple[dict[str, None], dict[str, Node]]:
    """The keys that have a place in the order, and the value of each known key, with those first."""
    algebra = planner.algebra
    known = _known_keys(shape)
    ordered = {key: None for key in shape.order if key in known} | dict.fromkeys(shape.declared + shape.listed_required)
    values = dict.fromkeys(ordered | known, ANY) | shape.properties
    described: set[str] = set()  # by a `for_each`
    for members in shape.for_each:
        for key in filterfalse(members.keys.banned.__contains__, values):
            algebra.spend(1)
            if may_hold(members.keys, key, algebra.limits):
                values[key] = algebra.both(values[key], members.value)
                described.add(key)
    for key in shape.spoiled:
        if key not in described and key not in shape.declared:
            values[key], planner.dropped_spoiled = NEVER, True
    return ordered, values


def count_others(planner: Planner, plan: ObjectPlan, classes: Sequence[Others], enough: int) -> int:
    """How many undeclared keys the classes hold, or UNBOUNDED if that is at least `enough`."""
    if not classes:
        return 0
    if classes[0].endless or any([others.endless for others in classes]):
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
    if plan.conditions:
        possible = conditions.with_live_cases(plan.conditions, live)
        if possible is None:
            return False
        values = values | {key: NEVER for key, kinds in conditions.usable_kinds(possible).items() if not kinds}
    if shape.least <= len(shape.required) and not plan.witnesses:
        return True
    classes = [others for others in plan.others if others.node in live]
    for bit in range(plan.witnesses):
        providers = [others for others in classes if others.witnesses >> bit & 1]
        count = count_others(planner, plan, providers, _FEW_KEYS)
        if not count:
            return False
        if not any([others.endless for others in providers]) and count != UNBOUNDED:
            hint = "List those keys under properties"
            raise UnsupportedError("a schema must fail by one of very few undeclared keys", planner.algebra.where, hint)
    known = sum([node in live for node in values.values()])
    return known + count_others(planner, plan, classes, shape.least) >= shape.least


def all_values_live(planner: Planner, plan: ObjectPlan) -> bool:
    for node in plan.values.values():  # noqa: SIM110 (a generator is slow when compiled)
        if node not in planner.live:
            return False
    return True


def may_be_empty(plan: ObjectPlan) -> bool:
    if plan.shape.least or plan.shape.required or plan.witnesses:
        return False
    return not plan.conditions or all(map(_allows_no_keys, plan.conditions.cases))


def _allows_no_keys(cases: list[Case]) -> bool:
    return any(all(outcomes & ABSENT for outcomes in case.values()) for case in cases)


def written(planner: Planner, plan: Plan) -> list[ObjectPlan]:
    """The plans of a node below the root, as they will be drawn: closing takes values away."""
    possible = [each for each in plan.objects if is_possible(planner, each)]
    return possible if planner.options.additional_properties else close(planner, possible, is_root=False)


def close(planner: Planner, plans: Sequence[ObjectPlan], is_root: bool) -> list[ObjectPlan]:
    """The possible plans, without the keys that no schema asks for, unless that leaves nothing to write.

    An empty `properties` closes only the root. A plan that needs an undeclared key, so that another schema fails,
    is kept only if there is no other.
    """
    kept: list[ObjectPlan] = []
    needy: list[ObjectPlan] = []
    for plan in plans:
        shape = plan.shape
        if not shape.lists_properties or shape.speaks_of_others or not (shape.declared or is_root):
            kept.append(plan)
            continue
        if len(plan.values) == len(shape.declared) and not (shape.least or plan.witnesses):  # It knows no other key.
            kept.append(
                ObjectPlan(shape, plan.values, plan.ordered, [], 0, plan.echoes, plan.relations, plan.conditions)
            )
            continue
        listed = {*shape.declared, *shape.listed_required}
        wanted = listed.union(shape.required, plan.conditions.kinds if plan.conditions else ())
        values = {key: node for key, node in plan.values.items() if key in wanted}
        closed = ObjectPlan(
            shape, values, plan.ordered, [], plan.witnesses, plan.echoes, plan.relations, plan.conditions
        )
        fitting = closed if is_possible(planner, closed) else plan
        (needy if plan.witnesses or not listed.issuperset(shape.required_to_fail) else kept).append(fitting)
    return kept or needy
