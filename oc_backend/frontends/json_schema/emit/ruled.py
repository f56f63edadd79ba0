"""Draws a value under its own rules: slots for imports, quotes, references, and the checks on what has been written."""

from __future__ import annotations

from collections.abc import Iterable

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.emit.drawing import Drawing, Way
from oc_backend.frontends.json_schema.emit.notes import NEVER_WRITTEN
from oc_backend.frontends.json_schema.plan import numerals
from oc_backend.frontends.json_schema.plan.plans import NeedsImports, ObjectPlan, Plan, RuledPlan, Slot
from oc_backend.frontends.json_schema.plan.rules import distinct, quotes
from oc_backend.frontends.json_schema.plan.rules.distinct import Scarce
from oc_backend.frontends.json_schema.plan.rules.within import strings_of
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar import expr
from oc_backend.grammar.objects import Check
from oc_backend.grammar.terminals import Dictated, Encoding, Imported, Lexeme, Pattern, Role, Terminal, Words

NO_ORDER = -1

_FORBIDS = Role.REMEMBERS | Role.BEFORE_INEXHAUSTIBLE  # Planning has made sure that a value is left.


def ways_of(drawing: Drawing, node: Node, compared: bool, order: int = NO_ORDER) -> list[Way]:
    """The ways to write a live node. `order` is the check that holds it above or below its sources."""
    plan = _plan_of(drawing.solver, node)
    symbols = drawing.symbols(node, compared) if order == NO_ORDER else _ordered(drawing, plan, order)
    found = [Way(symbols)] if symbols else []
    for part in plan.ruled:
        if part.node in drawing.solver.live:
            if (part, compared, order) not in drawing.ways:
                drawing.ways[part, compared, order] = _way(drawing, part, compared, order)
            found.append(drawing.ways[part, compared, order])
    return found


def root_symbols(drawing: Drawing, root: Node) -> list[int]:
    """No punctuation follows the root to check it at. Nor can anything refer to what it defines."""
    solver = drawing.solver
    for part in _plan_of(solver, root).ruled:
        if solver.imports is None and part.named("notMemberOf"):
            raise NeedsImports
    return list(dict.fromkeys(symbol for way in ways_of(drawing, root, False) for symbol in way.symbols))


def _plan_of(solver: Solver, node: Node) -> Plan:
    plan = solver.plans[node]
    assert plan is not None
    return plan


def _way(drawing: Drawing, part: RuledPlan, compared: bool, order: int) -> Way:
    solver, roles, checks = drawing.solver, 0, []
    plan = _plan_of(solver, part.node)
    if solver.imports is None and part.pool < 0 and not part.named("memberOf"):
        for _, name, where in part.named("notMemberOf"):
            if not solver.is_inexhaustible(part.node):
                raise NeedsImports
            checks.append(Check("notMemberOf", where, slot=drawing.slot(Slot("forbidden", not_member_of=(name,)))))
            roles |= _FORBIDS
    for _, key, where in part.named("uniqueBy"):
        checks.append(Check("uniqueBy", where, key))
        roles |= _FORBIDS
    for pool, where, must_be, is_counted in part.joins:
        references = [each.node for each in solver.pools[pool].references]
        takes_zero = allows_point_zero(solver, [part.node, *references])
        checks.append(Check("defines", where, pool=pool, must_be=must_be, allows_point_zero=takes_zero))
        has_only_strings = not (plan.texts or plan.numbers or plan.arrays or plan.objects)
        roles |= Role.REMEMBERS if is_counted or not has_only_strings else 0
        roles |= {"new": _FORBIDS | Role.BEFORE_NEW, "old": _FORBIDS}.get(must_be, 0)
    if part.pool >= 0:
        symbols, roles = [_reference(drawing, part)], roles | Role.LEADS_TO_RULE
    elif order != NO_ORDER:
        symbols = _ordered(drawing, plan, order)
    elif named := part.named("memberOf", "quoteOf"):
        symbols = _imported(drawing, part, plan, drawing.label(Check(named[0].name, named[0].where)))
    else:
        symbols = drawing.symbols(part.node, compared or bool(checks))
    return Way(symbols, roles, tuple(map(drawing.check, checks)))


def allows_point_zero(solver: Solver, nodes: Iterable[Node]) -> bool:
    """Whether a whole number that is repeated may end in ".0". Where it must be an integer, it is plain digits."""
    forms = [solver.algebra.form(node) for node in nodes]
    forms += [part.form for form in forms for part in form.ruled]
    return not any(shape.whole for form in forms for shape in form.numbers)


