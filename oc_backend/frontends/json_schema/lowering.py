"""Draws solved plans as a grammar: scalars in place, and one rule for each node's arrays and objects.

A value that a rule compares is drawn a second time, in the one spelling that side memory can tell apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oc_backend.frontends.json_schema import arrays, numbers, objects
from oc_backend.frontends.json_schema.plans import ArrayPlan, ObjectPlan, Others, Plan, Slot
from oc_backend.frontends.json_schema.punctuation import punctuation
from oc_backend.frontends.json_schema.scalars import encodable
from oc_backend.frontends.json_schema.shapes import Node
from oc_backend.frontends.json_schema.solver import Solver
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import ANYTHING, UNBOUNDED
from oc_backend.grammar.form import Action, Check, Encoding, Grammar, Kind, Mark, ObjectTable

_PATTERN, _WORDS, _IMPORT, _ECHO = (int(kind) for kind in (Kind.PATTERN, Kind.WORDS, Kind.IMPORT, Kind.ECHO))
_TEXT, _JSON, _ANY_JSON = map(int, Encoding)
_, _OPEN, _COUNT, _COUNTED, _MORE, _KEY, _OTHER_KEY, _CLOSE = map(int, Action)
_, _REMEMBER, _WIDE, _TIGHT, _OPEN_KEY, _SCARCE_KEY = map(int, Mark)
_WORD = (None, 0, 0, 0, 0, ())


class Lowering:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.grammar = Grammar()
        self.limits = solver.algebra.limits
        self.lexemes = punctuation(solver.options.whitespace, self.limits)
        self._symbols: tuple[dict[Node, list[int]], dict[Node, list[int]]] = ({}, {})
        self._rules: dict[tuple[int, int, bool], int] = {}
        self._marks: dict[str, int] = {}
        self._pending: list[tuple[int, list[ArrayPlan], list[ObjectPlan], bool]] = []

    def run(self, root: Node) -> Grammar:
        grammar = self.grammar
        symbols = self.symbols(root, False)
        if len(symbols) == 1 and symbols[0] < 0:
            grammar.root = symbols[0]
        else:
            grammar.root = grammar.rule("#")
            self.draw(symbols, *grammar.ends(grammar.root))
        while self._pending:
            rule, array_plans, object_plans, compared = self._pending.pop()
            start, end = grammar.ends(rule)
            if any(not each.shape.least and not any(c.least for c in each.shape.contains) for each in array_plans):
                grammar.edges += (start, self.mark("[]"), end)
            if any(not (each.shape.least or each.shape.required or each.witnesses) for each in object_plans):
                grammar.edges += (start, self.mark("{}"), end)
            for array in array_plans:
                self.array(array, start, end, compared or bool(array.shape.unique))
            for each in object_plans:
                self.object(each, start, end, compared)
        return grammar

    def mark(self, name: str) -> int:
        """The terminal for a piece of punctuation that does nothing else."""
        terminal = self._marks.get(name)
        if terminal is None:
            terminal = self._marks[name] = self.grammar.terminal(self.lexemes[name])
        return terminal

    def draw(self, symbols: Sequence[int], source: int, target: int) -> None:
        for symbol in symbols:
            self.grammar.edges += (source, symbol, target)

    def symbols(self, node: Node, compared: bool) -> list[int]:
        """The symbols that each read a value of a live node."""
        found = self._symbols[compared].get(node)
        if found is None:
            plan = self.solver.plans[node]
            assert plan is not None
            found = self._symbols[compared][node] = self.scalars(plan, compared)
            if plan.arrays or plan.objects:
                found += self.composites(node, plan, compared)
        return found

    def scalars(self, plan: Plan, compared: bool) -> list[int]:
        lexemes: list[tuple[Any, ...]] = [(_WORDS, tuple(plan.texts), _TEXT)] if plan.texts else []
        if plan.words:
            lexemes.append((_WORDS, tuple(plan.words), _JSON))
        for text, least, most in plan.strings:
            lexemes.append((_PATTERN, text, _ANY_JSON if text is ANYTHING and not compared else _JSON, least, most))
        if plan.numbers:
            ranges = [numbers.spell(*number[:5], compared, self.limits) or expr.NOTHING for number in plan.numbers]
            lexemes.append((_PATTERN, expr.either(*ranges), _TEXT, 0, UNBOUNDED))
        return [self.grammar.shared_terminal(lexeme) for lexeme in lexemes]

    def composites(self, node: Node, plan: Plan, compared: bool) -> list[int]:
        solver = self.solver
        assert node.form is not None
        key = (id(node.form.arrays), id(node.form.objects), compared)
        if key not in self._rules:
            array_plans = [each for each in plan.arrays if arrays.is_possible(solver, each)]
            object_plans = [each for each in plan.objects if objects.is_possible(solver, each)]
            if not solver.options.additional_properties:
                object_plans = objects.close(solver, object_plans)
            if not array_plans and not object_plans:
                return []
            self._rules[key] = self.grammar.rule(node.where or "any JSON value")
            self._pending.append((self._rules[key], array_plans, object_plans, compared))
        return [self._rules[key]]

    def check(self, rule: str, where: str, source: str = "", slot: int = -1) -> int:
        self.grammar.needs_memory = True
        self.grammar.checks.append(Check(rule, where, source, slot))
        return len(self.grammar.checks) - 1

    def array(self, array: ArrayPlan, start: int, end: int, compared: bool) -> None:
        """The frame counts commas, so a guard on a comma sees two fewer than the items that it leads to."""
        grammar, shape, lexemes = self.grammar, array.shape, self.lexemes
        if not shape.most:
            return
        if len(array.choices) == 1 and not shape.contains:
            if shape.rest not in self.solver.live:
                return
            layout = arrays.Layout({(0,): [(shape.rest, (0,))]}, {(0,): [(0, UNBOUNDED)]})
        else:
            layout = arrays.lay_out(self.solver, array)
        counted = shape.least > 1 or shape.most != UNBOUNDED
        checks = (self.check("uniqueItems", shape.unique),) if shape.unique else ()
        after = {stage: grammar.state() for stage, lengths in layout.lengths.items() if lengths}
        if counted or checks:
            cap = max(shape.least, shape.most % UNBOUNDED)
            opener = grammar.terminal(lexemes["["], _REMEMBER if checks else 0, _OPEN if counted else 0, cap)
            closer = grammar.terminal(lexemes["]"], 0, _COUNTED if counted else 0, shape.least - 1, UNBOUNDED, checks)
        else:
            opener, closer = self.mark("["), self.mark("]")
        first = next(iter(layout.moves))
        for stage, state in after.items():
            if layout.lengths[stage][0][0] == 0:
                grammar.edges += (state, closer, end)
            for node, following in layout.moves[stage]:
                counts = arrays.counts_before(shape, layout.lengths[following])
                if not counts:
                    continue
                item = grammar.state()
                self.draw(self.symbols(node, compared), item, after[following])
                if stage == first and any(low <= 1 <= high for low, high in counts):
                    grammar.edges += (start, opener, item)
                marks = 0 if not checks else _WIDE if self.solver.counter.is_ample(node) else _TIGHT
                for low, high in counts if counted else [(0, UNBOUNDED)]:
                    if not counted and not checks:
                        grammar.edges += (state, self.mark(","), item)
                    elif high > 1:
                        guard = (_COUNT, low - 2, high - 2) if counted else (0, 0, 0)
                        grammar.edges += (state, grammar.terminal(lexemes[","], marks, *guard, checks), item)

    def object(self, plan: ObjectPlan, start: int, end: int, compared: bool) -> None:
        solver, grammar, shape, lexemes = self.solver, self.grammar, plan.shape, self.lexemes
        live = solver.live
        keys = [key for key, node in plan.values.items() if node in live]
        classes = [others for others in plan.others if others.node in live]
        others = objects.count_others(solver, plan, classes, shape.least)
        if not shape.most or not (keys or others):
            return
        solver.algebra.spend(4 + len(keys))
        table = len(grammar.objects)
        places = {key: place for place, key in enumerate(keys)} if shape.required else {}
        whole = len(keys) == len(plan.values)
        grammar.objects.append(
            ObjectTable(
                keys,
                len(plan.ordered) if whole and shape.order == () else sum(key in plan.ordered for key in keys),
                [places[key] for key in shape.required],
                shape.least,
                shape.most,
                others,
                plan.witnesses,
                () if whole else encodable([key for key, node in plan.values.items() if node not in live]),
            )
        )
        if "{" not in self._marks:
            self._marks["{"] = grammar.terminal(lexemes["{"], 0, _OPEN)
        hub = grammar.state()
        grammar.edges += (start, self._marks["{"], hub)
        scarce = 0
        if others and not all([each.roomy for each in classes]):
            scarce = _WIDE if any(each.roomy or self.is_ample(each) for each in classes) else _TIGHT
        exits: dict[tuple[int, ...], int] = {}
        entries: dict[Node, int] = {}

        def exit_for(checks: tuple[int, ...]) -> int:
            if checks not in exits:
                state = exits[checks] = grammar.state()
                grammar.edges += (state, grammar.terminal(lexemes[","], scarce, _MORE, table, 0, checks), hub)
                grammar.edges += (state, grammar.terminal(lexemes["}"], 0, _CLOSE, table, 0, checks), end)
            return exits[checks]

        def entry_for(node: Node) -> int:
            state = entries[node] = self.member(self.mark(":"), self.symbols(node, compared), exit_for(()))
            return state

        related = self.related(plan, exit_for) if plan.relations or plan.echoes else {}
        if keys:
            word = grammar.terminal((_WORDS, keys, _JSON), 0, _KEY, table)
            grammar.terminals += [_WORD] * len(keys)
            for key in keys:
                word += 1
                node = plan.values[key]
                grammar.edges += (hub, word, related.get(key) or entries.get(node) or entry_for(node))
        for each in classes if others else ():
            grammar.needs_memory = True
            lexeme = self.other_keys(plan, each)
            if lexeme:
                terminal = grammar.terminal(lexeme, _OPEN_KEY if each.roomy else _SCARCE_KEY, _OTHER_KEY, table, each.witnesses)
                grammar.edges += (hub, terminal, entries.get(each.node) or entry_for(each.node))

    def is_ample(self, others: Others) -> bool:
        return languages.is_ample(others.keys[0], self.limits, *others.keys[1:])

    def other_keys(self, plan: ObjectPlan, others: Others) -> tuple[Any, ...] | None:
        """Side memory keeps known keys out of a roomy class. Any other class could trap it, so they are subtracted."""
        text, least, most = others.keys
        known = [] if others.roomy else [key for key in plan.values if languages.matches(text, key, self.limits)]
        if known:
            text = expr.both(text, expr.negate(expr.either(*map(expr.text, known))))
            if languages.is_empty(text, self.limits, least, most):
                return None
        return _PATTERN, text, _JSON, least, most

    def member(self, colon: int, symbols: Sequence[int], after: int) -> int:
        """The state from which a colon and a value lead to `after`."""
        grammar = self.grammar
        state = grammar.state_count
        grammar.state_count += 2
        grammar.edges += (state, colon, state + 1)
        for symbol in symbols:
            grammar.edges += (state + 1, symbol, after)
        return state

    def related(self, plan: ObjectPlan, exit_for: Any) -> dict[str, int]:
        """The state after each key that takes part in a relation."""
        grammar, live = self.grammar, self.solver.live
        sources = {*plan.echoes.values(), *(each.other for each in plan.relations if not each.imports)}
        targets = {each.target for each in plan.relations}
        states = {}
        for key, source in plan.echoes.items():
            form = self.solver.algebra.form(plan.values[source])
            echo = grammar.terminal((_ECHO, source, not any(shape.whole for shape in form.numbers)))
            states[key] = self.member(self.mark(":"), [echo], exit_for(()))
        for key in (key for key, node in plan.values.items() if node in live and (key in sources or key in targets)):
            own = [each for each in plan.relations if each.target == key]
            members = tuple(each.other for each in own if each.operator == "memberOf")
            strangers = [each for each in own if each.operator == "notMemberOf"]
            checks = [self.check("notEqual", each.where, each.other) for each in own if not each.imports]
            if members:
                symbols = self.slots(plan.values[key], members, tuple(each.other for each in strangers), len(checks))
            else:
                symbols = self.symbols(plan.values[key], True)
                for each in strangers:
                    grammar.slots.append(Slot("forbidden", (), (each.other,)))
                    checks.append(self.check("notMemberOf", each.where, "", len(grammar.slots) - 1))
            marks = _REMEMBER | _WIDE if checks else _REMEMBER if key in sources else 0
            grammar.needs_memory |= bool(marks)
            states[key] = self.member(grammar.terminal(self.lexemes[":"], marks), symbols, exit_for(tuple(checks)))
        return states

    def slots(self, node: Node, members: tuple[str, ...], strangers: tuple[str, ...], spare: int) -> list[int]:
        form, slots = self.solver.algebra.form(node), self.grammar.slots
        slot = Slot("strings", members, strangers, spare, *form[:3], bool(form.arrays or form.objects))
        slots += [slot, Slot("texts", (), ())]
        return [self.grammar.terminal((_IMPORT, len(slots) - back, encoding)) for back, encoding in ((2, _JSON), (1, _TEXT))]
