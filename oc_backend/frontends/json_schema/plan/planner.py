"""The state that the planning of one schema shares, and the questions that plans may ask about values."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, ANY_TEXT, Strings, StringTest, language
from oc_backend.frontends.json_schema.options import ALL_ESCAPES, Options
from oc_backend.frontends.json_schema.plan.plans import Plan
from oc_backend.frontends.wiring import containing, without

_ESCAPE_OF = {char: json.dumps(char)[2] for char in [*map(chr, range(32)), '"', "\\"]}  # the letter after the backslash


def _excluding(texts: Sequence[str]) -> Strings:
    return Strings((StringTest(without(texts), containing(texts)),))


class Planner(ABC):
    """`solver.Solver` fills this in."""

    def __init__(self, algebra: Algebra, options: Options, imports: Mapping[str, Sequence[Any]] | None) -> None:
        self.algebra = algebra
        self.options = options
        self.imports = imports  # None while they are left to slots
        self.root: Node | None = None  # the node of the whole output
        self.plans: dict[Node, Plan | None] = {}  # None while it is being made
        self.planning: set[Node] = set()  # the nodes whose plans are being made
        self.live: set[Node] = set()  # the nodes that are known to hold a value
        self.notes: dict[str, None] = {}  # on what planning has left out
        self.has_dead_shapes = False  # some shape that was planned may hold no value
        self.dropped_spoiled = False  # `narrow` has kept a key from a value that breaks its declaration
        self.writable = ALL_STRINGS  # the strings and keys that may be written at all
        if options.excludes:
            self.writable = _excluding(options.excludes)
        self.inventable = self.writable  # ...and, of those that the schema does not list, all that may be
        if options.escapes != ALL_ESCAPES:
            unspelled = [char for char, letter in _ESCAPE_OF.items() if letter not in options.escapes]
            self.inventable = _excluding([*options.excludes, *unspelled])
        self.free_string = ANY_TEXT if self.inventable is ALL_STRINGS else language(self.inventable)

    @abstractmethod
    def solve(self, root: Node) -> bool:
        """Whether the node is live. While plans are being made, False may only mean that it is not yet known to be."""

    @abstractmethod
    def is_inexhaustible(self, node: Node) -> bool:
        """Whether a solved node is known to have more values than any side memory can hold."""

    @abstractmethod
    def few_values(self, node: Node, most: int) -> list[Any] | None:
        """All of the node's values if there are at most so many, else None."""
