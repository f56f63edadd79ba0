"""Draws solved plans as a grammar: scalars in place, and one rule for each node's arrays and objects.

An object is a loop: a hub state, an edge from it for each key, and a comma back. Its `ObjectTable` says which keys may
come when. A value that a rule compares is drawn a second time, in the one spelling that side memory can tell apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import ANY, NEVER, Node
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, ANY_TEXT
from oc_backend.frontends.json_schema.emit import listed
from oc_backend.frontends.json_schema.emit.arrays import draw_array
from oc_backend.frontends.json_schema.emit.drawing import Drawing, role_before
from oc_backend.frontends.json_schema.emit.notes import NEVER_WRITTEN
from oc_backend.frontends.json_schema.emit.related import draw_related
from oc_backend.frontends.json_schema.emit.ruled import guard_of_object, open_pools, root_symbols
from oc_backend.frontends.json_schema.emit.tables import table_of
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan import arrays, numerals, objects
from oc_backend.frontends.json_schema.plan.plans import ArrayPlan, ObjectPlan, Others, Plan
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.frontends.json_schema.read.lenient import shown
from oc_backend.grammar import expr, languages
from oc_backend.grammar.expr import ANYTHING
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.terminals import KEY_WORD, Action, Encoding, Lexeme, Pattern, Role, Terminal, Words
from oc_backend.limits import Limits

# Looking a member up on its enum takes longer than making a terminal.
_OPEN_FRAME, _MORE_KEYS, _CLOSE_OBJECT = Action.OPEN_FRAME, Action.MORE_KEYS, Action.CLOSE_OBJECT
_KEY, _OTHER_KEY, _ENDLESS_KEY, _JSON = Action.KEY, Action.OTHER_KEY, Role.ENDLESS_KEY, Encoding.JSON
_ANY_KEY = Pattern(ANYTHING, _JSON)


@dataclass(eq=False, repr=False)
class _Undrawn:
    """A rule that has a symbol, and no edges yet."""

    rule: int
    arrays: Sequence[ArrayPlan]
    objects: Sequence[ObjectPlan]
    compared: bool


@dataclass(eq=False, repr=False)
class _Exits:
    """The states after the values of one object, from which a comma leads to the hub and a brace to the end."""

    drawing: Drawing
    table: int
    hub: int
    end: int
    comma_roles: int
    states: dict[tuple[int, ...], int]

    def state_for(self, checks: tuple[int, ...]) -> int:
        """The state after a value on which these checks are made."""
        if checks not in self.states:
            drawing, grammar = self.drawing, self.drawing.grammar
            state = self.states[checks] = grammar.state()
            comma = drawing.new_acting(",", self.comma_roles, _MORE_KEYS, 0, 0, self.table, checks)
            closer = drawing.new_acting("}", 0, _CLOSE_OBJECT, 0, 0, self.table, checks)
            grammar.edge(state, comma, self.hub)
            grammar.edge(state, closer, self.end)
        return self.states[checks]


class Lowering(Drawing):
    def __init__(self, solver: Solver, grammar: Grammar, embeds: bool = True) -> None:
        super().__init__(solver, grammar)
        self.embeds = embeds  # Most schemas allow any value somewhere, so its grammar is drawn once for all.
        self._symbols: dict[Node, list[int]] = {}
        self._compared_symbols: dict[Node, list[int]] = {}
        self.needless_escapes = solver.options.needless_escapes
        self._rules: dict[tuple[int, int, bool], int] = {}
        self._undrawn: list[_Undrawn] = []

    def run(self, root: Node) -> Grammar:
        grammar = self.grammar
        symbols = root_symbols(self, root) if self.solver.parts else self.symbols(root, False)
        if len(symbols) == 1 and symbols[0] in grammar.origins:
            grammar.root = symbols[0]
        else:
            grammar.root = grammar.rule("#")
            start, end = grammar.ends(grammar.root)
            self.draw(symbols, start, end)
        self.finish()
        if self.solver.pools:
            open_pools(self, symbols)
        return grammar

    def finish(self) -> None:
        """Draws the rules that have been asked for, and those that they ask for."""
        grammar = self.grammar
        while self._undrawn:
            undrawn = self._undrawn.pop()
            array_plans, object_plans, compared = undrawn.arrays, undrawn.objects, undrawn.compared
            start, end = grammar.ends(undrawn.rule)
            # Markup has other punctuation, and side memory needs the frames of the values that it compares.
            if len(array_plans) + len(object_plans) > listed.FEW and not (self.roles or compared or self.solver.parts):
                array_plans, object_plans = listed.draw_listed(self, array_plans, object_plans, start, end)
            has_empty_array = has_empty_object = False
            for array in array_plans:
                has_empty_array |= arrays.may_be_empty(array)
                draw_array(self, array, start, end, compared or bool(array.shape.unique_at))
            for plan in object_plans:
                has_empty_object |= objects.may_be_empty(plan)
                self.draw_object(plan, start, end, compared)
            if has_empty_array:
                grammar.edge(start, self.punctuation("[]"), end)
            if has_empty_object:
                grammar.edge(start, self.punctuation("{}"), end)

    def symbols(self, node: Node, compared: bool) -> list[int]:
        known = self._compared_symbols if compared else self._symbols
        found = known.get(node)
        if found is not None:
            return found
        plan = self.solver.plans[node]
        assert plan is not None
        if node is ANY and self.embeds and not compared and self.solver.inventable is ALL_STRINGS:
            found = [self.grammar.embed(_any_value(self.solver.options, self.limits), "any JSON value")]
            self.grammar.needs_memory = True
        else:
            found = self.scalars(plan, compared) if plan.has_scalars() else []
            if plan.arrays or plan.objects:
                found += self.composites(node, plan, compared)
        known[node] = found
        return found

    def scalars(self, plan: Plan, compared: bool) -> list[int]:
        """The plans of the bare types serve every schema, so their lexemes are made once."""
        if compared or not self.needless_escapes:
            lexemes = _lexemes(plan, compared, False, self.limits)
        else:
            lexemes = plan.lexemes = plan.lexemes or _lexemes(plan, False, True, self.limits)
        return [self.grammar.shared_terminal(lexeme) for lexeme in lexemes]

    def composites(self, node: Node, plan: Plan, compared: bool) -> list[int]:
        """The rule for the plan's arrays and objects, if any is possible. The plan may be a part of the node's."""
        solver, form = self.solver, node.form
        assert form is not None
        form = form.evident or form
        # Nodes that differ only in their scalars, or that refer to one schema, have the very same tuples of shapes.
        key = (id(form.arrays if plan.arrays else ()), id(form.objects if plan.objects else ()), compared)
        if key not in self._rules:
            array_plans, object_plans = plan.arrays, plan.objects
            is_all_of_node = plan is solver.plans[node] and not form.has_scalars and not plan.ruled
            if not is_all_of_node or len(array_plans) + len(object_plans) > 1:  # Else the node's life is this shape's.
                array_plans = [each for each in array_plans if arrays.is_possible(solver, each)]
                object_plans = [each for each in object_plans if objects.is_possible(solver, each)]
                solver.has_dead_shapes |= len(array_plans) + len(object_plans) < len(plan.arrays) + len(plan.objects)
            if object_plans and not solver.options.additional_properties:
                object_plans = objects.close(solver, object_plans, node is solver.root)
            if node in solver.origins:  # It has only some of that node's values, and another may have the rest.
                whole = solver.plans[solver.origins[node]]
                self._note_lost_keys(node, objects.written(solver, whole) if whole else [], True)
            elif plan.objects:
                self._note_lost_keys(node, object_plans or plan.objects, bool(object_plans))
            if not array_plans and not object_plans:
                return []
            rule = self._rules[key] = self.grammar.rule(node.where or "any JSON value")
            self._undrawn.append(_Undrawn(rule, array_plans, object_plans, compared))
        return [self._rules[key]]

    def _note_lost_keys(self, node: Node, plans: Sequence[ObjectPlan], are_possible: bool) -> None:
        """Notes each declared key that none of the plans can write."""
        if are_possible:
            for plan in plans:
                if plan.conditions or not objects.all_values_live(self.solver, plan):
                    break
            else:
                return
        lost = {key: plan.shape.properties[key] for plan in plans for key in plan.shape.declared}
        for plan in plans if are_possible else ():
            for key in table_of(self.solver, plan, [])[0].keys:
                lost.pop(key, None)
        for key, value in lost.items():
            because = ", as its schema is false" if value is NEVER else ""
            self.solver.notes[f"{node.where or '#'}: the property {shown(key)} {NEVER_WRITTEN}{because}"] = None

    def draw_object(self, plan: ObjectPlan, start: int, end: int, compared: bool) -> None:
        """Draws the objects that have a member."""
        solver, grammar = self.solver, self.grammar
        classes = self.usable(plan) if plan.others else []
        object_table, kinds = table_of(solver, plan, classes)
        keys = object_table.keys
        if not object_table.most or not (keys or object_table.others):
            return
        solver.algebra.spend(4 + len(keys))
        table = len(grammar.objects)
        grammar.objects.append(object_table)
        hub = grammar.state()
        opener = self.punctuation("{", _OPEN_FRAME)
        if solver.markers and (guard := guard_of_object(self, plan)):
            opener = self.acting("{", Role.JUDGED, _OPEN_FRAME, checks=guard)
        grammar.edge(start, opener, hub)
        comma_roles = 0
        if not object_table.others:
            classes = []
        elif [each for each in classes if not each.endless]:
            comma_roles = role_before(any(map(self._has_keys_to_spare, classes)))
        exits = _Exits(self, table, hub, end, comma_roles, {})
        related: dict[str, int] = {}
        entries: dict[Node, int] = {}
        if (plan.relations or plan.echoes or solver.parts) and not self.roles:
            related, entries = draw_related(self, plan, exits.state_for, compared)
        after = exits.state_for(())
        layers = max(1, *map(len, kinds.values())) if kinds else 1
        for kind in range(layers if keys else 0):
            word = grammar.add(Terminal(self.known_keys(keys), self.roles, _KEY, table=table, value_kind=kind))
            for _ in keys:
                grammar.add(KEY_WORD)
            for key in keys:
                # Every word needs an edge. The frame refuses a key for a kind that it does not have.
                node = kinds[key][min(kind, len(kinds[key]) - 1)] if kinds and key in kinds else plan.values[key]
                state = related.get(key) or entries.get(node) or self.entry(entries, key, node, compared, after)
                word += 1
                grammar.edge(hub, word, state)
        for each in classes:
            if found := self.other_keys(plan, each):
                lexeme, roles = found
                terminal = grammar.add(Terminal(lexeme, roles, _OTHER_KEY, table=table, witnesses=each.witnesses))
                grammar.edge(hub, terminal, self.entry(entries, None, each.node, compared, after))

    def _has_keys_to_spare(self, others: Others) -> bool:
        return others.endless or others.keys.is_inexhaustible(self.limits)

    # Markup overrides the methods from here on.

    def entry(self, entries: dict[Node, int], key: str | None, node: Node, compared: bool, after: int) -> int:
        """The state after a key, which is None if undeclared. Keys with one kind of value share it, in `entries`."""
        state = entries.get(node)
        if state is None:
            state = entries[node] = self.member(self.punctuation(":"), self.symbols(node, compared), after)
        return state

    def known_keys(self, keys: Sequence[str]) -> Words:
        return Words(keys, _JSON)

    def usable(self, plan: ObjectPlan) -> list[Others]:
        """The classes of undeclared keys that can be written."""
        return [others for others in plan.others if others.node in self.solver.live]

    def other_keys(self, plan: ObjectPlan, others: Others) -> tuple[Pattern, int] | None:
        """The lexeme and the roles for a class of undeclared keys, or None if it holds only known ones.

        Side memory keeps known keys out of an endless class. Any other class could trap it, so they are subtracted.
        """
        keys = others.keys
        if not others.endless:
            known = [expr.text(key) for key in plan.values if languages.matches(keys.expression, key, self.limits)]
            if known:
                keys = keys._replace(expression=expr.both(keys.expression, expr.negate(expr.either(*known))))
                if self.solver.algebra.is_empty(keys):
                    return None
        self.grammar.needs_memory = True
        lexeme = _ANY_KEY if keys is ANY_TEXT else Pattern(keys.expression, _JSON, keys.least, keys.most)
        return lexeme, _ENDLESS_KEY if others.endless else Role.EXHAUSTIBLE_KEY


def _lexemes(plan: Plan, compared: bool, takes_any_escape: bool, limits: Limits) -> Sequence[Lexeme]:
    lexemes: list[Lexeme] = [Words(plan.texts)] if plan.texts else []
    if plan.words:
        lexemes.append(Words(plan.words, _JSON))
    for expression, least, most in plan.strings:
        encoding = Encoding.ANY_JSON if expression is ANYTHING and takes_any_escape else _JSON
        lexemes.append(Pattern(expression, encoding, least, most))
    if plan.numbers:
        ranges = [numerals.spell(number, compared, limits) or expr.NOTHING for number in plan.numbers]
        lexemes.append(Pattern(expr.either_of(ranges)))
    return lexemes


@lru_cache(maxsize=16)
def _any_value(options: Options, limits: Limits) -> Grammar:
    return Lowering(Solver(Algebra(limits), options, None), Grammar(), embeds=False).run(ANY)
