"""What the drawing of every kind of value shares: the grammar so far, and its punctuation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.emit.punctuation import punctuation
from oc_backend.frontends.json_schema.plan.solver import Solver
from oc_backend.grammar.form import Check, Grammar
from oc_backend.grammar.terminals import Action, Role, Terminal


class Drawing(ABC):
    """`lowering.Lowering` adds the walk over the nodes."""

    roles = 0  # of every terminal

    def __init__(self, solver: Solver, grammar: Grammar) -> None:
        self.solver = solver
        self.grammar = grammar
        self.limits = solver.algebra.limits
        self.lexemes = punctuation(solver.options, self.limits)
        self._punctuation: dict[str, int] = {}

    @abstractmethod
    def symbols(self, node: Node, compared: bool) -> list[int]:
        """The symbols that each read a value of a live node. With `compared`, a rule will compare the value."""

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
        """A terminal of its own for a piece of punctuation."""
        return self.grammar.add(Terminal(self.lexemes[name], roles | self.roles, action, least, most, table, 0, checks))

    def draw(self, symbols: Iterable[int], source: int, target: int) -> None:
        """An edge for each symbol."""
        for symbol in symbols:
            self.grammar.edges += (source, symbol, target)

    def member(self, colon: int, symbols: Sequence[int], after: int) -> int:
        """A new state, from which a colon and a value lead to `after`."""
        grammar = self.grammar
        before_colon = grammar.state_count
        before_value = before_colon + 1
        grammar.state_count += 2
        grammar.edges += (before_colon, colon, before_value)
        for symbol in symbols:
            grammar.edges += (before_value, symbol, after)
        return before_colon

    def check(self, rule: str, where: str, source: str = "", slot: int = -1) -> int:
        """The number of a new `Check`."""
        self.grammar.needs_memory = True
        self.grammar.checks.append(Check(rule, where, source, slot))
        return len(self.grammar.checks) - 1


def role_before(inexhaustible: bool) -> int:
    """The role of a comma that leads to a key or an item which may not repeat."""
    return Role.BEFORE_INEXHAUSTIBLE if inexhaustible else Role.BEFORE_EXHAUSTIBLE
