"""Draws the properties that take part in relations: sources, echoes, checked values and slots for imports."""

from __future__ import annotations

from collections.abc import Callable

from oc_backend.frontends.json_schema.emit.drawing import Drawing
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan, Slot
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import Echo, Encoding, Imported, Role, Terminal


def draw_related(drawing: Drawing, plan: ObjectPlan, exit_for: Callable[[tuple[int, ...]], int]) -> dict[str, int]:
    """The state after each such key. `exit_for` gives the state after a value, from which these checks are made."""
    grammar, solver = drawing.grammar, drawing.solver
    sources = {*plan.echoes.values(), *(each.other for each in plan.relations if not each.imports)}
    targets = {each.target for each in plan.relations}
    states = {}
    for key, source in plan.echoes.items():
        numbers = solver.algebra.form(plan.values[source]).numbers
        echo = grammar.add(Terminal(Echo(source, allows_point_zero=not any(shape.whole for shape in numbers))))
        states[key] = drawing.member(drawing.punctuation(":"), [echo], exit_for(()))
    for key, node in plan.values.items():
        if node not in solver.live or not (key in sources or key in targets):
            continue
        own = [each for each in plan.relations if each.target == key]
        member_of = tuple(each.other for each in own if each.operator == "memberOf")
        exclusions = [each for each in own if each.operator == "notMemberOf"]
        checks = [drawing.check("notEqual", each.where, each.other) for each in own if not each.imports]
        if member_of:
            form = solver.algebra.form(node)
            slot = Slot(
                "strings",
                member_of,
                not_member_of=tuple(each.other for each in exclusions),
                spare=len(checks),
                scalars=form._replace(arrays=(), objects=()),
                composite=bool(form.arrays or form.objects),
            )
            symbols = _imported(grammar, slot)
        else:
            symbols = drawing.symbols(node, True)
            for each in exclusions:
                grammar.slots.append(Slot("forbidden", not_member_of=(each.other,)))
                checks.append(drawing.check("notMemberOf", each.where, slot=len(grammar.slots) - 1))
        roles = 0
        if checks:
            roles = Role.REMEMBERS | Role.BEFORE_INEXHAUSTIBLE
        elif key in sources:
            roles = Role.REMEMBERS
        grammar.needs_memory |= bool(roles)
        colon = grammar.add(Terminal(drawing.lexemes[":"], roles))
        states[key] = drawing.member(colon, symbols, exit_for(tuple(checks)))
    return states


def _imported(grammar: Grammar, slot: Slot) -> list[int]:
    """The terminals for a slot's strings, and for its other scalars, which take the next slot."""
    strings = len(grammar.slots)
    grammar.slots += [slot, Slot("texts")]
    return [
        grammar.add(Terminal(Imported(strings, Encoding.JSON))),
        grammar.add(Terminal(Imported(strings + 1, Encoding.UTF8))),
    ]
