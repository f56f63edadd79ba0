"""Draws the values of an object's properties that side memory has to do with."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from oc_backend.frontends.json_schema.algebra.rules import ORDERS
from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.emit.drawing import Drawing, Way
from oc_backend.frontends.json_schema.emit.ruled import NO_ORDER, allows_point_zero, ways_of
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan
from oc_backend.grammar.objects import Check, Limit
from oc_backend.grammar.terminals import Action, Dictated, Role, Terminal

ExitFor = Callable[[tuple[int, ...]], int]  # the state after a value, from which these checks are made


def draw_related(
    drawing: Drawing, plan: ObjectPlan, exit_for: ExitFor, compared: bool
) -> tuple[dict[str, int], dict[Node, int]]:
    """The state after each key that is in a relation, and the one after any other key for each node with rules."""
    solver = drawing.solver
    sources = {each.other for each in (*plan.relations, *plan.echoes.values())}
    by_key = {}
    for key, echo in plan.echoes.items():
        takes_zero = allows_point_zero(solver, [plan.values[echo.other]])
        judge = drawing.check(Check("equal", echo.where, echo.other, allows_point_zero=takes_zero))
        way = Way([drawing.grammar.add(Terminal(Dictated(), judge=judge))], Role.LEADS_TO_RULE)
        by_key[key] = _member(drawing, [way], exit_for)
    related = sources | {each.target for each in plan.relations}
    for key, node in plan.values.items():
        if key in related and node in solver.live:
            by_key[key] = _member(drawing, _related_ways(drawing, plan, key, key in sources), exit_for)
    by_node = {}
    nodes = [node for key, node in plan.values.items() if key not in by_key] + [each.node for each in plan.others]
    for node in dict.fromkeys(nodes):
        if node in solver.live and (own := solver.plans[node]) and own.ruled:
            by_node[node] = _member(drawing, ways_of(drawing, node, compared), exit_for)
    return by_key, by_node


def _related_ways(drawing: Drawing, plan: ObjectPlan, key: str, is_source: bool) -> list[Way]:
    own = [each for each in plan.relations if each.target == key]
    checks = tuple(
        drawing.check(Check("notEqual", each.where, each.other)) for each in own if each.operator == "notEqual"
    )
    roles = Role.REMEMBERS if is_source or checks else 0
    roles |= Role.BEFORE_INEXHAUSTIBLE if checks else 0
    order = NO_ORDER
    if ordered := [each for each in own if each.operator in ORDERS]:
        limits = tuple(Limit(each.other, *ORDERS[each.operator]) for each in ordered)
        order = drawing.check(Check(ordered[0].operator, ordered[0].where, limits=limits))
        checks, roles = (*checks, order), roles | Role.LEADS_TO_RULE
    drawing.grammar.needs_memory = True
    ways = ways_of(drawing, plan.values[key], True, order)
    return [Way(way.symbols, way.roles | roles, way.checks + checks) for way in ways]


def _member(drawing: Drawing, ways: Iterable[Way], exit_for: ExitFor) -> int:
    """A new state, from which a colon and a value lead on."""
    grammar = drawing.grammar
    before_colon = grammar.state()
    for symbols, roles, checks in ways:
        before_value = grammar.state()
        grammar.edge(before_colon, drawing.acting(":", roles, Action.NO_ACTION), before_value)
        drawing.draw(symbols, before_value, exit_for(checks))
    return before_colon
