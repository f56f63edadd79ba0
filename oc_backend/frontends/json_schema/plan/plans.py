"""What will be written for a node: its scalars as lexemes, and a plan for each of its array and object shapes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oc_backend.frontends.json_schema.algebra.numbers import Numbers
from oc_backend.frontends.json_schema.algebra.shapes import NO_FORM, Arrays, Form, Node, Objects, Relation
from oc_backend.frontends.json_schema.algebra.strings import Language


class Choice(NamedTuple):
    """A kind of item."""

    node: Node
    hits: int  # a bit for each `contains` condition that it counts toward


@dataclass(slots=True)
class ArrayPlan:
    shape: Arrays
    choices: list[list[Choice]]  # for each leading index, and last for all later ones


class Others(NamedTuple):
    """A class of undeclared keys that all take one kind of value."""

    keys: Language
    endless: bool  # each prefix of a key has endlessly many ways to go on
    node: Node
    witnesses: int  # a bit for each of the shape's witnesses that such a member is


ABSENT = 1  # In a set of outcomes for a key, this bit stands for its absence. Bit 1 + i stands for its kind number i.

Case: TypeAlias = dict[str, int]  # the outcomes that each key of its condition may have


class Conditions(NamedTuple):
    """Conditions that the frame tracks. An object must have, for each, the outcomes of one of its cases.

    They are independent: while each has a case left on its own, the object can be finished.
    """

    kinds: dict[str, list[Node]]  # each key's values, split so that a case takes all or none of each part
    cases: list[list[Case]]  # of each condition


@dataclass(slots=True)
class ObjectPlan:
    """A *known* key is one that the shape names anywhere. All others are *undeclared*."""

    shape: Objects
    values: dict[str, Node]  # of each known key, with the ordered ones first
    ordered: Collection[str]
    others: list[Others]
    witnesses: int = 0  # how many of them undeclared keys must provide
    echoes: dict[str, str] = field(default_factory=dict)  # the source of each target that repeats one
    relations: tuple[Relation, ...] = ()  # those that are left for side memory and for slots
    conditions: Conditions | None = None


@dataclass(slots=True)
class Plan:
    texts: list[str]  # literals and listed numbers
    words: list[str]  # listed strings
    strings: list[Language]
    numbers: list[Numbers]
    arrays: list[ArrayPlan]
    objects: list[ObjectPlan]
    constants: list[Any]  # the values of `texts`

    @staticmethod
    def empty() -> Plan:
        return Plan([], [], [], [], [], [], [])

    def has_scalars(self) -> bool:
        return bool(self.texts or self.words or self.strings or self.numbers)


class Slot(NamedTuple):
    """What a grammar needs of a request's imports. See `rules.imports.bind`."""

    kind: str  # "strings" and "texts" fill an `Imported` lexeme; "forbidden" serves a notMemberOf check
    member_of: tuple[str, ...] = ()  # the value is in each of these imports
    not_member_of: tuple[str, ...] = ()  # ...and in none of these
    spare: int = 0  # there must be more values than this, since so many sources may each take one
    scalars: Form = NO_FORM  # the scalars that the target's schema allows
    composite: bool = False  # it also allows an array or an object


class NeedsImports(Exception):
    """The schema cannot be compiled apart from the values of its imports."""
