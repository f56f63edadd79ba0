"""What will be written for a node: its scalars as lexemes, and a plan for each of its array and object shapes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oc_backend.frontends.json_schema.algebra.numbers import Numbers
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.shapes import NO_FORM, Arrays, Form, Node, Objects, Relation
from oc_backend.frontends.json_schema.algebra.strings import Language
from oc_backend.grammar.terminals import Lexeme

Sizes: TypeAlias = tuple[int, ...]  # how many values each pool has, as far as references need; see `rules.counts`


class Choice(NamedTuple):
    """A kind of item."""

    node: Node
    hits: int  # a bit for each `contains` condition that it counts toward
    before: Sizes = ()
    after: Sizes = ()


@dataclass(eq=False, repr=False)
class ArrayPlan:
    shape: Arrays
    choices: list[list[Choice]]  # for each leading index, and last for all later ones
    before: Sizes = ()  # These two are empty unless its items must make some pool grow.
    after: Sizes = ()
    reference: Node | None = None  # one that each item has with a value of its own, where that limits the items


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


@dataclass(eq=False, repr=False)
class ObjectPlan:
    """A *known* key is one that the shape names anywhere. All others are *undeclared*."""

    shape: Objects
    values: dict[str, Node]  # of each known key, with the ordered ones first
    ordered: Collection[str]
    others: list[Others]
    witnesses: int  # how many of them undeclared keys must provide
    echoes: dict[str, Relation]  # of each target that repeats its source
    relations: tuple[Relation, ...] = ()  # those that are left for side memory
    conditions: Conditions | None = None


class Quotes(NamedTuple):
    """The substrings of some texts that are in a language."""

    texts: tuple[str, ...]
    language: Language
    reaches: bytes  # see `languages.longest_matches`


class Join(NamedTuple):
    """A value joins a pool."""

    pool: int
    where: str
    must_be: str = ""  # "new" or "old" to the pool, for as long as its values are counted
    is_counted: bool = False


class RuledPlan(NamedTuple):
    """The values of a node that meet some rules. Of those on imports, the node has taken in all that it can."""

    rules: tuple[FieldRule, ...]
    node: Node
    quotes: tuple[Quotes, ...] = ()  # With the imports at hand, these stand for the node's strings that are not listed.
    pool: int = -1  # that it refers to
    joins: tuple[Join, ...] = ()

    def named(self, *names: str) -> list[FieldRule]:
        return [rule for rule in self.rules if rule.name in names]


@dataclass(slots=True)
class Pool:
    """The members of a set that some references can use."""

    rule: FieldRule  # of one of them
    accepts: RuledPlan | None  # what they accept; None if that is every member
    definers: list[RuledPlan]
    references: list[RuledPlan] = field(default_factory=list)
    most: int = 1  # the most distinct values that any place needs it to have


@dataclass(eq=False, repr=False)
class Plan:
    texts: Sequence[str] = ()  # literals and listed numbers
    words: Sequence[str] = ()  # listed strings
    strings: Sequence[Language] = ()
    numbers: Sequence[Numbers] = ()
    arrays: Sequence[ArrayPlan] = ()
    objects: Sequence[ObjectPlan] = ()
    constants: Sequence[Any] = ()  # the values of `texts`
    ruled: Sequence[RuledPlan] = ()
    # Those of its scalars in their usual spelling, once they have been drawn. A copy with changes starts without.
    lexemes: Sequence[Lexeme] | None = field(default=None, init=False)

    def has_scalars(self) -> bool:
        return bool(self.texts or self.words or self.strings or self.numbers)

    def has_plain_values(self) -> bool:
        return self.has_scalars() or bool(self.arrays or self.objects)


class Slot(NamedTuple):
    """What a grammar needs of a request's imports. See `rules.imports.bind`."""

    kind: str  # "strings", "texts" and "quotes" fill an `Imported` lexeme; "forbidden" serves notMemberOf
    member_of: tuple[str, ...] = ()  # the value is in each of these imports
    not_member_of: tuple[str, ...] = ()  # ...and in none of these
    quote_of: tuple[str, ...] = ()  # ...and is a substring of a string of each of these
    spare: int = 0  # there must be more values than this, since other rules may rule so many out
    scalars: Form = NO_FORM  # the scalars that the target's schema allows
    composite: bool = False  # it also allows an array or an object
    language: Language | None = None  # of quotes


class NeedsImports(Exception):
    """The schema cannot be compiled apart from the values of its imports."""
