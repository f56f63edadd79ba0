"""Plans arrays: which kinds of item may come at each place, and how many more items can finish from there.

Side memory looks ahead only to the end of the current item. So where unique items must still follow, the shape is split
by value until each of them is sure to have one left.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.json_schema.algebra.constants import admits, constant
from oc_backend.frontends.json_schema.algebra.shapes import NEVER, Arrays, Node
from oc_backend.frontends.json_schema.plan.planner import Planner
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, Choice, Sizes
from oc_backend.frontends.json_schema.plan.rules.parts import is_reference
from oc_backend.grammar.expr import UNBOUNDED


class Stage(NamedTuple):
    """How far an array has come, as far as that matters to what may follow."""

    place: int  # which list of `ArrayPlan.choices` the next item is from
    counts: tuple[int, ...] = ()  # toward each `contains` condition
    sizes: Sizes = ()


class Span(NamedTuple):
    least: int
    most: int


Spans: TypeAlias = list[Span]  # sorted, and apart


class Layout(NamedTuple):
    moves: dict[Stage, list[tuple[Node, Stage]]]  # each kind of item and where it leads; the first stage is the start
    lengths: dict[Stage, Spans]  # how many more items can finish the array


def uniform_layout(item: Node) -> Layout:
    """The layout of an array whose items are all alike."""
    only = Stage(0)
    return Layout({only: [(item, only)]}, {only: [Span(0, UNBOUNDED)]})


def plan(planner: Planner, shape: Arrays) -> list[ArrayPlan]:
    if shape.repeats_at:
        hint = "Let the branches differ in something else, or use anyOf"
        raise UnsupportedError("an array cannot be made to repeat an item", shape.repeats_at, hint, "uniqueItems")
    if not shape.prefix and not shape.contains and not (shape.unique_at and shape.least > 1):
        return [ArrayPlan(shape, [[Choice(shape.rest, 0)]])]
    if not shape.prefix and not shape.contains and is_reference(planner, shape.rest):
        return [ArrayPlan(shape, [[Choice(shape.rest, 0)]], reference=shape.rest)]
    conditions = [each._replace(most=UNBOUNDED) if each.most >= shape.most else each for each in shape.contains]
    shape = shape._replace(contains=tuple(each for each in conditions if each.least or each.most != UNBOUNDED))
    if not shape.unique_at:
        return [_with_choices(planner, shape)]
    if shape.contains:
        whole = _with_choices(planner, shape)
        return [whole] if _has_enough(planner, whole) else []
    return [_with_choices(planner, part) for part in _untangled(planner, shape)]


def _with_choices(planner: Planner, shape: Arrays) -> ArrayPlan:
    """Sorts the items at each place by the `contains` conditions that they meet."""
    algebra = planner.algebra
    found = []
    first_uniform = max([len(shape.prefix), *(each.start for each in shape.contains)])
    for index in range(min(first_uniform, shape.most) + 1):
        choices = [Choice(shape.item(index) if index < shape.most else NEVER, 0)]
        for bit, (node, _, most, start) in enumerate(shape.contains):
            if index >= start:
                algebra.spend(4 * len(choices))
                # Without an upper bound an item need not be counted, unless its values must be told apart.
                missing = choices
                if most != UNBOUNDED or shape.unique_at:
                    missing = [old._replace(node=algebra.both(old.node, algebra.negate(node))) for old in choices]
                hitting = [Choice(algebra.both(old.node, node), old.hits | 1 << bit) for old in choices]
                choices = [each for each in missing + hitting if not algebra.is_plainly_empty(each.node)]
        found.append(choices)
    return ArrayPlan(shape, found)


def _untangled(planner: Planner, whole: Arrays) -> list[Arrays]:
    """Shapes in which each required item has more values than earlier items can take from it."""
    algebra = planner.algebra
    done, pending = [], [whole]
    while pending:
        shape = pending.pop()
        length = len(shape.prefix)
        algebra.spend(10 + length**2)
        # Past the prefix, the last required item is the one that has the fewest values left.
        last_required = [shape.least - 1] if shape.least > length else []
        for index in [*range(min(length, shape.least)), *last_required]:
            values = planner.few_values(shape.item(index), index)
            if values is None:
                continue
            rivals = [at for at in range(min(index, length)) if _shares(planner, shape.prefix[at], values)]
            own = max(index - length, 0)  # the earlier items of its own kind
            if len(values) > len(rivals) + own:
                continue
            if len(values) > own:
                pending += _split(planner, shape, rivals[0], values)
            break
        else:
            done.append(shape)
    return done


def _shares(planner: Planner, node: Node, values: list[Any]) -> bool:
    return any(admits(planner.algebra, node, value) for value in values)


def _split(planner: Planner, shape: Arrays, index: int, values: list[Any]) -> list[Arrays]:
    """The item at the index is one of the values, which no other item then is, or it is none of them."""
    algebra = planner.algebra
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


def most_needed(array: ArrayPlan) -> int:
    """The most items that the array can be obliged to have."""
    return max(array.shape.least, len(array.choices) - 1 + sum(each.least for each in array.shape.contains))


def _has_enough(planner: Planner, array: ArrayPlan) -> bool:
    """Whether unique items can meet the `contains` conditions and the least count, whatever is written first."""
    shape = array.shape
    needed = most_needed(array)
    if needed < 2 and len(array.choices) == 1:
        return True
    sizes = {
        choice: needed if (values := planner.few_values(choice.node, needed - 1)) is None else len(values)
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
    raise UnsupportedError(
        detail, shape.unique_at, "Drop prefixItems, or let the conditions not overlap", "uniqueItems"
    )


def lay_out(planner: Planner, array: ArrayPlan) -> Layout:
    """The stages that live items lead through."""
    conditions, last_place = array.shape.contains, len(array.choices) - 1
    stages = [Stage(0, (0,) * len(conditions), array.before)]
    moves: dict[Stage, list[tuple[Node, Stage]]] = {stages[0]: []}
    for stage in stages:
        planner.algebra.spend(4 * len(array.choices[stage.place]) * (1 + len(conditions)))
        for node, hits, before, after in array.choices[stage.place]:
            counts = [count + (hits >> bit & 1) for bit, count in enumerate(stage.counts)]
            pairs = list(zip(counts, conditions, strict=True))
            if before == stage.sizes and node in planner.live and all(count <= each.most for count, each in pairs):
                kept = tuple(min(count, each.least) if each.most == UNBOUNDED else count for count, each in pairs)
                following = Stage(min(stage.place + 1, last_place), kept, after)
                moves[stage].append((node, following))
                if following not in moves:
                    moves[following] = []
                    stages.append(following)
    lengths: dict[Stage, Spans] = {}
    # A move raises the place, a count or a size, or stays. So in this order each stage follows those it leads to.
    for stage in sorted(stages, key=lambda stage: stage.place + sum(stage.counts) + sum(stage.sizes), reverse=True):
        may_end = all(count >= each.least for count, each in zip(stage.counts, conditions, strict=True))
        spans = [Span(0, 0)] if may_end and stage.sizes == array.after else []
        for _, following in moves[stage]:
            spans += [Span(least + 1, min(most + 1, UNBOUNDED)) for least, most in lengths.get(following, ())]
        if spans and any(following == stage for _, following in moves[stage]):
            spans = [Span(min(spans).least, UNBOUNDED)]
        lengths[stage] = _merged(spans)
    return Layout(moves, lengths)


def _merged(spans: list[Span]) -> Spans:
    merged: Spans = []
    for span in sorted(spans):
        if merged and span.least <= merged[-1].most + 1:
            merged[-1] = Span(merged[-1].least, max(merged[-1].most, span.most))
        else:
            merged.append(span)
    return merged


def counts_before(shape: Arrays, lengths: Spans) -> Spans:
    """The counts of items so far from which the array can be finished with one of these lengths more."""
    found = [
        Span(max(shape.least - longest, 0), UNBOUNDED if shape.most == UNBOUNDED else shape.most - shortest)
        for shortest, longest in lengths
    ]
    return _merged([span for span in found if span.least <= span.most])


def may_be_empty(array: ArrayPlan) -> bool:
    shape = array.shape
    return not (shape.least or array.after or (shape.contains and any(each.least for each in shape.contains)))


def is_possible(planner: Planner, array: ArrayPlan) -> bool:
    """Whether such an array can be built from the nodes that are live so far."""
    shape = array.shape
    if not shape.contains and not array.after:
        return not shape.least or all(choices[0].node in planner.live for choices in array.choices[: shape.least])
    layout = lay_out(planner, array)
    return any(span.least == 0 for span in counts_before(shape, layout.lengths[next(iter(layout.moves))]))
