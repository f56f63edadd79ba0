"""One object of a tag document, with its pointer. Each field is checked as it is read."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from oc_backend.errors import MalformedError, UnsupportedError
from oc_backend.frontends.wiring import Token, Wiring, brief
from oc_backend.grammar.expr import UNBOUNDED

T = TypeVar("T")


class Fields:
    """A null field counts as absent, as it does in xgrammar's models."""

    __slots__ = ("depth", "values", "where", "wiring")

    def __init__(self, values: Any, where: str, depth: int, wiring: Wiring) -> None:
        if not isinstance(values, dict):
            raise MalformedError("expected an object", where)
        if depth > wiring.limits.nesting:
            raise wiring.limits.exceeded("nesting", where[:200])
        wiring.spend(8)
        self.values: dict[str, Any] = values
        self.where = where
        self.depth = depth
        self.wiring = wiring

    def malformed(self, name: str, expected: str) -> MalformedError:
        return MalformedError(f"expected {expected}", f"{self.where}/{name}")

    def only(self, known: Collection[str]) -> None:
        """Refuse a field that asks for something unknown. An empty one, as a newer client may write, asks nothing."""
        for name, value in self.values.items():
            if name not in known and name != "type" and not (value is None or value is False or value == []):
                raise UnsupportedError(f"unknown field {brief(str(name))}", self.where, "Remove it")

    def inner(self, value: Any, name: str) -> Fields:
        return Fields(value, f"{self.where}/{name}", self.depth + 1, self.wiring)

    def child(self, name: str) -> Fields:
        return self.inner(self.values.get(name), name)

    def text(self, name: str) -> str:
        return self.as_text(self.values.get(name), name)

    def token(self, name: str) -> Token:
        return self.as_token(self.values.get(name), name)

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
        values = self.values.get(name)
        if values is None and not required:
            return []
        if not isinstance(values, list | tuple) or (required and not values):
            raise self.malformed(name, "a list that is not empty" if required else "a list")
        self.wiring.spend(len(values))
        return [read(value, f"{name}/{index}") for index, value in enumerate(values)]

    def as_text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise self.malformed(name, "a string")
        self.wiring.spend(len(value) // 16)
        try:
            value.encode()
        except UnicodeEncodeError:
            raise self.malformed(name, "text without lone surrogates") from None
        return value

    def as_marker(self, value: Any, name: str) -> str:
        if value == "":
            raise self.malformed(name, "a string that is not empty")
        return self.as_text(value, name)

    def as_token(self, value: Any, name: str) -> Token:
        if isinstance(value, str):
            return self.as_marker(value, name)
        if type(value) is not int or not 0 <= value <= UNBOUNDED:
            raise self.malformed(name, "a token's id or spelling")
        return value
