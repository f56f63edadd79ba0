"""The tree that both notations are read into, and the folding of its regular regions into lexemes.

A mask is cheap inside a lexeme and costly across the end of one, so everything regular is folded: literals, classes,
repeats, the rules that hold only those, and rules that call themselves only first or last.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias, TypeVar

from oc_backend.errors import UnsupportedError
from oc_backend.frontends.wiring import Token, Wiring
from oc_backend.grammar import expr
from oc_backend.grammar.expr import UNBOUNDED, Expr
from oc_backend.grammar.form import Grammar

T = TypeVar("T")
Task: TypeAlias = Generator[Any, Any, T]

# Past these a region stays a rule. So a chain of rules that doubles at each level is never written out.
_DEEPEST = 64
_LARGEST_COPY = 1 << 16
_COPIED_BYTES = 1 << 23
_MANY_WORDS = 256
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


class Lexeme(NamedTuple):
    expression: Expr
    depth: int = 0
    word: str | None = None  # its only text, where it was written as a literal


class Words(NamedTuple):
    words: Sequence[str]


class Spelling(NamedTuple):
    """A literal that may spell a special token. It stays a terminal of its own, where that token is allowed."""

    text: str
    spells: bool = True


class Tokens(NamedTuple):
    tokens: tuple[Token, ...]
    exclude: bool = False


class Call(NamedTuple):
    name: str


class Embedded(NamedTuple):
    grammar: Grammar
    where: str


class Chain(NamedTuple):
    parts: Sequence[Node]


class Choice(NamedTuple):
    parts: Sequence[Node]


class Repeat(NamedTuple):
    part: Node
    least: int
    most: int


class Applied(NamedTuple):
    """An operator that only regular parts can take."""

    operator: Callable[..., Expr]
    parts: Sequence[Node]
    name: str
    where: str


class Dispatch(NamedTuple):
    """Free text, or free tokens, in which each trigger is followed by its rule."""

    rules: Sequence[tuple[Any, Call]]
    excludes: Sequence[Any]
    loop: bool
    over_tokens: bool


Node: TypeAlias = Lexeme | Spelling | Words | Tokens | Call | Embedded | Chain | Choice | Repeat | Applied | Dispatch


class Rule(NamedTuple):
    body: Node
    origin: str


EMPTY = Lexeme(expr.EMPTY)
NOTHING = Lexeme(expr.NOTHING)


def literal(text: str) -> Lexeme:
    return Lexeme(expr.text(text), 0, text) if text else EMPTY


def written(text: str) -> Node:
    return Spelling(text) if _MARKER.search(text) else literal(text)


def _foldable(node: Node) -> bool:
    return type(node) is Lexeme and node.depth < _DEEPEST


def _joined(operator: Callable[..., Expr], parts: Sequence[Any]) -> Lexeme:
    return Lexeme(operator(*[part.expression for part in parts]), 1 + max([part.depth for part in parts]))


def chain(parts: Sequence[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    flat: list[Node] = []
    for part in parts:
        if part is NOTHING:
            return NOTHING
        if type(part) is Chain:
            flat += part.parts
        elif part is not EMPTY:
            flat.append(part)
    merged: list[Node] = []
    for foldable, group in groupby(flat, _foldable):
        run = list(group)
        merged += [_joined(expr.sequence, run)] if foldable and len(run) > 1 else run
    return Chain(merged) if len(merged) > 1 else merged[0] if merged else EMPTY


def choice(parts: Sequence[Node]) -> Node:
    """Alternatives fold only if all can: those of a rule that stays one keep their own paths, and so its conflicts."""
    parts = [part for part in parts if part is not NOTHING]
    if len(parts) < 2:
        return parts[0] if parts else NOTHING
    return _joined(expr.either, parts) if all(map(_foldable, parts)) else Choice(parts)


def repeat(part: Node, least: int = 0, most: int = UNBOUNDED) -> Node:
    if type(part) is Lexeme and part.depth < _DEEPEST:
        return Lexeme(expr.repeat(part.expression, least, most), part.depth + 1)
    return Repeat(part, least, most)


def alternatives(parts: Sequence[Node]) -> Node:
    """As `choice`, but a long list of literals becomes words, which stay out of the shared tables."""
    if len(parts) > _MANY_WORDS:
        words = [part.word for part in parts if type(part) is Lexeme and part.word]
        if len(words) == len(parts):
            return Words(words)
    return choice(parts)


def shortest(language: Expr) -> Expr:
    """The texts of the language that have no other of its texts as a prefix."""
    return expr.both(language, expr.negate(expr.sequence(language, expr.repeat(expr.ANY_CHAR, 1))))


def fold(rules: dict[str, Rule], root: str, wiring: Wiring) -> dict[str, Rule]:
    """The rules that the root reaches, folded."""
    folder = _Folder(rules, wiring)
    run(folder.rule(root))
    return folder.folded


class _Folder:
    def __init__(self, rules: dict[str, Rule], wiring: Wiring, as_text: bool = False) -> None:
        self.rules = rules
        self.as_text = as_text
        self.wiring = wiring
        self.folded: dict[str, Rule] = {}
        self.started: set[str] = set()
        self.recursive: set[str] = set()
        self.copied = 0

    def rule(self, name: str) -> Task[None]:
        self.started.add(name)
        body, origin = self.rules[name]
        (body,) = yield self.each([body])
        if name in self.recursive:
            body = yield self.unwound(body, name)
        self.folded[name] = Rule(body, origin)

    def each(self, nodes: Sequence[Node]) -> Task[list[Node]]:
        self.wiring.spend(len(nodes))
        done: list[Node] = []
        for node in nodes:
            if type(node) is Call:
                if node.name not in self.started:
                    yield self.rule(node.name)
                node = self.inlined(node)
            elif type(node) is Chain:
                node = chain((yield self.each(node.parts)))
            elif type(node) is Choice:
                node = choice((yield self.each(node.parts)))
            elif type(node) is Repeat:
                node = repeat((yield self.each([node.part]))[0], node.least, node.most)
            elif type(node) is Applied:
                node = self.applied(node, (yield _Folder(self.rules, self.wiring, True).each(node.parts)))
            elif type(node) is Spelling and self.as_text:
                node = literal(node.text)
            elif type(node) is Dispatch:
                yield self.each([call for _, call in node.rules])
            done.append(node)
        return done

    def inlined(self, call: Call) -> Node:
        if call.name not in self.folded:
            self.recursive.add(call.name)
            return call
        body = self.folded[call.name].body
        if type(body) is not Lexeme or len(body.expression) > min(_LARGEST_COPY, _COPIED_BYTES - self.copied):
            return call
        self.copied += len(body.expression)
        return body

    def applied(self, node: Applied, parts: list[Node]) -> Lexeme:
        if not all(map(_foldable, parts)):
            detail = "it needs a regular part of moderate size, with no recursion, tokens or JSON"
            raise UnsupportedError(detail, node.where, keyword=node.name)
        result = _joined(node.operator, parts)
        self.wiring.spend(len(result.expression) // 64)
        return result

    def unwound(self, body: Node, name: str) -> Task[Node]:
        """`A = x A | A y | z` as the lexeme `x* z y*`, or the body as it is if the rule has another shape."""
        last = yield self.split(body, name, -1)
        first = last and (yield self.split(last[1], name, 0))
        if not first:
            return body
        loops = [EMPTY if part is NOTHING else repeat(part) for part in (last[0], first[0])]
        whole = chain([loops[0], first[1], loops[1]])
        return whole if type(whole) is Lexeme else body

    def split(self, node: Node, name: str, side: int) -> Task[tuple[Node, Node] | None]:
        """What stands beside a call to the rule at one side (0 or -1) of the node, and the rest of its language."""
        self.wiring.spend(1)
        if type(node) is Call:
            return (EMPTY, NOTHING) if node.name == name else None
        if type(node) is Repeat and (node.least, node.most) == (0, 1):
            node = Choice([node.part, EMPTY])
        if type(node) is Choice:
            halves = []
            for part in node.parts:
                halves.append((yield self.split(part, name, side)))
                if not halves[-1]:
                    return None
            return choice([beside for beside, _ in halves]), choice([rest for _, rest in halves])
        if type(node) is Chain:
            pair = yield self.split(node.parts[side], name, side)
            self.wiring.spend(sum(len(part.expression) for part in node.parts if type(part) is Lexeme) // 64)
            if not pair:
                return None
            beside, rest = (chain([*node.parts[:-1], half] if side else [half, *node.parts[1:]]) for half in pair)
            return beside, rest
        return (NOTHING, node) if type(node) is Lexeme else None