def _reference(drawing: Drawing, part: RuledPlan) -> int:
    solver = drawing.solver
    forms = [solver.algebra.form(each.node) for each in solver.pools[part.pool].definers]
    is_plain = all(not (form.arrays or form.objects) and all(each.whole for each in form.numbers) for form in forms)
    roles = Role.ONE_SPELLING if is_plain else 0
    judge = drawing.check(Check("refersTo", part.named("refersTo")[0].where, pool=part.pool))
    return drawing.grammar.add(Terminal(Dictated(), roles, judge=judge))


def _ordered(drawing: Drawing, plan: Plan, order: int) -> list[int]:
    """One pattern for the plan's numbers or moments, whose every byte the check judges."""
    if not plan.has_scalars():
        return []
    if plan.words or plan.strings:
        lexeme = Pattern(strings_of([plan]), Encoding.JSON)
    else:
        ranges = [numerals.spell(number, True, drawing.limits) or expr.NOTHING for number in plan.numbers]
        lexeme = Pattern(expr.either(*ranges, *map(expr.text, plan.texts)))
    return [drawing.grammar.add(Terminal(lexeme, judge=order))]


def _imported(drawing: Drawing, part: RuledPlan, plan: Plan, label: int) -> list[int]:
    """The symbols for the members or the quotes of imports. `label` names that rule when one is refused."""
    solver = drawing.solver
    lexemes: list[Lexeme] = []
    member_of, not_member_of, quote_of = (
        tuple(rule.argument for rule in part.named(name)) for name in ("memberOf", "notMemberOf", "quoteOf")
    )
    spare = solver.spare.get(part.node, 0)
    if solver.imports is not None:
        if plan.arrays or plan.objects:
            return drawing.symbols(part.node, True)
        lexemes += [quotes.lexeme(each, Encoding.JSON) for each in part.quotes]
        lexemes += [Words(plan.words, Encoding.JSON)] if plan.words else []
        lexemes += [Words(plan.texts)] if plan.texts else []
    elif member_of:
        form = solver.algebra.form(part.node).written
        scalars, composite = form._replace(arrays=(), objects=()), bool(form.arrays or form.objects)
        slot = drawing.slot(Slot("strings", member_of, not_member_of, quote_of, spare, scalars, composite))
        lexemes += [Imported(slot, Encoding.JSON), Imported(slot + 1, Encoding.UTF8)]
    else:
        slots = [drawing.slot(Slot("quotes", quote_of=quote_of, spare=spare, language=each)) for each in plan.strings]
        lexemes += [Imported(slot, Encoding.JSON) for slot in slots]
    return [drawing.grammar.add(Terminal(lexeme, judge=label)) for lexeme in lexemes]


def guard_of_object(drawing: Drawing, plan: ObjectPlan) -> tuple[int, ...]:
    """The check that lets an object be opened only while a value is left for its `uniqueBy`, if it needs one."""
    scarce = distinct.scarce_in(drawing.solver, plan)
    return _guard(drawing, [scarce]) if scarce else ()


def guard_of_item(drawing: Drawing, item: Node) -> tuple[int, ...]:
    """Likewise for the comma before an item, which needs one unless the item can be written in some other way."""
    ways = distinct.scarce_of(drawing.solver, item)
    return _guard(drawing, list(filter(None, ways))) if ways and all(ways) else ()


def _guard(drawing: Drawing, scarce: list[Scarce]) -> tuple[int, ...]:
    supplies = {
        (each.rule.argument, symbol): None
        for each in scarce
        for way in ways_of(drawing, each.node, True)
        for symbol in way.symbols
    }
    return (drawing.check(Check("valueLeft", scarce[0].rule.where, supplies=tuple(supplies))),)


def open_pools(drawing: Drawing, roots: Iterable[int]) -> None:
    """Has the bracket that opens the root empty the pools, since each run of a schema has sets of its own.

    All is drawn by now, so it also notes the references that are not.
    """
    grammar, solver = drawing.grammar, drawing.solver
    starts = {grammar.ends(symbol)[0] for symbol in roots if symbol in grammar.origins}
    emptying = tuple(drawing.check(Check("newPool", "", pool=pool)) for pool in range(len(solver.pools)))
    grammar.pool_count = len(solver.pools)
    for at, (source, symbol, _) in enumerate(grammar.edges()):
        if source in starts and symbol >= 0:
            grammar.relabel(at, grammar.add(grammar.terminals[symbol].with_checks(emptying)))
    drawn = {check.where for check in grammar.checks if check.rule == "refersTo"}
    for reference in (each for pool in solver.pools for each in pool.references):
        where = reference.named("refersTo")[0].where
        if where not in drawn:
            solver.notes[f"{where}: this reference {NEVER_WRITTEN}, as too few values are defined before it"] = None
