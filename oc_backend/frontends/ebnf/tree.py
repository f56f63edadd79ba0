"""The tree that both notations are read into.

A mask is cheap inside a lexeme and costly across the end of one. So `chain`, `choice` and `repeat` join whatever is
regular into one `Lexeme` as the tree is built, and `folding` does the same across rules.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from oc_backend.frontends.wiring import Token
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.grammar.form import Grammar

T = TypeVar("T")
Task: TypeAlias = Generator[Any, Any, T]

_DEEPEST = 64  # A lexeme that nests this deep is joined to no other.
_MANY_WORDS = 256
_FEW_ALTERNATIVES = 8
# How tokenizers spell special tokens: in angle or square brackets, or between full-width bars or triangles.
_MARKER = re.compile(r'<[^\s<>]{1,64}>|[\[\]\u25c1\uff5c][^\s"\[\]]{1,64}[\[\]\u25b7\uff5c]')


def run(task: Task[T]) -> T:
    """Run a recursive function that yields its calls in place of making them, so that depth costs no stack."""
    stack: list[Task[Any]] = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as done:
            stack.pop()
            result = done.value
    return result  # type: ignore[no-any-return]


class Node:
    """A part of a rule's body. Only a `Terminal` is changed once it is made."""


@dataclass
class Lexeme(Node):
    expression: Expr
    depth: int = 0
    word: str | None = None  # its only text, where it was written as a literal
    alternatives: Sequence[Lexeme] = ()  # those that it was joined from, if it is a small choice


@dataclass(slots=True)
class Apart(Node):
    """A lexeme that is joined to no other: its ends matter, or it is costly and its tables should serve each use."""

    expression: Expr
    longest: bool = False  # or else it may not end before a character that it could take
    most_tokens: int = 0  # or else it must end within so many tokens


@dataclass(slots=True)
class Limited(Node):
    """A part under `max_tokens`, which is folded into an `Apart`."""

    part: Node
    most_tokens: int
    where: str


@dataclass(slots=True)
class Spellings(Node):
    """Literals that may spell special tokens. They stay a terminal of their own, where those tokens are allowed."""

    words: Sequence[str]


@dataclass(slots=True)
class Words(Node):
    words: Sequence[str]


@dataclass(slots=True)
class Substring(Node):
    """Any run of neighbouring chunks, or none."""

    chunks: Sequence[str]


@dataclass(slots=True)
class Tokens(Node):
    tokens: tuple[Token, ...]
    exclude: bool = False
    specials: bool = False  # what is not excluded may be a special token


@dataclass
class Call(Node):
    name: str


@dataclass(slots=True)
class Embedded(Node):
    grammar: Grammar
    where: str


@dataclass
class Chain(Node):
    parts: Sequence[Node]


@dataclass
class Choice(Node):
    parts: Sequence[Node]


@dataclass(slots=True)
class Repeat(Node):
    part: Node
    least: int
    most: int


@dataclass(slots=True)
class Applied(Node):
    """An operator that only regular parts can take."""

    operator: Callable[..., Expr]
    parts: Sequence[Node]
    name: str
    where: str


@dataclass(slots=True)
class Dispatch(Node):
    """Free text, or free tokens, in which each trigger is followed by its rule."""

    rules: Sequence[tuple[Any, Call]]
    excludes: Sequence[Any]
    loop: bool
    over_tokens: bool


@dataclass(slots=True, eq=False)
class Terminal(Node):
    """One unit of a Lark rule, in a grammar where it matters how text is cut: one with `%ignore`, `lazy` or `stop`."""

    body: Node
    where: str = ""
    lazy: bool = False
    stop: Node | None = None  # the end of a lazy body, if a literal that follows may share it

    # `lark.ignoring` sets the rest, once the rules that the body calls have been read.
    expression: Expr | None = None  # the body, if it is regular and of moderate size
    nullable: bool = False
    pad: Expr = expr.EMPTY  # the ignored text that may come before it
    longest: bool = False
    overlaps_pad: bool = False  # some character could be its first, or part of the pad

    @property
    def most_tokens(self) -> int:
        return self.body.most_tokens if type(self.body) is Apart else 0


class Rule(NamedTuple):
    body: Node
    origin: str


Rules: TypeAlias = dict[str, Rule]

EMPTY = Lexeme(expr.EMPTY)
NOTHING = Lexeme(expr.NOTHING)


def literal(text: str) -> Lexeme:
    return Lexeme(expr.text(text), 0, text) if text else EMPTY


