"""Draws the arrays that have an item. Each stage has a state after an item, and the frame counts the commas."""

from __future__ import annotations

from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.shapes import Arrays, Node
from oc_backend.frontends.json_schema.emit.drawing import Drawing, Way, role_before
from oc_backend.frontends.json_schema.emit.ruled import guard_of_item, ways_of
from oc_backend.frontends.json_schema.plan import arrays
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.grammar.objects import Check
from oc_backend.grammar.terminals import Action, Role


def draw_array(drawing: Drawing, array: ArrayPlan, start: int, end: int, compared: bool) -> None:
    shape = array.shape
    if not shape.most:
        return
    if len(array.choices) > 1 or shape.contains or array.after:
        _draw_stages(drawing, shape, arrays.lay_out(drawing.solver, array), start, end, compared)
    elif (item := array.choices[0][0].node) not in drawing.solver.live:
        return
    elif _is_counted(shape) or shape.unique_at or drawing.solver.parts:
        _draw_stages(drawing, shape, arrays.uniform_layout(item), start, end, compared)
    else:
        grammar = drawing.grammar
        before_item, after_item = grammar.state(), grammar.state()
        grammar.edge(start, drawing.punctuation("["), before_item)
        grammar.edge(after_item, drawing.punctuation("[,"), before_item)
        grammar.edge(after_item, drawing.punctuation("]"), end)
        drawing.draw(drawing.symbols(item, compared), before_item, after_item)


def _is_counted(shape: Arrays) -> bool:
    return shape.least > 1 or shape.most != UNBOUNDED


class _Move(NamedTuple):
    """One way for an item to lead from a stage to another."""

    stage: arrays.Stage
    following: arrays.Stage
    node: Node
    way: Way
    counts: arrays.Spans  # of the items, with this one, from which the array can be finished


def _draw_stages(drawing: Drawing, shape: Arrays, layout: arrays.Layout, start: int, end: int, compared: bool) -> None:
    grammar = drawing.grammar
    unique = (drawing.check(Check("uniqueItems", shape.unique_at)),) if shape.unique_at else ()
    moves = [
        _Move(stage, following, node, way, counts)
        for stage, lengths in layout.lengths.items()
        for node, following in (layout.moves[stage] if lengths else ())
        if (counts := arrays.counts_before(shape, layout.lengths[following]))
        for way in ways_of(drawing, node, compared)
    ]
    after_item: dict[arrays.Stage, dict[tuple[int, ...], int]] = {}  # for each set of checks on the item
    remembers = Role.REMEMBERS if unique or any(move.way.roles & Role.REMEMBERS for move in moves) else 0
    for move in moves:
        exits = after_item.setdefault(move.following, {})
        if unique + move.way.checks not in exits:
            exits[unique + move.way.checks] = grammar.state()
    for stage, exits in after_item.items():
        for checks, state in exits.items() if layout.lengths[stage][0].least == 0 else ():
            grammar.edge(state, _closer(drawing, shape, checks), end)
    first_stage = next(iter(layout.moves))
    for stage, following, node, way, counts in moves:
        before_item = grammar.state()
        drawing.draw(way.symbols, before_item, after_item[following][unique + way.checks])
        if stage == first_stage and any(least <= 1 <= most for least, most in counts):
            grammar.edge(start, _opener(drawing, shape, way.roles | remembers), before_item)
        roles = way.roles
        if unique:  # However many items there are, `uniqueBy` may have ruled them out.
            roles |= role_before(not shape.unique_by and drawing.solver.is_inexhaustible(node))
        guard = guard_of_item(drawing, node) if shape.unique_by else ()
        for checks, state in after_item.get(stage, {}).items():
            commas = _commas(drawing, shape, counts, roles | (Role.JUDGED if guard else 0), checks + guard)
            drawing.draw(commas, state, before_item)


def _opener(drawing: Drawing, shape: Arrays, roles: int) -> int:
    if _is_counted(shape):
        highest_count = shape.least if shape.most == UNBOUNDED else max(shape.least, shape.most)
        return drawing.acting("[", roles, Action.OPEN_FRAME, most=highest_count)
    return drawing.acting("[", roles, Action.NO_ACTION) if roles else drawing.punctuation("[")


def _closer(drawing: Drawing, shape: Arrays, checks: tuple[int, ...]) -> int:
    if _is_counted(shape):
        return drawing.acting("]", 0, Action.CHECK_COUNT, shape.least - 1, UNBOUNDED, checks=checks)
    return drawing.acting("]", 0, Action.NO_ACTION, checks=checks) if checks else drawing.punctuation("]")


def _commas(drawing: Drawing, shape: Arrays, counts: arrays.Spans, roles: int, checks: tuple[int, ...]) -> list[int]:
    """The comma before item n finds n - 2 commas counted."""
    if _is_counted(shape):
        later = [span for span in counts if span.most > 1]
        return [drawing.acting("[,", roles, Action.COUNT, least - 2, most - 2, checks=checks) for least, most in later]
    if roles or checks:
        return [drawing.acting("[,", roles, Action.NO_ACTION, checks=checks)]
    return [drawing.punctuation("[,")]
