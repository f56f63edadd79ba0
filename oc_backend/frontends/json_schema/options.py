"""How JSON is spelled where a schema leaves it open, and how far its language is narrowed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from oc_backend.errors import MalformedError

OPTION_NAMES = ("whitespace", "property_order", "additional_properties", "narrow")
PROPERTY_ORDERS = ("flexible", "declared", "any")
# The defaults wherever a model is sure to be the writer: the servers and `Generator`.
SERVED: dict[str, Any] = {"additional_properties": False, "narrow": True}
ALL_ESCAPES = 'nrbtf"\\u'


@dataclass(frozen=True, slots=True)
class Options:
    """`whitespace` is "flexible", "compact" or a regex, and `property_order` is one of `PROPERTY_ORDERS`.

    Without `additional_properties`, an object that lists its properties and says nothing on other keys is closed. With
    `narrow`, only what a schema's author evidently meant is written.
    """

    whitespace: str = "flexible"
    property_order: str = "flexible"
    additional_properties: bool = True
    narrow: bool = False

    # This comes from a schema's "x-oc" object. It changes no grammar: it asks a server for a budget.
    finish: bool | None = None

    # These come from a structural tag.
    style: str = "json"
    excludes: tuple[str, ...] = ()

    # These come from a schema's "x-guidance" object.
    item_separator: str = ","  # a regex
    key_separator: str = ":"
    escapes: str = ALL_ESCAPES  # the letters that may follow a backslash
    needless_escapes: bool = True  # a free string may escape a character that it could hold as it is
    coerce_one_of: bool = False

    text: str = field(init=False, repr=False, compare=False)  # equal only for equal options, and quick to hash

    def __post_init__(self) -> None:
        if not isinstance(self.whitespace, str):
            raise MalformedError('expected "flexible", "compact" or a pattern', keyword="whitespace")
        if self.property_order not in PROPERTY_ORDERS:
            raise MalformedError('expected "flexible", "declared" or "any"', keyword="property_order")
        for name in ("additional_properties", "narrow"):
            if not isinstance(getattr(self, name), bool):
                raise MalformedError("expected true or false", keyword=name)
        object.__setattr__(self, "text", repr([getattr(self, name) for name in self.__match_args__]))

    def __hash__(self) -> int:
        return hash(self.text)

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """These options with some replaced. None leaves one as it is."""
        for name in changes.keys() - OPTION_NAMES:
            raise MalformedError(f"unknown option {name!r}", hint=f"Use one of {', '.join(OPTION_NAMES)}")
        given = {name: value for name, value in changes.items() if value is not None}
        return replace(self, **given) if given else self
