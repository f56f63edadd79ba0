"""The normal form of a schema: for each type, a union of shapes, whose members are nodes again.

A node is evaluated only when its form is asked for, so recursion and unused definitions cost nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oc_backend.frontends.json_schema.algebra.scalars import ALL_NUMBERS, ALL_STRINGS, INTEGERS, Numbers, Strings
from oc_backend.grammar.expr import UNBOUNDED

NULL, FALSE, TRUE = 1, 2, 4
LITERALS = {NULL: None, FALSE: False, TRUE: True}


class Node:
    """A set of JSON values. Nodes compare by identity, and an intersection lists its `atoms`."""

    __slots__ = ("atoms", "form", "make", "schema", "where")

    def __init__(self, form: Form | None, make: Callable[[Node], Form] | None = None, where: str = "") -> None:
        self.form = form
        self.make = make
        self.where = where
        self.schema: Any = None
        self.atoms: tuple[Node, ...] = ()


class Contains(NamedTuple):
    """From `least` to `most` of the items from index `start` on are in the node."""

    node: Node
    least: int
    most: int
    start: int = 0


class Arrays(NamedTuple):
    prefix: tuple[Node, ...]
    rest: Node
    least: int = 0
    most: int = UNBOUNDED
    contains: tuple[Contains, ...] = ()
    unique: str = ""  # where uniqueItems is asked for
    repeats: str = ""  # where it is negated
    seen: int = 0  # how many leading items count as evaluated
    seen_nodes: tuple[Node, ...] = ()  # ...and the items in these

    def item(self, index: int) -> Node:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Entry(NamedTuple):
    keys: Strings
    value: Node


class Relation(NamedTuple):
    target: str
    operator: str
    other: str  # the source property, or the import
    where: str

    @property
    def imports(self) -> bool:
        return self.operator in ("memberOf", "notMemberOf")


class Objects(NamedTuple):
    properties: dict[str, Node]
    declared: tuple[str, ...] = ()  # in the order of writing
    required: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the required keys that have a place in that order
    rules: tuple[Entry, ...] = ()  # each of these keys, declared or not, has such a value
    least: int = 0
    most: int = UNBOUNDED
    lists: bool = False  # it has a `properties` keyword
    says: bool = False  # it says something on other keys
    unseen: Strings | None = ALL_STRINGS  # the keys that do not count as evaluated
    witnesses: tuple[Entry, ...] = ()  # one of these keys has such a value
    stray: tuple[str, ...] = ()  # keys that are required only so that another schema fails
    relations: tuple[Relation, ...] = ()
    order: tuple[str, ...] = ()  # replaces that of `declared`


class Form(NamedTuple):
    literals: int = 0
    numbers: tuple[Numbers, ...] = ()
    strings: tuple[Strings, ...] = ()
    arrays: tuple[Arrays, ...] = ()
    objects: tuple[Objects, ...] = ()


NO_FORM = Form()
NEVER = Node(NO_FORM)
ANY = Node(None)
ALL_ARRAYS = Arrays((), ANY)
ALL_OBJECTS = Objects({})
ANY_FORM = ANY.form = Form(NULL | FALSE | TRUE, (ALL_NUMBERS,), (ALL_STRINGS,), (ALL_ARRAYS,), (ALL_OBJECTS,))

TYPES = {
    "null": Form(NULL),
    "boolean": Form(FALSE | TRUE),
    "integer": Form(numbers=(INTEGERS,)),
    "number": Form(numbers=(ALL_NUMBERS,)),
    "string": Form(strings=(ALL_STRINGS,)),
    "array": Form(arrays=(ALL_ARRAYS,)),
    "object": Form(objects=(ALL_OBJECTS,)),
}
TYPE_NODES = {name: Node(form) for name, form in TYPES.items()}


def objects_form(*shapes: Objects) -> Form:
    """The form that limits objects to these shapes, and lets all other types be."""
    return ANY_FORM._replace(objects=shapes)
