"""Draws the properties that take part in relations: sources, echoes, checked values and slots for imports."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from oc_backend.frontends.json_schema.algebra.shapes import Form
from oc_backend.frontends.json_schema.plan.plans import ObjectPlan, Slot
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import Echo, Encoding, Imported, Role, Terminal

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.emit.lowering import Lowering


def draw_related(lowering: Lowering, plan: ObjectPlan, exit_for: Callable[[tuple[int, ...]], int]) -> dict[str, int]:
    """The state after each such key. `exit_for` gives the state after a value, from which these checks are made."""
    grammar, solver = lowering.grammar, lowering.solver
    sources = {*plan.echoes.values(), *(each.other for each in plan.relations if not each.imports)}
    targets = {each.target for each in plan.relations}
    states = {}
    for key, source in plan.echoes.items():
        numbers = solver.algebra.form(plan.values[source]).numbers
        echo = grammar.add(Terminal(Echo(source, allows_point_zero=not any(shape.whole for shape in numbers))))
        states[key] = lowering.member(lowering.punctuation(":"), [echo], exit_for(()))
    for key, node in plan.values.items():
        if node not in solver.live or not (key in sources or key in targets):
            continue
        own = [each for each in plan.relations if each.target == key]
        members = tuple(each.other for each in own if each.operator == "memberOf")
        strangers = [each for each in own if each.operator == "notMemberOf"]
        checks = [lowering.check("notEqual", each.where, each.other) for each in own if not each.imports]
        if members:
            names = tuple(each.other for each in strangers)
            symbols = _slots(grammar, solver.algebra.form(node), members, names, len(checks))
        else:
            symbols = lowering.symbols(node, True)
            for each in strangers:
                grammar.slots.append(Slot("forbidden", (), (each.other,)))
                checks.append(lowering.check("notMemberOf", each.where, "", len(grammar.slots) - 1))
        roles = Role.REMEMBERS | Role.BEFORE_INEXHAUSTIBLE if checks else Role.REMEMBERS if key in sources else 0
        grammar.needs_memory |= bool(roles)
        colon = grammar.add(Terminal(lowering.lexemes[":"], roles))
        states[key] = lowering.member(colon, symbols, exit_for(tuple(checks)))
    return states


def _slots(grammar: Grammar, form: Form, members: tuple[str, ...], strangers: tuple[str, ...], spare: int) -> list[int]:
    first = len(grammar.slots)
    composite = bool(form.arrays or form.objects)
    grammar.slots += [Slot("strings", members, strangers, spare, *form[:3], composite), Slot("texts", (), ())]
    return [
        grammar.add(Terminal(Imported(first, Encoding.JSON))),
        grammar.add(Terminal(Imported(first + 1, Encoding.UTF8))),
    ]
