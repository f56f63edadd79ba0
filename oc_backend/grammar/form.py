"""The grammar that every front end writes and every machine runs.

Each rule is a small automaton from its start state to its end state. An edge reads a symbol: a terminal (0 up),
nothing (`SKIP`), or a whole rule (below `SKIP`). No edge may enter a start state or leave an end state. The core
prunes useless rules and empty lexemes when it loads a grammar, so a front end need not.

A terminal is a lexeme with a part to play; see `terminals`. Its action keeps counts in a frame that belongs to one run
of its rule, so bounds and optional keys are never unrolled. Its roles and checks tie it to side memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.grammar.objects import ObjectTable
from oc_backend.grammar.terminals import Encoding, Lexeme, Pattern, Quote, Substring, Terminal, TokenSet, Words

SKIP = -1


class Limit(NamedTuple):
    """An earlier property that a value must lie above or below."""

    source: str
    rises: bool  # the value lies above it
    is_strict: bool


class Check(NamedTuple):
    """One use of a stateful rule, with the arguments that this rule takes."""

    rule: str  # its name in `core.rules.registry`
    where: str  # for messages; if empty, the origin of the grammar rule around it
    source: str = ""  # the key of a property
    slot: int = -1  # of an import
    table: int = -1  # of an object
    pool: int = -1  # of a set's members
    must_be: str = ""  # "new" or "old" to that pool
    allows_point_zero: bool = False  # after a whole number that is repeated
    limits: tuple[Limit, ...] = ()
    supplies: tuple[tuple[str, int], ...] = ()  # keys under `uniqueBy`, each with a terminal that reads its values


class Grammar:
    """A grammar under construction. It is flat and picklable, and is not changed once a constraint holds it."""

    def __init__(self) -> None:
        self.root = SKIP
        self.state_count = 0
        self.edges: list[int] = []  # source, symbol, target, source, ...
        self.origins: dict[int, str] = {}  # for each rule, the pointer or line that it came from
        self.terminals: list[Terminal] = []
        self.objects: list[ObjectTable] = []
        self.checks: list[Check] = []
        self.slots: list[Any] = []  # what the front end needs to know to fill each from a request's imports
        self.pool_count = 0
        self.imports: dict[str, str] = {}  # each import that a rule names, and where
        self.parts: list[tuple[int, Grammar]] = []  # each embedded grammar, after the rule that runs it
        self.names: list[str] = []  # literals that name the special tokens which they spell
        self.notes: list[str] = []  # for the report: what can never be written, or was read leniently
        self.needs_memory = False  # side memory follows its JSON
        self._shared: dict[tuple[Lexeme, int], int] = {}

    def rule(self, origin: str) -> int:
        """A new rule, as the symbol that calls it: -2 less its start state. Its end state is the next one."""
        symbol = -2 - self.state_count
        self.state_count += 2
        self.origins[symbol] = origin
        return symbol

    @staticmethod
    def ends(rule: int) -> tuple[int, int]:
        """The rule's start and end states."""
        return -2 - rule, -1 - rule

    def state(self) -> int:
        self.state_count += 1
        return self.state_count - 1

    def edge(self, source: int, symbol: int, target: int) -> None:
        self.edges += (source, symbol, target)

    def path(self, source: int, symbols: Sequence[int], target: int) -> None:
        """Edges that read the symbols one after another."""
        for symbol in symbols[:-1]:
            following = self.state()
            self.edges += (source, symbol, following)
            source = following
        self.edges += (source, symbols[-1] if symbols else SKIP, target)

    def alternative(self, rule: int, symbols: Sequence[int]) -> None:
        start, end = self.ends(rule)
        self.path(start, symbols, end)

    def embed(self, part: Grammar, origin: str) -> int:
        """A rule that runs a finished grammar, which is shared and not copied."""
        rule = self.rule(origin)
        self.parts.append((rule, part))
        return rule

    def add(self, terminal: Terminal) -> int:
        """The symbol for a new terminal."""
        self.terminals.append(terminal)
        return len(self.terminals) - 1

    def shared_terminal(self, lexeme: Lexeme, roles: int = 0) -> int:
        """The one terminal with this lexeme and these roles that has no action."""
        key = (lexeme, roles)
        found = self._shared.get(key)
        if found is None:
            found = self._shared[key] = self.add(Terminal(lexeme, roles))
        return found

    def pattern(self, expression: Expr, least: int = 0, most: int = UNBOUNDED, roles: int = 0) -> int:
        """Text that matches the expression and has `least` to `most` code points. It may be empty."""
        return self.shared_terminal(Pattern(expression, Encoding.UTF8, least, most), roles)

    def words(self, strings: Iterable[str], roles: int = 0) -> int:
        return self.shared_terminal(Words(strings), roles)

    def tokens(self, tokens: Iterable[int | str], exclude: bool = False, specials: bool = False) -> int:
        return self.shared_terminal(TokenSet(tokens, exclude, specials))

    def pieces(self) -> list[Grammar]:
        """This grammar and all that it embeds, each once."""
        found = {id(self): self}
        pieces = [self]
        for piece in pieces:
            for _, part in piece.parts:
                if id(part) not in found:
                    found[id(part)] = part
                    pieces.append(part)
        return pieces

    def nbytes(self) -> int:
        """About how much memory the grammar holds, its parts included."""
        total = 0
        for piece in self.pieces():
            total += 1500 + 16 * len(piece.edges) + 180 * (len(piece.terminals) + len(piece.origins))
            for lexeme, _ in piece._shared:
                if isinstance(lexeme, Pattern):
                    total += len(lexeme.expression)
                elif isinstance(lexeme, Words):
                    total += 60 * len(lexeme.strings) + sum(map(len, lexeme.strings))
                elif isinstance(lexeme, Substring):  # with its index
                    total += 8 * sum(map(len, [lexeme.chunks] if isinstance(lexeme.chunks, str) else lexeme.chunks))
            for terminal in piece.terminals if piece.checks else ():
                if isinstance(terminal.lexeme, Quote):  # with its index
                    total += 5 * len(terminal.lexeme.reaches)
                elif terminal.judge >= 0 and isinstance(terminal.lexeme, Words):
                    total += 60 * len(terminal.lexeme.strings) + sum(map(len, terminal.lexeme.strings))
        return total
