"""What a JSON value is judged by, beside its text: the table of an object's frame, and the checks of stateful rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Limit(NamedTuple):
    """An earlier property that a value must lie above or below."""

    source: str
    rises: bool  # the value lies above it
    is_strict: bool


class Check(NamedTuple):
    """One use of a stateful rule, with the arguments that this rule takes."""

    rule: str  # its name in `core.rules.registry`
    where: str  # for messages; if empty, the origin of the grammar rule around it
    source: str = ""  # the key of a property
    slot: int = -1  # of an import
    table: int = -1  # of an object
    pool: int = -1  # of a set's members
    must_be: str = ""  # "new" or "old" to that pool
    allows_point_zero: bool = False  # after a whole number that is repeated
    limits: tuple[Limit, ...] = ()
    supplies: tuple[tuple[str, int], ...] = ()  # keys under `uniqueBy`, each with a terminal that reads its values


class Effect(NamedTuple):
    """Which cases of a condition each outcome of a key strikes out, as bits."""

    key: int  # its place in `ObjectTable.keys`
    condition: int
    if_absent: int
    if_kind: Sequence[int]  # for each kind of the key's value


@dataclass(eq=False, repr=False)
class ObjectTable:
    """Which keys an object takes, and when.

    A key may come once each of the `gates` before it has, and an undeclared key once all have. Of the first `ordered`
    keys, any that is passed over is lost. Each of the `conditions` must keep a case that is not struck out. A key that
    has effects on them has several kinds of value, and the KEY terminal number n reads the keys for their kind n.
    """

    keys: Sequence[str]
    ordered: int
    gates: Sequence[str]  # each is required
    required: Sequence[str]
    least: int
    most: int
    others: int  # how many undeclared keys there are to choose from
    witnesses: int  # how many demands undeclared keys must meet
    banned: Sequence[str]  # keys that are neither declared nor free to be undeclared ones
    conditions: Sequence[int] = ()  # how many cases each has
    effects: Sequence[Effect] = ()  # in the order of their keys

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return type(self), tuple([getattr(self, name) for name in self.__match_args__])
