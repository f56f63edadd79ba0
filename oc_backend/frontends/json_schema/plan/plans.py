"""What will be written for a node: its scalars as lexemes, and a plan for each of its array and object shapes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oc_backend.frontends.json_schema.algebra.scalars import Numbers, Strings
from oc_backend.frontends.json_schema.algebra.shapes import Arrays, Node, Objects, Relation
from oc_backend.grammar.expr import Expr


class Choice(NamedTuple):
    """A kind of item: its values, and as bits the `contains` conditions that it counts toward."""

    node: Node
    hits: int


@dataclass(slots=True)
class ArrayPlan:
    shape: Arrays
    choices: list[list[Choice]]  # for each leading index, and last for all later ones


class Others(NamedTuple):
    """A class of undeclared keys, their values, and as bits the witnesses that one of them provides."""

    keys: tuple[Expr, int, int]
    roomy: bool  # each prefix of a key has endlessly many ways to go on
    node: Node
    witnesses: int


@dataclass(slots=True)
class ObjectPlan:
    shape: Objects
    values: dict[str, Node]  # of each known key, in order
    ordered: Collection[str]
    others: list[Others]
    witnesses: int = 0
    echoes: dict[str, str] = field(default_factory=dict)  # the source of each target that repeats one
    relations: tuple[Relation, ...] = ()  # those that are left for side memory and for slots


@dataclass(slots=True)
class Plan:
    texts: list[str]  # literals and listed numbers
    words: list[str]  # listed strings
    strings: list[tuple[Expr, int, int]]
    numbers: list[Numbers]
    arrays: list[ArrayPlan]
    objects: list[ObjectPlan]
    constants: list[Any]  # the values of `texts`


class Slot(NamedTuple):
    """What a grammar needs of a request's imports. See `imports.bind`."""

    kind: str  # "strings" and "texts" fill an IMPORT lexeme; "forbidden" serves a notMemberOf check
    members: tuple[str, ...]  # the value is in each of these imports
    strangers: tuple[str, ...]  # ...and in none of these
    spare: int = 0  # there must be more values than this
    literals: int = 0
    numbers: tuple[Numbers, ...] = ()
    strings: tuple[Strings, ...] = ()
    composite: bool = False  # the target may be an array or an object


class NeedsImports(Exception):
    """The schema cannot be compiled apart from the values of its imports."""
