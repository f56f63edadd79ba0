"""A tool's arguments: its JSON Schema, written as JSON or in the style of one model family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from oc_backend.errors import ConstraintError, UnsupportedError
from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_schema.emit.markup import STYLES
from oc_backend.frontends.json_schema.emit.punctuation import at_most
from oc_backend.frontends.wiring import Wiring, brief
from oc_backend.grammar.form import Grammar

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.options import Options

Schemas: TypeAlias = "Callable[[Any, Options], Grammar]"


class Arguments:
    def __init__(self, wiring: Wiring, options: Options, schemas: Schemas) -> None:
        self.wiring = wiring
        self.options = options
        self.schemas = schemas

    def json(self, schema: Any) -> Grammar:
        return self.schemas(schema, self.options)

    def rule(self, fields: Fields, name: str, style: str = "json", ends: Sequence[str] = ()) -> int:
        """A rule for the schema in the named field. A missing schema takes any value.

        In markup, a string on its own has no closing marker, and so stops at the `ends` of the tag around it.
        """
        where = f"{fields.where}/{name}"
        schema = fields.values.get(name)
        if fields.values.get("style") is not None:
            style = fields.text("style")
        if style != "json" and style not in STYLES:
            raise UnsupportedError(f"unknown style {brief(style)}", fields.where, f"Use json, {', '.join(STYLES)}")
        changes: dict[str, Any] = {} if style == "json" else {"style": style}
        if fields.flag("any_order"):
            changes["property_order"] = "any"
        excludes = fields.each("excludes", fields.as_marker, required=False)
        if style != "json" and isinstance(schema, dict) and schema.get("type") not in (None, "object"):
            excludes += ends
        if excludes:
            changes["excludes"] = tuple(excludes)
        if fields.values.get("max_whitespace_cnt") is not None and self.options.whitespace != "compact":
            changes["whitespace"] = at_most(fields.count("max_whitespace_cnt"))
        options = replace(self.options, **changes) if changes else self.options
        try:
            part = self.schemas({} if schema is None else schema, options)
        except ConstraintError as error:
            raise error.at(where) from None
        self.wiring.spend(part.edge_count // 6)
        return self.wiring.grammar.embed(part, where)
