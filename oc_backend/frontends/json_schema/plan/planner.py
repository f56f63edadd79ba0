"""The state that the planning of one schema shares, and the questions that plans may ask about values."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import Form, Node, Ruled
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, ANY_TEXT, Strings, StringTest, language
from oc_backend.frontends.json_schema.options import ALL_ESCAPES, Options
from oc_backend.frontends.json_schema.plan.plans import Plan, Pool, RuledPlan
from oc_backend.frontends.wiring import containing, without

_ESCAPE_OF = {char: json.dumps(char)[2] for char in [*map(chr, range(32)), '"', "\\"]}  # the letter after the backslash


def _excluding(texts: Sequence[str]) -> Strings:
    return Strings((StringTest(without(texts), containing(texts)),))


class Planner:
    """`solver.Solver` fills this in."""

    def __init__(self, algebra: Algebra, options: Options, imports: Mapping[str, Sequence[Any]] | None) -> None:
        self.algebra = algebra
        self.options = options
        self.property_order = options.property_order
        self.imports = imports  # None while they are left to slots
        self.root: Node | None = None  # the node of the whole output
        self.plans: dict[Node, Plan | None] = {}  # None while it is being made
        self.planning: set[Node] = set()  # the nodes whose plans are being made
        self.live: set[Node] = set()  # the nodes that are known to hold a value
        self.notes: dict[str, None] = {}  # on what planning has left out
        self.has_dead_shapes = False  # some shape that was planned may hold no value
        self.dropped_spoiled = False  # `narrow` has kept a key from a value that breaks its declaration
        # For the stateful rules:
        self.parts: dict[Node, RuledPlan | None] = {}  # by the node of their form under their rules on imports
        self.forms: dict[Node, Form] = {}  # for the node of a ruled part, its form before it took in any import
        self.spare: dict[Node, int] = {}  # ...and the count of values that its imports must exceed
        self.markers: dict[FieldRule, Node] = {}  # what each `uniqueBy` asks of an item
        self.pools: list[Pool] = []
        self.origins: dict[Node, Node] = {}  # of each node that `rules.counts` has made, the one that it is a part of
        self._named: dict[Hashable, Node] = {}
        self.writable = ALL_STRINGS  # the strings and keys that may be written at all
        if options.excludes:
            self.writable = _excluding(options.excludes)
        self.inventable = self.writable  # ...and, of those that the schema does not list, all that may be
        if options.escapes != ALL_ESCAPES:
            unspelled = [char for char, letter in _ESCAPE_OF.items() if letter not in options.escapes]
            self.inventable = _excluding([*options.excludes, *unspelled])
        self.free_string = ANY_TEXT if self.inventable is ALL_STRINGS else language(self.inventable)

    def node_of(self, *parts: Ruled) -> Node:
        """The one node for these parts of a form, so that a recursive schema gives finitely many."""
        key = tuple((part.rules, id(part.form)) for part in parts)
        if key not in self._named:
            forms = [Form(ruled=(part,)) if part.rules else part.form for part in parts]
            self._named[key] = Node(None, lambda _: self.algebra.join(forms), self.algebra.where)
        return self._named[key]

    def adopt(self, plans: dict[Node, Plan]) -> None:
        """Take in nodes whose plans are made already, and whose members are solved or among them."""
        raise NotImplementedError

    def all_values(self, node: Node, most: int) -> list[Any] | None:
        """As `few_values`, but None says that there are more under any imports."""
        raise NotImplementedError

    def solve(self, root: Node) -> bool:
        """Whether the node is live. While plans are being made, False may only mean that it is not yet known to be."""
        raise NotImplementedError

    def is_inexhaustible(self, node: Node) -> bool:
        """Whether a solved node is known to have more values than any side memory can hold."""
        raise NotImplementedError

    def few_values(self, node: Node, most: int) -> list[Any] | None:
        """All of the node's values if there are at most so many, else None. A slot must then be given more."""
        raise NotImplementedError
