"""Two of SGLang's constraints for tools, which would make a request worse than it is on a stock server."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oc_backend.hosts.tools import Tool, lift_settings

_HARMONY_HEADER = r"( ?<\|channel\|>(commentary|analysis))? ?(<\|constrain\|>)?(json)?<\|message\|>"


def list_of_calls(schema: Any) -> Any:
    """The schema for a named call gives the list's items no type, and xgrammar takes them for objects."""
    lift_settings(schema)
    items = schema.get("items") if isinstance(schema, dict) else None
    return {**schema, "items": {"type": "object", **items}} if isinstance(items, dict) else schema


def harmony_calls(tools: Sequence[Tool]) -> dict[str, Any]:
    """A tag for gpt-oss that holds only its calls.

    SGLang's own is for a whole turn, but has no place for reasoning, nor for the header of the message after it.
    """
    calls = [
        {
            "type": "tag",
            "begin": f"to=functions.{tool.name}",
            "content": {
                "type": "sequence",
                "elements": [
                    {"type": "regex", "pattern": _HARMONY_HEADER},
                    {"type": "json_schema", "json_schema": (tool.strict and tool.parameters) or {"type": "object"}},
                ],
            },
            "end": "<|call|>",
        }
        for tool in tools
    ]
    return {
        "type": "structural_tag",
        "format": {"type": "triggered_tags", "triggers": ["to=functions."], "tags": calls},
    }
