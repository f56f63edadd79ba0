"""The normal form of a schema.

A *node* is a set of JSON values. Its *form* has, for each type, a union of *shapes*. The items of an array shape and
the values of an object shape are nodes again. A node is evaluated only when its form is asked for, so recursion and
unused definitions cost nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from oc_backend.frontends.json_schema.algebra.numbers import ALL_NUMBERS, INTEGERS, Numbers
from oc_backend.frontends.json_schema.algebra.rules import FieldRule
from oc_backend.frontends.json_schema.algebra.strings import ALL_STRINGS, Strings
from oc_backend.grammar.expr import UNBOUNDED

NULL, FALSE, TRUE = 1, 2, 4  # the bits of `Form.literals`
LITERALS = {NULL: None, FALSE: False, TRUE: True}


class Node:
    """A set of JSON values. Nodes compare by identity."""

    def __init__(self, form: Form | None, make: Callable[[Node], Form] | None = None, where: str = "") -> None:
        self.form = form  # None until it is evaluated
        self.make = make  # evaluates it
        self.where = where  # a JSON Pointer, for messages
        self.atoms: tuple[Node, ...] = ()  # of an intersection: its parts, none of which is an intersection

    def evaluate(self) -> Form:
        assert self.make is not None
        return self.make(self)


class Record:
    """A frozen dataclass, which compiled code makes and reads faster than a named tuple."""

    def values(self: Any) -> tuple[Any, ...]:
        """Those of its fields, in order."""
        return tuple([getattr(self, name) for name in self.__match_args__])

    def _replace(self, **changes: Any) -> Self:
        names: tuple[str, ...] = getattr(self, "__match_args__")  # noqa: B009 (only its subclasses have it)
        values = [changes.pop(name) if name in changes else getattr(self, name) for name in names]
        return type(self)(*values, **changes)  # Any changes that are left are refused.

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), self.values()


class Contains(NamedTuple):
    """From `least` to `most` of the items from index `start` on are in the node."""

    node: Node
    least: int
    most: int
    start: int = 0


@dataclass(frozen=True)
class Arrays(Record):
    """The arrays that meet all of the fields."""

    prefix: tuple[Node, ...]  # the leading items, as far as there are any
    rest: Node  # each later item
    least: int = 0
    most: int = UNBOUNDED
    contains: tuple[Contains, ...] = ()
    unique_at: str = ""  # if items must be unique, the pointer to that keyword
    repeats_at: str = ""  # if one must repeat, the pointer to the negated keyword
    evaluated_prefix: int = 0  # for unevaluatedItems: so many leading items count as evaluated
    evaluated_nodes: tuple[Node, ...] = ()  # ...and so does any item in one of these
    unique_by: tuple[FieldRule, ...] = ()

    def item(self, index: int) -> Node:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Members(NamedTuple):
    """The members of an object whose key is one of `keys`, and what is asked of their value."""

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


class Condition:
    """An object must have one of these shapes. It is kept aside so that it does not multiply with others like it.

    Each case only asks for keys and limits their values. Conditions compare by identity.
    """

    __slots__ = ("cases",)

    def __init__(self, cases: Sequence[Objects]) -> None:
        self.cases = tuple(cases)


@dataclass(frozen=True)
class Objects(Record):
    """The objects that meet all of the first group of fields. The second group guides how they are written."""

    properties: dict[str, Node]  # each of these keys, if present, has such a value
    required: tuple[str, ...] = ()
    for_each: tuple[Members, ...] = ()  # every such member, declared or not, has such a value
    witnesses: tuple[Members, ...] = ()  # some such member has such a value: what fails a `for_each`
    least: int = 0
    most: int = UNBOUNDED
    relations: tuple[Relation, ...] = ()
    conditions: tuple[Condition, ...] = ()

    declared: tuple[str, ...] = ()  # the keys under `properties` keywords, in order of appearance
    listed_required: tuple[str, ...] = ()  # the keys under `required` keywords, which follow in that order
    required_to_fail: tuple[str, ...] = ()  # keys that are required so that another schema fails
    spoiled: tuple[str, ...] = ()  # keys whose value must break what another oneOf branch declares for it
    order: tuple[str, ...] = ()  # a `propertyOrder`, which goes before that of `declared`
    lists_properties: bool = False  # it has a `properties` keyword
    speaks_of_others: bool = False  # it has a keyword on undeclared keys
    unevaluated: Strings | None = ALL_STRINGS  # the keys that unevaluatedProperties would apply to


class Ruled(NamedTuple):
    """The values of a form that meet some rules on a field. The form has no ruled parts of its own."""

    rules: tuple[FieldRule, ...]
    form: Form


@dataclass(frozen=True)
class Form(Record):
    """The values of these shapes, and those of the `ruled` parts.

    `evident` is the part that the schema's author evidently meant, where `narrow` is on and that is less than all.

    Only that part is written. A complement is always taken of the whole, and as if there were no rules. So neither
    narrowing nor a rule ever makes a value invalid.
    """

    literals: int = 0
    numbers: tuple[Numbers, ...] = ()
    strings: tuple[Strings, ...] = ()
    arrays: tuple[Arrays, ...] = ()
    objects: tuple[Objects, ...] = ()
    evident: Form | None = None  # It has no ruled parts: each of those has an evident part of its own.
    ruled: tuple[Ruled, ...] = ()

    @property
    def written(self) -> Form:
        return self.evident or self

    @property
    def has_scalars(self) -> bool:
        return bool(self.literals or self.numbers or self.strings)

    @property
    def has_shapes(self) -> bool:
        return bool(self.literals or self.numbers or self.strings or self.arrays or self.objects)


NO_FORM = Form()
NEVER = Node(NO_FORM)
ANY = Node(None)
ALL_ARRAYS = Arrays((), ANY)
ALL_OBJECTS = Objects({})
ANY_FORM = ANY.form = Form(NULL | FALSE | TRUE, (ALL_NUMBERS,), (ALL_STRINGS,), (ALL_ARRAYS,), (ALL_OBJECTS,))

NOT_NULL = Node(ANY_FORM._replace(literals=FALSE | TRUE))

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
NULLABLE_NODES = {name: Node(form._replace(literals=form.literals | NULL)) for name, form in TYPES.items()}


def objects_form(*shapes: Objects) -> Form:
    """The form that limits objects to these shapes, and lets all other types be."""
    return ANY_FORM._replace(objects=shapes)
