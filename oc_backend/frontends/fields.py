"""Reads one object of a user's JSON document. Each field is checked as it is read, and a fault names its pointer."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, Self, TypeVar

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.wiring import brief
from oc_backend.grammar.expr import UNBOUNDED
from oc_backend.support.work import Work

T = TypeVar("T")


class Fields:
    """`where` is the object's pointer, and `depth` how many objects it lies in.

    A method whose name starts with `as_` checks a value that lies at `name` below the object, such as a list's item.
    A null field counts as absent, except to `exactly`.
    """

    __slots__ = ("depth", "values", "where", "work")

    def __init__(self, values: Any, where: str, work: Work, depth: int = 0) -> None:
        if not isinstance(values, dict):
            raise MalformedError("expected an object", where)
        if depth > work.limits.nesting:
            raise work.limits.exceeded("nesting", where[:200])
        work.spend(8)
        self.values: dict[str, Any] = values
        self.where = where
        self.work = work
        self.depth = depth

    def malformed(self, name: str, expected: str) -> MalformedError:
        return MalformedError(f"expected {expected}", f"{self.where}/{name}")

    def exactly(self, required: Collection[str], optional: Collection[str] = ()) -> Self:
        """For a format of our own: refuse a missing field, and any unknown one."""
        for name in self.values:
            if name not in required and name not in optional:
                hint = f"Use {', '.join((*required, *optional))}"
                raise MalformedError(f"unknown field {brief(str(name))}", self.where, hint)
        for name in required:
            if name not in self.values:
                raise MalformedError(f"the field {name!r} is missing", self.where)
        return self

    def only(self, known: Collection[str]) -> None:
        """For another's format: refuse an unknown field, unless it is `type` or empty, as a newer client may write."""
        for name, value in self.values.items():
            if name not in known and name != "type" and not (value is None or value is False or value == []):
                raise UnsupportedError(f"unknown field {brief(str(name))}", self.where, "Remove it")

    def inner(self, value: Any, name: str) -> Self:
        return type(self)(value, f"{self.where}/{name}", self.work, self.depth + 1)

    def child(self, name: str) -> Self:
        return self.inner(self.values.get(name), name)

    def text(self, name: str) -> str:
        return self.as_text(self.values.get(name), name)

    def token(self, name: str) -> int | str:
        return self.as_token(self.values.get(name), name)

    def among(self, name: str, choices: Collection[str], what: str) -> str:
        return self.as_one_of(self.values.get(name), name, choices, what)

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.values.get(name)
        if value is not None and not isinstance(value, bool):
            raise self.malformed(name, "true or false")
        return default if value is None else value

    def count(self, name: str, default: int | None = None) -> int:
        value = self.values.get(name)
        if value is None and default is not None:
            return default
        if type(value) is not int or not 0 <= value <= UNBOUNDED:
            raise self.malformed(name, f"a whole number from 0 to {UNBOUNDED:,}")
        return value

    def each(self, name: str, read: Callable[[Any, str], T], required: bool = True) -> list[T]:
        """What `read` makes of each item of a list and its name. A required list may not be empty."""
        values = self.values.get(name)
        if values is None and not required:
            return []
        if not isinstance(values, list | tuple) or (required and not values):
            raise self.malformed(name, "a list that is not empty" if required else "a list")
        self.work.spend(len(values))
        return [read(value, f"{name}/{index}") for index, value in enumerate(values)]

    def as_text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise self.malformed(name, "a string")
        self.work.spend(len(value) // 16)
        try:
            value.encode()
        except UnicodeEncodeError:
            raise self.malformed(name, "text without lone surrogates") from None
        return value

    def as_marker(self, value: Any, name: str) -> str:
        if value == "":
            raise self.malformed(name, "a string that is not empty")
        return self.as_text(value, name)

    def as_token(self, value: Any, name: str) -> int | str:
        if isinstance(value, str):
            return self.as_marker(value, name)
        if type(value) is not int or not 0 <= value <= UNBOUNDED:
            raise self.malformed(name, "a token's id or spelling")
        return value

    def as_one_of(self, value: Any, name: str, choices: Collection[str], what: str) -> str:
        if not isinstance(value, str) or value not in choices:
            known = ", ".join(map(repr, list(choices)[:12]))
            hint = f"Use one of {known}" if known else ""
            raise MalformedError(f"unknown {what} {brief(str(value))}", f"{self.where}/{name}", hint)
        return value
