"""How JSON is spelled where a schema leaves it open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from oc_backend.errors import MalformedError


@dataclass(frozen=True, slots=True)
class Options:
    """`whitespace` is "flexible", "compact" or a regex, and `property_order` is "declared" or "any".

    Without `additional_properties`, an object that lists its properties and says nothing on other keys is closed.
    """

    whitespace: str = "flexible"
    property_order: str = "declared"
    additional_properties: bool = True
    style: str = "json"  # This and the next come from a structural tag, not from the user's options.
    excludes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.whitespace, str):
            raise MalformedError('expected "flexible", "compact" or a pattern', keyword="whitespace")
        if self.property_order not in ("declared", "any"):
            raise MalformedError('expected "declared" or "any"', keyword="property_order")
        if not isinstance(self.additional_properties, bool):
            raise MalformedError("expected true or false", keyword="additional_properties")

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """These options with some replaced. None leaves one as it is."""
        for name in changes.keys() - OPTION_NAMES:
            raise MalformedError(f"unknown option {name!r}", hint=f"Use one of {', '.join(OPTION_NAMES)}")
        given = {name: value for name, value in changes.items() if value is not None}
        return replace(self, **given) if given else self


OPTION_NAMES = ("whitespace", "property_order", "additional_properties")
