"""Sorts an object's undeclared keys into classes that each take one kind of value.

Key patterns split the keys into classes that do not overlap. Where many patterns can match one key, there would be a
class for each set of them, with an automaton that tracks which have matched. Then a class holds, in its place, the keys
that match no pattern outside its set. Those classes overlap, but a key in a larger set only gets a stricter value.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.composites import closed_keys
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import ANY, Members, Node, Objects
from oc_backend.frontends.json_schema.algebra.strings import (
    ALL_STRINGS,
    ANY_TEXT,
    Language,
    Strings,
    StringTest,
    language,
    meet_strings,
    other_strings,
)
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import Others
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.limits import Limits

_LITTLE_WORK = Limits(automaton_states=1000)
_MOST_WITNESSES = 8
_FREE_CLASSES = 4  # by so many the classes that do not overlap may outnumber the patterns
_MOST_SETS = 256  # of patterns that one key can match, under `narrow`


def plan(planner: Planner, shape: Objects) -> list[Others]:
    """Listed keys are all known, so only patterns and lengths tell undeclared keys apart."""
    algebra = planner.algebra
    if len(shape.witnesses) > (_MOST_WITNESSES if shape.most == UNBOUNDED else 1):
        hint = "Let the branches differ in a required property, or use anyOf"
        raise UnsupportedError("too many schemas must fail by an undeclared key", algebra.where, hint)
    if closed_keys(shape) is not None:
        return []
    if len(shape.for_each) == 1 and not shape.witnesses and planner.inventable is ALL_STRINGS:
        keys, node = shape.for_each[0]
        if keys.words is None and keys.is_untested():  # Just `additionalProperties`.
            return [Others(ANY_TEXT, True, node, 0)]
    for_each = _by_value([members for members in shape.for_each if members.keys.words is None])
    classes = _classes(planner, for_each)
    for index, members in enumerate(shape.witnesses):
        classes = _split_classes(algebra, classes, members, 1 << index)
    found = []
    for keys, node, witnesses in classes:
        texts = ANY_TEXT if keys is ALL_STRINGS else algebra.written_language(keys)
        algebra.spend(0 if keys is ALL_STRINGS else 100)
        found.append(Others(texts, texts is ANY_TEXT or _is_endless(texts), node, witnesses))
    return found


class _Class(NamedTuple):
    """`Others` in the making."""

    keys: Strings
    node: Node
    witnesses: int


def _classes(planner: Planner, for_each: list[Members]) -> list[_Class]:
    algebra = planner.algebra
    patterns = [members for members in for_each if _is_one_pattern(members.keys)]
    classes = [_Class(planner.inventable, ANY, 0)]
    if len(patterns) > 2 and _are_disjoint(algebra, [members.keys.tests[0].passing for members in patterns]):
        # Each is a class as it stands, beside the keys that match none.
        unmatched = Strings(tuple(members.keys.tests[0].negated() for members in patterns))
        parts = [*patterns, Members(unmatched, ANY)]
        classes = [
            _Class(keys, node, 0) for some, node in parts if (keys := _common(planner.inventable, some, algebra))
        ]
        for_each = [members for members in for_each if not _is_one_pattern(members.keys)]
    allowance = _FREE_CLASSES + len(classes)
    for count, members in enumerate(for_each):
        classes = _split_classes(algebra, classes, members, 0)
        if len(classes) > allowance + count:
            return _overlapping_classes(planner, list(dict.fromkeys([*patterns, *for_each])))
    return classes


def _are_disjoint(algebra: Algebra, patterns: list[Expr]) -> bool:
    """By halves, so that each pattern takes part in few comparisons."""
    if len(patterns) < 2:
        return True
    first, second = patterns[: len(patterns) // 2], patterns[len(patterns) // 2 :]
    if not _are_disjoint(algebra, first) or not _are_disjoint(algebra, second):
        return False
    return algebra.is_empty(Language(expr.both(expr.either(*first), expr.either(*second))))


def _split_classes(algebra: Algebra, classes: list[_Class], members: Members, witness: int) -> list[_Class]:
    """Applies one of `for_each`, which binds all of its keys, or the witness with that bit, which binds none."""
    if members.keys.words is not None:
        return classes
    keys = ALL_STRINGS if members.keys.is_untested() else members.keys.unbanned()
    split = []
    for old in classes:
        algebra.spend(2 + 10 * len(old.keys.tests))
        node = algebra.both(old.node, members.value)
        inside = _common(old.keys, keys, algebra)
        if inside and not algebra.is_plainly_empty(node):
            split.append(_Class(inside, node, old.witnesses | witness))
        if witness or not inside:
            split.append(old)
        elif keys is not ALL_STRINGS:
            parts = [_common(old.keys, rest, algebra) for rest in other_strings(keys)]
            split += [old._replace(keys=part) for part in parts if part]
    return split


def _is_one_pattern(keys: Strings) -> bool:
    if len(keys.tests) != 1 or keys != Strings(keys.tests):
        return False
    return keys.tests[0] == StringTest(keys.tests[0].passing, expr.negate(keys.tests[0].passing))


def _by_value(for_each: list[Members]) -> list[Members]:
    """Patterns that ask for the same value become one."""
    patterns: defaultdict[Node, list[Expr]] = defaultdict(list)
    rest = []
    for members in for_each:
        if _is_one_pattern(members.keys):
            patterns[members.value].append(members.keys.tests[0].passing)
        else:
            rest.append(members)
    unions = {value: expr.either(*each) for value, each in patterns.items()}
    return [Members(Strings((StringTest(each, expr.negate(each)),)), value) for value, each in unions.items()] + rest


def _overlapping_classes(planner: Planner, for_each: list[Members]) -> list[_Class]:
    """A class for each set of `for_each` that a value can meet. Under `narrow`, if those are too many, for each one."""
    algebra = planner.algebra
    keys = [members.keys.unbanned() for members in for_each]
    sets: list[tuple[frozenset[int], Node]] = [(frozenset(), ANY)]
    for index, members in enumerate(for_each):
        for chosen, node in list(sets):
            algebra.spend(10 + len(chosen))
            if all(meet_strings(keys[index], keys[other], algebra.limits) for other in chosen):
                value = algebra.both(node, members.value)
                if not algebra.is_plainly_empty(value):
                    sets.append((chosen | {index}, value))
        if len(sets) > _MOST_SETS and planner.options.narrow:
            sets = [sets[0], *((frozenset([at]), each.value) for at, each in enumerate(for_each))]
            planner.notes[f"{algebra.where}: a key that matches several of its patterns can never be written"] = None
            break
    outside = [expr.either(*(_as_expression(language(part)) for part in other_strings(each))) for each in keys]
    classes = []
    for chosen, node in sets:
        allowed = expr.both(expr.ANYTHING, *(texts for index, texts in enumerate(outside) if index not in chosen))
        shape = _common(planner.inventable, Strings((StringTest(allowed, expr.NOTHING),)), algebra)
        if shape:
            classes.append(_Class(shape, node, 0))
    return classes


def _as_expression(texts: Language) -> Expr:
    if not texts.least and texts.most == UNBOUNDED:
        return texts.expression
    return expr.both(texts.expression, expr.repeat(expr.ANY_CHAR, texts.least, texts.most))


def _common(one: Strings, other: Strings, algebra: Algebra) -> Strings | None:
    shape = meet_strings(one, other, algebra.limits)
    return None if shape is None or (shape is not one and algebra.is_empty(language(shape))) else shape


@lru_cache(maxsize=256)
def _is_endless(keys: Language) -> bool:
    """When that is costly to show, the class counts as exhaustible, which is as exact."""
    return keys.most == UNBOUNDED and languages.is_endless(keys.expression, _LITTLE_WORK)