def written(text: str) -> Node:
    """A literal that the author wrote, which names any special token that it spells."""
    return Spellings([text]) if len(text) > 2 and _MARKER.search(text) else literal(text)


def word_of(node: Node) -> str | None:
    """The text of a literal that is not empty."""
    if type(node) is Spellings and len(node.words) == 1:
        return node.words[0]
    return node.word if type(node) is Lexeme else None


def joins(node: Node) -> bool:
    return type(node) is Lexeme and node.depth < _DEEPEST


def joined(operator: Callable[..., Expr], parts: Sequence[Any]) -> Lexeme:
    expressions, depth = [], 0
    for lexeme in parts:
        expressions.append(lexeme.expression)
        depth = max(depth, lexeme.depth)
    return Lexeme(operator(*expressions), depth + 1)


def chain(parts: Sequence[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    merged: list[Node] = []
    neighbours: list[Node] = []  # lexemes that are still to be joined
    for part in parts:
        if part is NOTHING:
            return NOTHING
        for each in part.parts if type(part) is Chain else () if part is EMPTY else (part,):
            if joins(each):
                neighbours.append(each)
            else:
                _move_joined(neighbours, merged)
                merged.append(each)
    _move_joined(neighbours, merged)
    return Chain(merged) if len(merged) > 1 else merged[0] if merged else EMPTY


def _move_joined(neighbours: list[Node], merged: list[Node]) -> None:
    if neighbours:
        merged.append(joined(expr.sequence, neighbours) if len(neighbours) > 1 else neighbours[0])
        neighbours.clear()


def choice(parts: Sequence[Node]) -> Node:
    """Alternatives join only if all can: those of a rule that stays one keep their own paths, and so its conflicts."""
    if len(parts) == 1:
        return parts[0]
    parts = [part for part in parts if part is not NOTHING]
    if len(parts) < 2 or (parts[0] is EMPTY and all([part is EMPTY for part in parts])):
        return parts[0] if parts else NOTHING
    lexemes = [part for part in parts if type(part) is Lexeme and part.depth < _DEEPEST]
    if len(lexemes) < len(parts):
        return Choice(parts)
    whole = joined(expr.either, lexemes)
    whole.alternatives = lexemes if len(lexemes) <= _FEW_ALTERNATIVES else ()
    return whole


def repeat(part: Node, least: int = 0, most: int = UNBOUNDED) -> Node:
    if most == 0 or part is EMPTY or part is NOTHING:
        return NOTHING if part is NOTHING and least else EMPTY
    if type(part) is Lexeme and part.depth < _DEEPEST:
        return Lexeme(expr.repeat(part.expression, least, most), part.depth + 1)
    if type(part) is Repeat and max(least, part.least) <= 1 and {most, part.most} <= {1, UNBOUNDED}:  # as in `(a+)?`
        return Repeat(part.part, least * part.least, max(most, part.most))
    return Repeat(part, least, most)


def word_list(parts: Sequence[Node]) -> Node | None:
    """A long choice among literals as words, which stay out of the shared tables."""
    if len(parts) <= _MANY_WORDS:
        return None
    words = [word for part in parts if (word := word_of(part))]
    if len(words) < len(parts):
        return None
    return Spellings(words) if Spellings in map(type, parts) else Words(words)


def children(node: Node) -> Sequence[Node]:
    if type(node) is Lexeme or type(node) is Call:
        return ()
    if isinstance(node, (Chain, Choice, Applied)):
        return node.parts
    if isinstance(node, (Repeat, Limited)):
        return [node.part]
    if type(node) is Terminal:
        return [node.body]
    return [call for _, call in node.rules] if type(node) is Dispatch else ()


def walk(node: Node) -> list[Node]:
    """The node and all below it, without following calls."""
    found, pending = [], [node]
    while pending:
        found.append(pending.pop())
        pending += children(found[-1])
    return found


def rebuilt(node: Node, change: Callable[[Node], Task[Node]]) -> Task[Node]:
    """A chain, choice or repeat with each of its parts changed. Any other node is returned as it is."""
    if type(node) is Repeat:
        return repeat((yield change(node.part)), node.least, node.most)
    if not isinstance(node, Chain | Choice):
        return node
    parts = []
    for part in node.parts:
        parts.append((yield change(part)))  # noqa: PERF401 (a comprehension cannot yield)
    return chain(parts) if type(node) is Chain else choice(parts)


def shortest(language: Expr) -> Expr:
    """The texts of the language that have no other of its texts as a prefix."""
    return expr.both(language, expr.negate(expr.sequence(language, expr.SOMETHING)))
