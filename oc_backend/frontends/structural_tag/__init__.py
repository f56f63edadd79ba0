"""Structural tags: xgrammar's tree of formats, and the older list of structures and triggers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oc_backend.frontends.fields import Fields
from oc_backend.frontends.json_starts import check_json_starts
from oc_backend.frontends.structural_tag.arguments import Arguments, Schemas
from oc_backend.frontends.structural_tag.formats import Formats
from oc_backend.frontends.wiring import Wiring
from oc_backend.grammar.form import Grammar
from oc_backend.limits import Limits
from oc_backend.support.work import Work

if TYPE_CHECKING:
    from oc_backend.frontends.json_schema.options import Options

__all__ = ["lower"]


def lower(document: Any, limits: Limits, options: Options, schemas: Schemas) -> Grammar:
    """The grammar of a parsed tag. `schemas` lowers a JSON Schema, or finds it in a cache."""
    wiring = Wiring(limits)
    fields = Fields(document, "#", Work(limits, "Make the constraint smaller"))
    if fields.values.get("type") not in (None, "structural_tag"):
        raise fields.malformed("type", '"structural_tag", with the format under "format"')
    wiring.grammar.root = Formats(wiring, Arguments(wiring, options, schemas)).draw(fields)
    check_json_starts(wiring)
    return wiring.grammar
