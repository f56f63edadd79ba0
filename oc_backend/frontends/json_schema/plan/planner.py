"""The state that the planning of one schema shares, and the two questions that plans may ask about values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from oc_backend.frontends.json_schema.algebra.operations import Algebra
from oc_backend.frontends.json_schema.algebra.shapes import Node
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, ANY_TEXT, Strings, StringTest, language
from oc_backend.frontends.json_schema.options import Options
from oc_backend.frontends.json_schema.plan.plans import Plan
from oc_backend.frontends.wiring import containing, without


class Planner(ABC):
    """`solver.Solver` fills this in."""

    def __init__(self, algebra: Algebra, options: Options, imports: Mapping[str, Sequence[Any]] | None) -> None:
        self.algebra = algebra
        self.options = options
        self.imports = imports  # None while they are left to slots
        self.plans: dict[Node, Plan | None] = {}  # None while it is being made
        self.planning: set[Node] = set()  # the nodes whose plans are being made
        self.live: set[Node] = set()  # the nodes that are known to hold a value
        self.writable = ALL_STRINGS  # the strings and keys that may be written at all
        self.free_string = ANY_TEXT  # ...as a language
        if options.excludes:
            self.writable = Strings((StringTest(without(options.excludes), containing(options.excludes)),))
            self.free_string = language(self.writable)

    @abstractmethod
    def is_inexhaustible(self, node: Node) -> bool:
        """Whether a solved node is known to have more values than any side memory can hold."""

    @abstractmethod
    def few_values(self, node: Node, most: int) -> list[Any] | None:
        """All of the node's values if there are at most so many, else None."""
