"""What the drawing of every kind of value shares: the grammar so far, and its punctuation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.emit.punctuation import punctuation
from oc_backend.frontends.json_schema.plan.plans import RuledPlan, Slot
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar.form import Grammar
from oc_backend.grammar.objects import Check
from oc_backend.grammar.terminals import Action, Role, Terminal


class Way(NamedTuple):
    """One way to write a node's value, and what it asks of the punctuation around it."""

    symbols: Sequence[int]
    roles: int = 0  # of the punctuation before it
    checks: tuple[int, ...] = ()  # of the punctuation after it


class Drawing:
    """`lowering.Lowering` adds the walk over the nodes."""

    def __init__(self, solver: Solver, grammar: Grammar) -> None:
        self.roles = 0  # of every terminal
        self.solver = solver
        self.grammar = grammar
        self.limits = solver.algebra.limits
        self.lexemes = punctuation(solver.options, self.limits)
        self.ways: dict[tuple[RuledPlan, bool, int], Way] = {}  # see `ruled.ways_of`
        self._punctuation: dict[str, int] = {}
        self._acting: dict[Hashable, int] = {}
        self._checks: dict[Check, int] = {}
        self._slots: dict[Slot, int] = {}

    def symbols(self, node: Node, compared: bool) -> list[int]:
        """The symbols that each read a value of a live node, but for its ruled parts.

        With `compared`, a rule will compare the value.
        """
        raise NotImplementedError

    def punctuation(self, name: str, action: int = Action.NO_ACTION) -> int:
        """The terminal for a piece of punctuation that is the same everywhere."""
        terminal = self._punctuation.get(name)
        if terminal is None:
            terminal = self._punctuation[name] = self.grammar.add(Terminal(self.lexemes[name], self.roles, action))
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
        """The terminal for a piece of punctuation that plays this part."""
        key = (name, roles, action, least, most, table, checks)
        terminal = self._acting.get(key)
        if terminal is None:
            terminal = self._acting[key] = self.new_acting(name, roles, action, least, most, table, checks)
        return terminal

    def new_acting(
        self, name: str, roles: int, action: int, least: int, most: int, table: int, checks: tuple[int, ...]
    ) -> int:
        return self.grammar.add(Terminal(self.lexemes[name], roles | self.roles, action, least, most, table, 0, checks))

    def draw(self, symbols: Iterable[int], source: int, target: int) -> None:
        """An edge for each symbol."""
        for symbol in symbols:
            self.grammar.edge(source, symbol, target)

    def member(self, colon: int, symbols: Sequence[int], after: int) -> int:
        """A new state, from which a colon and a value lead to `after`."""
        before_colon, before_value = self.grammar.state(), self.grammar.state()
        self.grammar.edge(before_colon, colon, before_value)
        self.draw(symbols, before_value, after)
        return before_colon

    def check(self, check: Check) -> int:
        """The number of a check that side memory makes."""
        self.grammar.needs_memory = True
        return self.label(check)

    def label(self, check: Check) -> int:
        """The number of a check that only says which rule a terminal stands for."""
        if check not in self._checks:
            self._checks[check] = len(self.grammar.checks)
            self.grammar.checks.append(check)
        return self._checks[check]

    def slot(self, slot: Slot) -> int:
        """The number of a slot. One for strings is followed by one for the other scalars."""
        if slot not in self._slots:
            self._slots[slot] = len(self.grammar.slots)
            self.grammar.slots += [slot, Slot("texts")] if slot.kind == "strings" else [slot]
        return self._slots[slot]


def role_before(inexhaustible: bool) -> int:
    """The role of a comma that leads to a key or an item which may not repeat."""
    return Role.BEFORE_INEXHAUSTIBLE if inexhaustible else Role.BEFORE_EXHAUSTIBLE
