"""What the frame of a JSON object is judged by."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class ObjectTable(NamedTuple):
    """Which keys an object takes, and when. The first `ordered` keys come in order, the others in any."""

    keys: Sequence[str]
    ordered: int
    required: Sequence[str]
    least: int
    most: int
    others: int  # how many undeclared keys there are to choose from
    witnesses: int  # how many conditions undeclared keys must meet
    banned: Sequence[str]  # keys that are neither declared nor free to be undeclared ones
