"""Plans arrays: which kinds of item may come at each place, and how many more items can finish from there.

Side memory looks ahead only to the end of the current item. So where unique items must still follow, the shape is split
by value until each of them is sure to have one left.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.constants import admits, constant
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, Arrays, Node
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, Choice
from oc_backend.grammar.expr import UNBOUNDED

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.plan.solver import Solver

Stage: TypeAlias = tuple[int, ...]  # the index, as far as it matters, and the count toward each condition
Spans: TypeAlias = list[tuple[int, int]]


class Layout(NamedTuple):
    moves: dict[Stage, list[tuple[Node, Stage]]]  # the first stage is the start
    lengths: dict[Stage, Spans]  # how many more items can finish the array


def plan(solver: Solver, shape: Arrays) -> list[ArrayPlan]:
    if shape.repeats:
        hint = "Let the branches differ in something else, or use anyOf"
        raise UnsupportedError("an array cannot be made to repeat an item", shape.repeats, hint, "uniqueItems")
    if not shape.prefix and not shape.contains and not (shape.unique and shape.least > 1):
        return [ArrayPlan(shape, [[Choice(shape.rest, 0)]])]
    conditions = [each._replace(most=UNBOUNDED) if each.most >= shape.most else each for each in shape.contains]
    shape = shape._replace(contains=tuple(each for each in conditions if each.least or each.most != UNBOUNDED))
    if not shape.unique:
        return [_with_choices(solver, shape)]
    if shape.contains:
        whole = _with_choices(solver, shape)
        return [whole] if _has_enough(solver, whole) else []
    return [_with_choices(solver, part) for part in _untangled(solver, shape)]


def _with_choices(solver: Solver, shape: Arrays) -> ArrayPlan:
    algebra = solver.algebra
    found = []
    for index in range(min(max([len(shape.prefix), *(each.start for each in shape.contains)]), shape.most) + 1):
        choices = [Choice(shape.item(index) if index < shape.most else NEVER, 0)]
        for bit, (node, _, most, start) in enumerate(shape.contains):
            if index >= start:
                algebra.spend(4 * len(choices))
                # Without an upper bound an item need not be counted, unless its values must be told apart.
                sharp = most != UNBOUNDED or shape.unique
                missing = [Choice(algebra.both(old, algebra.negate(node)), hits) for old, hits in choices if sharp]
                hitting = [Choice(algebra.both(old, node), hits | 1 << bit) for old, hits in choices]
                choices = [
                    each
                    for each in (missing if sharp else choices) + hitting
                    if not algebra.is_plainly_empty(each.node)
                ]
        found.append(choices)
    return ArrayPlan(shape, found)


def _untangled(solver: Solver, whole: Arrays) -> list[Arrays]:
    """Shapes in which each required item has more values than earlier items can take from it."""
    algebra, counter = solver.algebra, solver.counter
    done, pending = [], [whole]
    while pending:
        shape = pending.pop()
        length = len(shape.prefix)
        algebra.spend(10 + length**2)
        for index in [*range(min(length, shape.least)), *[shape.least - 1] * (shape.least > length)]:
            values = counter.few_values(shape.item(index), index)
            if values is None:
                continue
            rivals = [at for at in range(min(index, length)) if _shares(solver, shape.prefix[at], values)]
            own = max(index - length, 0)
            if len(values) > len(rivals) + own:
                continue
            if len(values) > own:
                pending += _split(solver, shape, rivals[0], values)
            break
        else:
            done.append(shape)
    return done


def _shares(solver: Solver, node: Node, values: list[Any]) -> bool:
    return any(admits(solver.algebra, node, value) for value in values)


def _split(solver: Solver, shape: Arrays, index: int, values: list[Any]) -> list[Arrays]:
    """The item at the index is one of the values, which no other item then is, or it is none of them."""
    algebra = solver.algebra
    prefix = list(shape.prefix)
    prefix[index] = algebra.both(prefix[index], algebra.negate(constant(algebra, *values)))
    parts = [shape._replace(prefix=tuple(prefix))]
    for value in values:
        if admits(algebra, shape.prefix[index], value):
            taken = constant(algebra, value)
            prefix = [
                algebra.both(node, taken if at == index else algebra.negate(taken))
                for at, node in enumerate(shape.prefix)
            ]
            parts.append(shape._replace(prefix=tuple(prefix), rest=algebra.both(shape.rest, algebra.negate(taken))))
    return parts


def _has_enough(solver: Solver, array: ArrayPlan) -> bool:
    """Whether unique items can meet the `contains` conditions and the least count, whatever is written first."""
    shape = array.shape
    needed = max(shape.least, len(array.choices) - 1 + sum(each.least for each in shape.contains))
    if needed < 2 and len(array.choices) == 1:
        return True
    sizes = {
        choice: needed if (values := solver.counter.few_values(choice.node, needed - 1)) is None else len(values)
        for choices in array.choices
        for choice in choices
    }
    sizes = {choice: size for choice, size in sizes.items() if size}
    if all(size == needed for size in sizes.values()):
        return True
    if len(array.choices) == 1:
        if all(each.least <= 1 and each.most == UNBOUNDED for each in shape.contains):
            return sum(sizes.values()) >= shape.least
        if all(choice.hits.bit_count() <= 1 for choice in sizes):
            counts = {choice.hits: size for choice, size in sizes.items()}
            usable = [min(each.most, counts.get(1 << bit, 0)) for bit, each in enumerate(shape.contains)]
            enough = all(size >= each.least for size, each in zip(usable, shape.contains, strict=True))
            return enough and sum(usable) + counts.get(0, 0) >= shape.least
    detail = "with so few values, it cannot be combined with these contains conditions"
    raise UnsupportedError(detail, shape.unique, "Drop prefixItems, or let the conditions not overlap", "uniqueItems")


def lay_out(solver: Solver, array: ArrayPlan) -> Layout:
    conditions, last = array.shape.contains, len(array.choices) - 1
    stages = [(0,) * (1 + len(conditions))]
    moves: dict[Stage, list[tuple[Node, Stage]]] = {stages[0]: []}
    for stage in stages:
        solver.algebra.spend(4 * len(array.choices[stage[0]]) * len(stage))
        for node, hits in array.choices[stage[0]]:
            counts = [count + (hits >> bit & 1) for bit, count in enumerate(stage[1:])]
            pairs = list(zip(counts, conditions, strict=True))
            if node in solver.live and all(count <= each.most for count, each in pairs):
                kept = (min(count, each.least) if each.most == UNBOUNDED else count for count, each in pairs)
                following = (min(stage[0] + 1, last), *kept)
                moves[stage].append((node, following))
                if following not in moves:
                    moves[following] = []
                    stages.append(following)
    lengths: dict[Stage, Spans] = {}
    for stage in sorted(stages, key=sum, reverse=True):
        spans = [(0, 0)] * all(count >= each.least for count, each in zip(stage[1:], conditions, strict=True))
        for _, following in moves[stage]:
            spans += [(low + 1, min(high + 1, UNBOUNDED)) for low, high in lengths.get(following, ())]
        if spans and any(following == stage for _, following in moves[stage]):
            spans = [(min(spans)[0], UNBOUNDED)]
        lengths[stage] = _merged(spans)
    return Layout(moves, lengths)


def _merged(spans: Spans) -> Spans:
    merged: Spans = []
    for low, high in sorted(spans):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high))
        else:
            merged.append((low, high))
    return merged


def counts_before(shape: Arrays, spans: Spans) -> Spans:
    """The counts of items so far from which the array can be finished in one of these lengths."""
    found = [
        (max(shape.least - high, 0), shape.most - low if shape.most != UNBOUNDED else UNBOUNDED) for low, high in spans
    ]
    return _merged([span for span in found if span[0] <= span[1]])


def is_possible(solver: Solver, array: ArrayPlan) -> bool:
    shape = array.shape
    if not shape.contains:
        return not shape.least or all(choices[0].node in solver.live for choices in array.choices[: shape.least])
    layout = lay_out(solver, array)
    return any(low == 0 for low, _ in counts_before(shape, layout.lengths[next(iter(layout.moves))]))
