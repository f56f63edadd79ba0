"""llguidance's parametric rules, which carry a 64-bit number: `pick::_ : "a" pick::set_bit(0) %if bit_clear(0)`.

Each value that a rule can be called with becomes a rule of its own.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from oc_backend.errors import LimitError
from oc_backend.frontends.ebnf import tree
from oc_backend.frontends.ebnf.dialect import Dialect
from oc_backend.frontends.ebnf.tree import Call, Node, Rule, Task
from oc_backend.frontends.wiring import brief

Function: TypeAlias = Callable[[int], int]
Condition: TypeAlias = Callable[[int], bool]

_BITS = 64
_WORK_PER_NODE = 4
_NUMBER = re.compile(r"0[xX][0-9A-Fa-f]{1,32}+|[0-9]{1,32}+")
_WORD = re.compile(r"[a-z_]++")
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@dataclass(slots=True)
class _CallWith(Node):
    name: str
    argument: Function
    at: int


@dataclass(slots=True)
class _Conditional(Node):
    node: Node
    condition: Condition


class _Field(NamedTuple):
    """Some neighbouring bits of the parameter."""

    start: int
    ones: int  # its greatest value

    def of(self, value: int) -> int:
        return value >> self.start & self.ones


class Parametric:
    """The parametric rules of one grammar, and the syntax of their arguments and conditions."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.source = dialect.source
        self.rules: dict[str, Rule] = {}
        self.inside = False  # a parametric rule is being read
        self.wanted: dict[tuple[str, int], int] = {}  # each rule and value that is called, and where
        self.unmade: list[tuple[str, int]] = []

    def call(self, name: str, at: int) -> Node:
        """A call, from just after its `::`."""
        self.dialect.peek()
        if _NUMBER.match(self.source.text, self.source.at):
            return self.instance(name, self.number(), at)
        self.need_parameter(at)
        return _CallWith(name, self.function(), at)

    def conditional(self, node: Node, at: int) -> Node:
        """An alternative under its condition, from just after `%if`."""
        self.need_parameter(at)
        return _Conditional(node, self.condition())

    def need_parameter(self, at: int) -> None:
        if not self.inside:
            raise self.source.malformed("only a parametric rule has a parameter", at, "Define the rule as name::_")

    def instance(self, name: str, value: int, at: int) -> Call:
        if (name, value) not in self.wanted:
            self.wanted[name, value] = at
            self.unmade.append((name, value))
        return Call(f"{self.dialect.scope}{name}::{value}")

    def make_instances(self) -> None:
        while self.unmade:
            name, value = self.unmade.pop()
            at = self.wanted[name, value]
            if name not in self.rules:
                raise self.source.malformed(f"{brief(name)} is not defined as a parametric rule", at)
            body, origin = self.rules[name]
            try:
                body = tree.run(self.bound(value, body))
            except LimitError as error:
                hint = "Each value of a parameter becomes a rule, so let it take fewer values"
                raise LimitError(error.detail, self.source.where(at), hint, "parametric rule") from None
            self.source.rules[self.instance(name, value, at).name] = Rule(body, origin)

    def bound(self, value: int, node: Node) -> Task[Node]:
        self.source.wiring.spend(_WORK_PER_NODE)
        if type(node) is _CallWith:
            return self.instance(node.name, node.argument(value), node.at)
        if type(node) is _Conditional:
            return (yield from self.bound(value, node.node)) if node.condition(value) else tree.NOTHING
        return (yield from tree.rebuilt(node, partial(self.bound, value)))

    def word(self) -> str:
        self.dialect.peek()
        found = self.source.take(_WORD)
        if not found:
            raise self.source.expected("a function of the parameter")
        self.source.wiring.spend(1)
        return found[0]

    def number(self, most: int = (1 << _BITS) - 1) -> int:
        self.dialect.peek()
        found = self.source.take(_NUMBER)
        if not found:
            raise self.source.expected("a number")
        value = int(found[0], 16 if found[0][:2].lower() == "0x" else 10)
        if value > most:
            raise self.source.malformed(f"this number must be at most {most}", found.start())
        return value

    def field(self) -> _Field:
        """`[start:end]`, or `_` for every bit."""
        dialect, at = self.dialect, self.source.at
        if dialect.accept("_"):
            return _Field(0, (1 << _BITS) - 1)
        dialect.require("[")
        start = self.number(_BITS - 1)
        dialect.require(":")
        end = self.number(_BITS)
        dialect.require("]")
        if end <= start:
            raise self.source.malformed("this range holds no bits", at)
        return _Field(start, (1 << (end - start)) - 1)

    def function(self) -> Function:
        at, name = self.source.at, self.word()
        if name == "_":
            return lambda value: value
        self.dialect.require("(")
        function = self.function_called(name, at)
        self.dialect.require(")")
        return function

    def function_called(self, name: str, at: int) -> Function:
        if name in ("set_bit", "clear_bit"):
            bit = 1 << self.number(_BITS - 1)
            return partial(operator.or_, bit) if name == "set_bit" else partial(operator.and_, ~bit)
        if name in ("bit_or", "bit_and"):
            return partial(operator.or_ if name == "bit_or" else operator.and_, self.number())
        if name in ("incr", "decr"):
            field = self.field()
            limit, step = (field.ones, 1) if name == "incr" else (0, -1)
            return lambda value: value if field.of(value) == limit else value + (step << field.start)
        raise self.source.malformed(f"unknown function {brief(name)}", at)

    def condition(self) -> Condition:
        at, name = self.source.at, self.word()
        if name == "true" and self.dialect.peek() != "(":
            return lambda _: True
        self.source.descend()
        self.dialect.require("(")
        condition = self.condition_called(name, at)
        self.dialect.require(")")
        self.source.depth -= 1
        return condition

    def condition_called(self, name: str, at: int) -> Condition:
        if name == "true":
            return lambda _: True
        if name in ("and", "or", "not"):
            left = self.condition()
            if name == "not":
                return lambda value: not left(value)
            self.dialect.require(",")
            right, combine = self.condition(), operator.and_ if name == "and" else operator.or_
            return lambda value: bool(combine(left(value), right(value)))
        if name in ("bit_set", "bit_clear", "is_ones", "is_zeros"):
            field = _Field(self.number(_BITS - 1), 1) if name.startswith("bit") else self.field()
            wanted = field.ones if name in ("bit_set", "is_ones") else 0
            return lambda value: field.of(value) == wanted
        compare = _COMPARISONS.get(name.removeprefix("bit_count_"))
        if compare is None:
            raise self.source.malformed(f"unknown condition {brief(name)}", at)
        field, measure = self.field(), int.bit_count if name.startswith("bit_count_") else int
        self.dialect.require(",")
        bound = self.number()
        return lambda value: bool(compare(measure(field.of(value)), bound))
