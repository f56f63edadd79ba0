"""The grammar that every front end writes and every machine runs.

Each rule is a small automaton from its start state to its end state. An edge reads a symbol: a terminal (0 up),
nothing (`SKIP`), or a whole rule (below `SKIP`). No edge may enter a start state or leave an end state. The core
prunes useless rules and empty lexemes when it loads a grammar, so a front end need not.

A terminal is a lexeme with annotations. `Action` keeps counts in a frame that belongs to one run of its rule, so
bounds and optional keys are never unrolled. `Mark` and `check` tie the terminal to side memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

from oc_backend.grammar.expr import UNBOUNDED, Expr

SKIP = -1


class Kind(IntEnum):
    """What a lexeme is, and the fields of its tuple after the kind."""

    PATTERN = 0  # expression, Encoding, least and most code points
    WORDS = 1  # strings, Encoding
    TOKENS = 2  # ids or spellings, whether they are excluded
    IMPORT = 3  # index into Grammar.slots, Encoding: words that are given when the grammar is loaded
    ECHO = 4  # key of the captured property, whether a whole number may take ".0"


class Encoding(IntEnum):
    """How a lexeme's code points become bytes."""

    TEXT = 0  # UTF-8
    JSON = 1  # in quotes, as json.dumps(ensure_ascii=False) writes them
    ANY_JSON = 2  # in quotes, with every escape; for free strings only


class Action(IntEnum):
    """What a terminal asks of its rule's frame and does to it, with the meaning of its two arguments."""

    NONE = 0
    OPEN = 1  # start a frame, whose count stops rising at the first argument
    COUNT = 2  # needs least <= count <= most, then adds one
    COUNTED = 3  # needs least <= count <= most
    MORE = 4  # object table: some key may still follow
    KEY = 5  # object table, first terminal: word i is key i, and reads as the terminal i + 1 places after this one
    OTHER_KEY = 6  # object table, the witnesses that it meets as bits
    CLOSE = 7  # object table: nothing is missing


class Mark(IntFlag):
    NAMING = 1  # a special token spelled in Grammar.names may stand for text of this terminal
    PROSE = 2  # not part of the JSON that side memory follows
    REMEMBER = 4  # the bracket of an array, or the colon of a property, whose values a rule compares
    WIDE = 8  # leads to a value under a rule, with more choices than can be used up
    TIGHT = 16  # leads to a value or key under a rule, whose choices can be used up
    OPEN_KEY = 32  # an undeclared key: not one of its object table's keys, and not seen before
    SCARCE_KEY = 64  # an undeclared key from a language that can be used up


class ObjectTable(NamedTuple):
    """Which keys an object takes, and when. The first `ordered` keys come in order, the others in any."""

    keys: Sequence[str]
    ordered: int
    required: Sequence[str]
    least: int
    most: int
    others: int  # how many undeclared keys there are to choose from
    witnesses: int  # how many conditions undeclared keys must meet
    banned: Sequence[str]  # keys that are neither declared nor free to be undeclared ones


class Check(NamedTuple):
    """A stateful rule on the value that ends just before the terminal that carries it."""

    rule: str  # "uniqueItems", "notEqual" or "notMemberOf"
    where: str
    source: str = ""  # the key of the captured property
    slot: int = -1


class Grammar:
    """A grammar under construction. It is flat and picklable, and is not changed once a constraint holds it."""

    def __init__(self) -> None:
        self.root = SKIP
        self.state_count = 0
        self.edges: list[int] = []  # source, symbol, target, source, ...
        self.origins: dict[int, str] = {}  # for each rule, the pointer or line that it came from
        self.terminals: list[tuple[tuple[Any, ...] | None, int, int, int, int, tuple[int, ...]]] = []
        self.objects: list[ObjectTable] = []
        self.checks: list[Check] = []
        self.slots: list[Any] = []
        self.imports: dict[str, str] = {}  # each import that a relation names, and where
        self.parts: list[tuple[int, Grammar]] = []
        self.names: list[str] = []
        self.needs_memory = False  # side memory follows its JSON
        self._plain: dict[tuple[Any, ...], int] = {}

    def rule(self, origin: str) -> int:
        """A new rule, as the symbol that calls it."""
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
        self.path(-2 - rule, symbols, -1 - rule)

    def embed(self, part: Grammar, origin: str) -> int:
        """A rule that runs a finished grammar, which is shared and not copied."""
        rule = self.rule(origin)
        self.parts.append((rule, part))
        return rule

    def terminal(
        self,
        lexeme: tuple[Any, ...] | None,
        marks: int = 0,
        action: int = 0,
        first: int = 0,
        second: int = 0,
        checks: tuple[int, ...] = (),
    ) -> int:
        """A new terminal. One without a lexeme is a word of the `Action.KEY` terminal before it."""
        self.terminals.append((lexeme, marks, action, first, second, checks))
        return len(self.terminals) - 1

    def shared_terminal(self, lexeme: tuple[Any, ...], marks: int = 0) -> int:
        """The one terminal for this lexeme that has no action."""
        key = (lexeme, marks)
        found = self._plain.get(key)
        if found is None:
            found = self._plain[key] = self.terminal(lexeme, marks)
        return found

    def pattern(self, expression: Expr, least: int = 0, most: int = UNBOUNDED, marks: int = 0) -> int:
        """Text that matches the expression and has `least` to `most` code points. It may be empty."""
        return self.shared_terminal((Kind.PATTERN, expression, Encoding.TEXT, least, most), marks)

    def words(self, strings: Iterable[str], marks: int = 0) -> int:
        """Any one of the strings. They stay out of the shared tables, so there may be very many."""
        return self.shared_terminal((Kind.WORDS, tuple(strings), Encoding.TEXT), marks)

    def tokens(self, tokens: Iterable[int | str], exclude: bool = False) -> int:
        """One token, given by id or by spelling; with `exclude`, any token but these and the stop tokens."""
        return self.shared_terminal((Kind.TOKENS, tuple(tokens), exclude))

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
        total, words = 0, Kind.WORDS
        for piece in self.pieces():
            total += 1500 + 16 * len(piece.edges) + 180 * (len(piece.terminals) + len(piece.origins))
            for lexeme, _ in piece._plain:
                kind, content = lexeme[0], lexeme[1]
                total += 60 * len(content) + sum(map(len, content)) if kind == words else len(content)
        return total
