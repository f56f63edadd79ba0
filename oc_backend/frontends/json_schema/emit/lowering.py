"""Draws solved plans as a grammar: scalars in place, and one rule for each node's arrays and objects.

A value that a rule compares is drawn a second time, in the one spelling that side memory can tell apart.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from oc_backend.frontends.json_schema.algebra import numbers
from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.scalars import encodable
from oc_backend.frontends.json_schema.algebra.shapes import ANY, Node
from oc_backend.frontends.json_schema.emit.punctuation import punctuation
from oc_backend.frontends.json_schema.emit.related import draw_related
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan import arrays, objects
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, ObjectPlan, Others, Plan
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import ANYTHING, UNBOUNDED
from oc_backend.grammar.form import Check, Grammar
from oc_backend.grammar.objects import ObjectTable
from oc_backend.grammar.terminals import KEY_WORD, Action, Encoding, Lexeme, Pattern, Role, Terminal, Words
from oc_backend.limits import Limits


class Lowering:
    roles = 0  # of every terminal

    def __init__(self, solver: Solver, grammar: Grammar, embeds: bool = True) -> None:
        self.embeds = embeds  # Most schemas allow any value somewhere, so its grammar is drawn once for all.
        self.solver = solver
        self.grammar = grammar
        self.limits = solver.algebra.limits
        self.lexemes = punctuation(solver.options.whitespace, self.limits)
        self._symbols: tuple[dict[Node, list[int]], dict[Node, list[int]]] = ({}, {})
        self._rules: dict[tuple[int, int, bool], int] = {}
        self._shared: dict[str, int] = {}
        self._pending: list[tuple[int, list[ArrayPlan], list[ObjectPlan], bool]] = []

    def run(self, root: Node) -> Grammar:
        grammar = self.grammar
        symbols = self.symbols(root, False)
        if len(symbols) == 1 and symbols[0] < 0:
            grammar.root = symbols[0]
        else:
            grammar.root = grammar.rule("#")
            self.draw(symbols, *grammar.ends(grammar.root))
        self.finish()
        return grammar

    def finish(self) -> None:
        grammar = self.grammar
        while self._pending:
            rule, array_plans, object_plans, compared = self._pending.pop()
            start, end = grammar.ends(rule)
            empty = set()
            for array in array_plans:
                shape = array.shape
                if not shape.least and not (shape.contains and any(each.least for each in shape.contains)):
                    empty.add(self.punctuation("[]"))
                self.array(array, start, end, compared or bool(shape.unique))
            for each in object_plans:
                if not (each.shape.least or each.shape.required or each.witnesses):
                    empty.add(self.punctuation("{}"))
                self.object(each, start, end, compared)
            self.draw(empty, start, end)

    def punctuation(self, name: str, action: int = Action.NO_ACTION) -> int:
        """The terminal for a piece of punctuation that is the same everywhere."""
        terminal = self._shared.get(name)
        if terminal is None:
            terminal = self._shared[name] = self.grammar.add(Terminal(self.lexemes[name], self.roles, action))
        return terminal

    def acting(
        self,
        name: str,
        roles: int,
        action: int,
        least: int = 0,
        most: int = 0,
        table: int = 0,
        checks: tuple[int, ...] = (),
    ) -> int:
        """A terminal of its own for a piece of punctuation."""
        return self.grammar.add(Terminal(self.lexemes[name], roles | self.roles, action, least, most, table, 0, checks))

    def draw(self, symbols: Iterable[int], source: int, target: int) -> None:
        for symbol in symbols:
            self.grammar.edges += (source, symbol, target)

    def symbols(self, node: Node, compared: bool) -> list[int]:
        """The symbols that each read a value of a live node."""
        found = self._symbols[compared].get(node)
        if found is not None:
            return found
        plan, options = self.solver.plans[node], self.solver.options
        assert plan is not None
        if node is ANY and self.embeds and not compared and not options.excludes:
            found = [self.grammar.embed(_any_value(options.whitespace, self.limits), "any JSON value")]
            self.grammar.needs_memory = True
        else:
            found = self.scalars(plan, compared) if plan.texts or plan.words or plan.strings or plan.numbers else []
            if plan.arrays or plan.objects:
                found += self.composites(node, plan, compared)
        self._symbols[compared][node] = found
        return found

    def scalars(self, plan: Plan, compared: bool) -> list[int]:
        lexemes: list[Lexeme] = [Words(plan.texts)] if plan.texts else []
        if plan.words:
            lexemes.append(Words(plan.words, Encoding.JSON))
        for text, least, most in plan.strings:
            encoding = Encoding.ANY_JSON if text is ANYTHING and not compared else Encoding.JSON
            lexemes.append(Pattern(text, encoding, least, most))
        if plan.numbers:
            ranges = [numbers.spell(*number[:5], compared, self.limits) or expr.NOTHING for number in plan.numbers]
            lexemes.append(Pattern(expr.either(*ranges)))
        return list(map(self.grammar.shared_terminal, lexemes))

    def composites(self, node: Node, plan: Plan, compared: bool) -> list[int]:
        solver = self.solver
        assert node.form is not None
        key = (id(plan.arrays and node.form.arrays or ()), id(plan.objects and node.form.objects or ()), compared)
        if key not in self._rules:
            array_plans, object_plans = plan.arrays, plan.objects
            # A live node that is one shape and nothing else needs no second look.
            if (
                len(array_plans) + len(object_plans) > 1
                or node.form[:3] != (0, (), ())
                or plan is not solver.plans[node]
            ):
                array_plans = [each for each in array_plans if arrays.is_possible(solver, each)]
                object_plans = [each for each in object_plans if objects.is_possible(solver, each)]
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
        grammar, shape = self.grammar, array.shape
        if not shape.most:
            return
        if len(array.choices) == 1 and not shape.contains:
            if shape.rest not in self.solver.live:
                return
            if shape.least < 2 and shape.most == UNBOUNDED and not shape.unique:
                item, state = grammar.state(), grammar.state()
                grammar.edges += (
                    start,
                    self.punctuation("["),
                    item,
                    state,
                    self.punctuation("[,"),
                    item,
                    state,
                    self.punctuation("]"),
                    end,
                )
                return self.draw(self.symbols(shape.rest, compared), item, state)
            layout = arrays.Layout({(0,): [(shape.rest, (0,))]}, {(0,): [(0, UNBOUNDED)]})
        else:
            layout = arrays.lay_out(self.solver, array)
        counted = shape.least > 1 or shape.most != UNBOUNDED
        checks = (self.check("uniqueItems", shape.unique),) if shape.unique else ()
        after = {stage: grammar.state() for stage, lengths in layout.lengths.items() if lengths}
        if counted or checks:
            cap = max(shape.least, shape.most % UNBOUNDED)
            opens, closes = (Action.OPEN_FRAME, Action.CHECK_COUNT) if counted else (Action.NO_ACTION,) * 2
            opener = self.acting("[", Role.REMEMBERS if checks else 0, opens, most=cap)
            closer = self.acting("]", 0, closes, least=shape.least - 1, most=UNBOUNDED, checks=checks)
        else:
            opener, closer = self.punctuation("["), self.punctuation("]")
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
                roles = _role_before(self.solver.counter.is_ample(node)) if checks else 0
                for low, high in counts if counted else [(0, UNBOUNDED)]:
                    if not counted and not checks:
                        grammar.edges += (state, self.punctuation("[,"), item)
                    elif high > 1:
                        action = Action.COUNT if counted else Action.NO_ACTION
                        comma = self.acting("[,", roles, action, least=low - 2, most=high - 2, checks=checks)
                        grammar.edges += (state, comma, item)

    def object(self, plan: ObjectPlan, start: int, end: int, compared: bool) -> None:
        solver, grammar, shape = self.solver, self.grammar, plan.shape
        live = solver.live
        whole = live.issuperset(plan.values.values())
        keys = list(plan.values) if whole else [key for key, node in plan.values.items() if node in live]
        classes = self.usable(plan) if plan.others else []
        others = objects.count_others(solver, plan, classes, shape.least)
        if not shape.most or not (keys or others):
            return
        solver.algebra.spend(4 + len(keys))
        table = len(grammar.objects)
        grammar.objects.append(
            ObjectTable(
                keys,
                len(plan.ordered) if whole and shape.order == () else sum(key in plan.ordered for key in keys),
                shape.required,
                shape.least,
                shape.most,
                others,
                plan.witnesses,
                () if whole else encodable([key for key, node in plan.values.items() if node not in live]),
            )
        )
        hub = grammar.state()
        grammar.edges += (start, self.punctuation("{", Action.OPEN_FRAME), hub)
        comma_roles = 0
        if others and not all([each.roomy for each in classes]):
            comma_roles = _role_before(any(each.roomy or self.is_ample(each) for each in classes))
        exits: dict[tuple[int, ...], int] = {}

        def exit_for(checks: tuple[int, ...]) -> int:
            if checks not in exits:
                state = exits[checks] = grammar.state()
                grammar.edges += (
                    state,
                    self.acting(",", comma_roles, Action.MORE_KEYS, table=table, checks=checks),
                    hub,
                )
                grammar.edges += (state, self.acting("}", 0, Action.CLOSE_OBJECT, table=table, checks=checks), end)
            return exits[checks]

        related = draw_related(self, plan, exit_for) if plan.relations or plan.echoes else {}
        after = exit_for(())
        entries: dict[Node, int] = {}
        if keys:
            word = grammar.add(Terminal(self.known_keys(keys), self.roles, Action.KEY, table=table))
            grammar.terminals += [KEY_WORD] * len(keys)
            for key in keys:
                word += 1
                node = plan.values[key]
                state = related.get(key) or entries.get(node) or self.entry(entries, key, node, compared, after)
                grammar.edges += (hub, word, state)
        for each in classes if others else ():
            if found := self.other_keys(plan, each):
                terminal = grammar.add(Terminal(*found, Action.OTHER_KEY, table=table, witnesses=each.witnesses))
                grammar.edges += (hub, terminal, self.entry(entries, None, each.node, compared, after))

    def entry(self, entries: dict[Node, int], key: str | None, node: Node, compared: bool, after: int) -> int:
        """The state after a key, which is None if undeclared. Keys with one kind of value share it, in `entries`."""
        state = entries.get(node)
        if state is None:
            state = entries[node] = self.member(self.punctuation(":"), self.symbols(node, compared), after)
        return state

    def known_keys(self, keys: list[str]) -> Words:
        return Words(keys, Encoding.JSON)

    def usable(self, plan: ObjectPlan) -> list[Others]:
        return [others for others in plan.others if others.node in self.solver.live]

    def is_ample(self, others: Others) -> bool:
        return languages.is_inexhaustible(others.keys[0], self.limits, *others.keys[1:])

    def other_keys(self, plan: ObjectPlan, others: Others) -> tuple[Pattern, int] | None:
        """Side memory keeps known keys out of a roomy class. Any other class could trap it, so they are subtracted."""
        text, least, most = others.keys
        known = [] if others.roomy else [key for key in plan.values if languages.matches(text, key, self.limits)]
        if known:
            text = expr.both(text, expr.negate(expr.either(*map(expr.text, known))))
            if self.solver.algebra.is_empty((text, least, most)):
                return None
        self.grammar.needs_memory = True
        return Pattern(text, Encoding.JSON, least, most), Role.ENDLESS_KEY if others.roomy else Role.EXHAUSTIBLE_KEY

    def member(self, colon: int, symbols: Sequence[int], after: int) -> int:
        """The state from which a colon and a value lead to `after`."""
        grammar = self.grammar
        state = grammar.state_count
        grammar.state_count += 2
        grammar.edges += (state, colon, state + 1)
        for symbol in symbols:
            grammar.edges += (state + 1, symbol, after)
        return state


def _role_before(inexhaustible: bool) -> int:
    return Role.BEFORE_INEXHAUSTIBLE if inexhaustible else Role.BEFORE_EXHAUSTIBLE


@lru_cache(maxsize=16)
def _any_value(whitespace: str, limits: Limits) -> Grammar:
    return Lowering(Solver(Algebra(limits), Options(whitespace), None), Grammar(), embeds=False).run(ANY)
