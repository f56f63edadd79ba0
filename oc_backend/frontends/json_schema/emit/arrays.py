"""Draws the arrays that have an item. Each stage has a state after an item, and the frame counts the commas."""

from __future__ import annotations

from oc_backend.frontends.json_schema.algebra.shapes import Arrays
from oc_backend.frontends.json_schema.emit.drawing import Drawing, role_before
from oc_backend.frontends.json_schema.plan import arrays
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.grammar.terminals import Action, Role


def draw_array(drawing: Drawing, array: ArrayPlan, start: int, end: int, compared: bool) -> None:
    shape = array.shape
    if not shape.most:
        return
    if len(array.choices) > 1 or shape.contains:
        _draw_stages(drawing, shape, arrays.lay_out(drawing.solver, array), start, end, compared)
    elif shape.rest not in drawing.solver.live:
        return
    elif _is_counted(shape) or shape.unique_at:
        _draw_stages(drawing, shape, arrays.uniform_layout(shape.rest), start, end, compared)
    else:
        grammar = drawing.grammar
        before_item, after_item = grammar.state(), grammar.state()
        grammar.edges += (start, drawing.punctuation("["), before_item)
        grammar.edges += (after_item, drawing.punctuation("[,"), before_item)
        grammar.edges += (after_item, drawing.punctuation("]"), end)
        drawing.draw(drawing.symbols(shape.rest, compared), before_item, after_item)


def _is_counted(shape: Arrays) -> bool:
    return shape.least > 1 or shape.most != UNBOUNDED


def _draw_stages(drawing: Drawing, shape: Arrays, layout: arrays.Layout, start: int, end: int, compared: bool) -> None:
    grammar, counted = drawing.grammar, _is_counted(shape)
    checks = (drawing.check("uniqueItems", shape.unique_at),) if shape.unique_at else ()
    after_item = {stage: grammar.state() for stage, lengths in layout.lengths.items() if lengths}
    opener, closer = _brackets(drawing, shape, checks)
    first_stage = next(iter(layout.moves))
    for stage, state in after_item.items():
        if layout.lengths[stage][0].least == 0:
            grammar.edge(state, closer, end)
        for node, following in layout.moves[stage]:
            counts = arrays.counts_before(shape, layout.lengths[following])  # of the items, with this one
            if not counts:
                continue
            before_item = grammar.state()
            drawing.draw(drawing.symbols(node, compared), before_item, after_item[following])
            if stage == first_stage and any(least <= 1 <= most for least, most in counts):
                grammar.edge(start, opener, before_item)
            if not counted and not checks:
                grammar.edge(state, drawing.punctuation("[,"), before_item)
                continue
            roles = role_before(drawing.solver.is_inexhaustible(node)) if checks else 0
            if not counted:
                grammar.edge(state, drawing.acting("[,", roles, Action.NO_ACTION, checks=checks), before_item)
                continue
            for least, most in counts:
                if most > 1:  # The comma before item n finds n - 2 commas counted.
                    comma = drawing.acting("[,", roles, Action.COUNT, least - 2, most - 2, checks=checks)
                    grammar.edge(state, comma, before_item)


def _brackets(drawing: Drawing, shape: Arrays, checks: tuple[int, ...]) -> tuple[int, int]:
    """The terminals that open and close the array."""
    roles = Role.REMEMBERS if checks else 0
    if _is_counted(shape):
        highest_count = shape.least if shape.most == UNBOUNDED else max(shape.least, shape.most)
        opener = drawing.acting("[", roles, Action.OPEN_FRAME, most=highest_count)
        return opener, drawing.acting("]", 0, Action.CHECK_COUNT, shape.least - 1, UNBOUNDED, checks=checks)
    if checks:
        return drawing.acting("[", roles, Action.NO_ACTION), drawing.acting("]", 0, Action.NO_ACTION, checks=checks)
    return drawing.punctuation("["), drawing.punctuation("]")
