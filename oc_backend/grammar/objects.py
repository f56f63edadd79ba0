"""What the frame of a JSON object is judged by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Effect(NamedTuple):
    """Which cases of a condition each outcome of a key strikes out, as bits."""

    key: int  # its place in `ObjectTable.keys`
    condition: int
    if_absent: int
    if_kind: Sequence[int]  # for each kind of the key's value


class ObjectTable(NamedTuple):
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
