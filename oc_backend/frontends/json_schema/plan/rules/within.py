"""Questions about the values that plans write, taken together."""

from __future__ import annotations

from collections.abc import Sequence

from oc_backend.frontends.json_schema.algebra.constants import listing
from oc_backend.frontends.json_schema.algebra.shapes import ALL_ARRAYS, ALL_OBJECTS, Form, Node
from oc_backend.frontends.json_schema.algebra.strings import ANY_TEXT, Language
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import Plan
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import UNBOUNDED, Expr


def strings_of(plans: Sequence[Plan]) -> Expr:
    """All of their strings, as one expression."""
    found = [expr.text(word) for plan in plans for word in plan.words]
    for text, least, most in (language for plan in plans for language in plan.strings):
        is_bounded = least or most != UNBOUNDED
        found.append(expr.both(text, expr.repeat(expr.ANY_CHAR, least, most)) if is_bounded else text)
    return expr.either(*found)


def is_within(planner: Planner, ours: Sequence[Plan], theirs: Sequence[Plan]) -> bool:
    """Whether each of our values is known to be one of theirs."""
    algebra = planner.algebra
    our_shapes, their_shapes = _composites(ours), _composites(theirs)
    return (
        all(shape in their_shapes or _all_of_type(shape) in their_shapes for shape in our_shapes)
        and not planner.solve(Node(algebra.subtract(_others(planner, ours), _others(planner, theirs))))
        and _are_strings_within(planner, ours, theirs)
    )


def _composites(plans: Sequence[Plan]) -> list[object]:
    return [each.shape for plan in plans for kind in (plan.arrays, plan.objects) for each in kind]


def _all_of_type(shape: object) -> object:
    return ALL_ARRAYS if isinstance(shape, type(ALL_ARRAYS)) else ALL_OBJECTS


def _others(planner: Planner, plans: Sequence[Plan]) -> Form:
    """Their numbers and literals."""
    listed = listing(planner.algebra, [value for plan in plans for value in plan.constants])
    return listed._replace(numbers=(*listed.numbers, *(shape for plan in plans for shape in plan.numbers)))


def _are_strings_within(planner: Planner, ours: Sequence[Plan], theirs: Sequence[Plan]) -> bool:
    their_languages = {language for plan in theirs for language in plan.strings}
    if ANY_TEXT in their_languages:
        return True
    their_words = {word for plan in theirs for word in plan.words}
    words = [word for plan in ours for word in plan.words if word not in their_words]
    others = [language for plan in ours for language in plan.strings if language not in their_languages]
    if not words and not others:
        return True
    texts = strings_of(theirs)
    return all(languages.matches(texts, word, planner.algebra.limits) for word in words) and all(
        planner.algebra.is_empty(Language(expr.both(text, expr.negate(texts)), least, most))
        for text, least, most in others
    )
