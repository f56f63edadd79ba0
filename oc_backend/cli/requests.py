"""Finds the constraints in what clients send: request bodies, response formats and lists of tools."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from oc_backend.errors import MalformedError
from oc_backend.frontends.json_schema.read.keywords import ASSERTIONS
from oc_backend.hosts.tools import Tool

_SCHEMA_KEYS = frozenset(ASSERTIONS) | {"$schema", "$id", "$defs", "definitions"}
_FORMAT_TYPES = ("json_schema", "json_object", "structural_tag")
_PARAMETERS = ("parameters", "input_schema", "inputSchema")  # as OpenAI, Anthropic and MCP name them
# Objects that hold a request, or more of its fields: batch files, logs, JSON-RPC, and the clients' own nesting.
_ENVELOPES = ("body", "request", "result", "extra_body", "sampling_params", "text", "output_config")
_FORMATS = ("response_format", "output_format", "format")
# The kind of constraint in each field of vLLM's `structured_outputs`, and in each of SGLang's own fields.
_VLLM_KINDS = {name: name for name in ("regex", "choice", "grammar", "structural_tag", "json_object")}
_VLLM_KINDS["json"] = "json_schema"
_SGLANG_KINDS = {"json_schema": "json_schema", "regex": "regex", "ebnf": "grammar", "structural_tag": "structural_tag"}
_RETIRED = ("guided_json", "guided_regex", "guided_choice", "guided_grammar")
_REQUEST_KEYS = frozenset(
    {"messages", "input", "prompt", "model", "tools", "functions", "structured_outputs", "response_format"}
    | {"output_format", *_SGLANG_KINDS, *_ENVELOPES, *_RETIRED}
)


class Asked(NamedTuple):
    """One constraint, and the field that holds it."""

    field: str
    kind: str
    spec: Any
    options: dict[str, Any]


class Offered(NamedTuple):
    """The tools that a model may call."""

    tools: list[Tool]


def is_from_client(document: Any) -> bool:
    """Whether it is a request or a part of one, and not itself a constraint."""
    if isinstance(document, list):
        return bool(document) and all(_is_tool(each) or is_from_client(each) for each in document[:1])
    if not isinstance(document, dict):
        return False
    if document.get("type") in ("json_schema", "json_object", "function") or document == {"type": "text"}:
        return True
    is_request = not _REQUEST_KEYS.isdisjoint(document) or "schema" in document or _is_tool(document)
    return is_request and _SCHEMA_KEYS.isdisjoint(document.keys() - {"format"})


def _is_tool(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_named = "name" in value and (any(key in value for key in _PARAMETERS) or value.keys() <= {"name", "description"})
    return is_named or value.get("type") == "function"


def constraints_in(document: Any, field: str = "") -> Iterator[Asked | Offered]:
    """For a document that `is_from_client`. `field` is the path to it, with a final dot."""
    if isinstance(document, list):
        if any(map(_is_tool, document)):
            yield _offered(document, "auto")
        else:
            for index, each in enumerate(document):
                yield from constraints_in(each, f"{field}{index}.")
    elif _is_tool(document):
        yield _offered([document], "auto")
    elif isinstance(document, dict) and (document.get("type") in _FORMAT_TYPES or "schema" in document):
        yield _format(document, field.removesuffix(".") or "response_format")
    elif isinstance(document, dict):
        yield from _request(document, field)


def _request(body: dict[str, Any], field: str) -> Iterator[Asked | Offered]:
    for name, value in body.items():
        if value is None:
            continue
        if name in ("tools", "functions"):
            if not isinstance(value, list):
                raise MalformedError("expected a list of tools", field + name)
            yield _offered(value, body.get("tool_choice", body.get("function_call")))
        elif name in _FORMATS and isinstance(value, dict):
            if value.get("type") != "text":
                yield _format(value, field + name)
        elif name == "structured_outputs" and isinstance(value, dict):
            whitespace = "compact" if value.get("disable_any_whitespace") else value.get("whitespace_pattern")
            closed = False if value.get("disable_additional_properties") else None
            options = {"whitespace": whitespace, "additional_properties": closed}
            for key, kind in _VLLM_KINDS.items():
                if value.get(key) is not None and value[key] is not False:
                    yield Asked(f"{field}{name}.{key}", kind, value[key], options)
        elif name == "json_schema" and isinstance(value, dict) and "schema" in value:
            yield _format(value, field + name)
        elif name in _SGLANG_KINDS:
            yield Asked(field + name, _SGLANG_KINDS[name], value, {})
        elif name in _RETIRED:
            hint = f"Use structured_outputs.{name.removeprefix('guided_')}"
            raise MalformedError("the servers no longer read this field", field + name, hint)
        elif name in _ENVELOPES and isinstance(value, dict):
            yield from _request(value, f"{field}{name}.")


def _format(given: dict[str, Any], field: str) -> Asked:
    """A `response_format`, or the `{name, schema}` inside one."""
    kind = given.get("type", "json_schema")
    if kind not in _FORMAT_TYPES:
        raise MalformedError(f"expected the type text, {', '.join(_FORMAT_TYPES)}", field)
    if kind != "json_schema":
        return Asked(field, kind, given, {})
    named = given.get("json_schema") or given
    if not isinstance(named, dict) or named.get("schema") is None:
        raise MalformedError("it has no schema", field, 'Write {"json_schema": {"name": ..., "schema": ...}}')
    return Asked(field, kind, named["schema"], {})


def _offered(entries: list[Any], choice: Any) -> Offered:
    """The function tools that the choice lets a model call."""
    tools = []
    for index, entry in enumerate(entries):
        function = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(function, dict):
            raise MalformedError("expected an object", f"tool {index}")
        parameters = next((function[key] for key in _PARAMETERS if key in function), None)
        if parameters is not None or entry.get("type", "function") == "function":
            strict = function.get("strict")
            tools.append(Tool(str(function.get("name", index)), parameters, strict if type(strict) is bool else None))
    if choice in ("none", {"type": "none"}):
        return Offered([])
    chosen = choice.get("function", choice) if isinstance(choice, dict) else None
    name = chosen.get("name") if isinstance(chosen, dict) else None
    return Offered([tool for tool in tools if name in (None, tool.name)])
