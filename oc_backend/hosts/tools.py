"""Decides which of a request's tools have their arguments enforced. No engine is imported here.

A tool is enforced unless it says `strict: false`. But one that never asked to be strict must not make its request
worse than under a stock backend. So if we would refuse its schema, or could never write one of its parameters, that
tool's arguments are left free.

Each model family embeds a schema in its own way, so tools are judged by the constraint that the engine makes of them.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

from oc_backend import Compiler, ConstraintError
from oc_backend.compiling.isolation import Abandoned, Interrupted
from oc_backend.frontends.json_schema.algebra import rules
from oc_backend.frontends.json_schema.emit.notes import NEVER_WRITTEN
from oc_backend.frontends.wiring import brief

UNWRITABLE = "unwritable"  # the cause for a tool with a parameter that no value fits
NO_FORMAT = "format"  # the cause for a tool that the engine cannot enforce in the model's format


class Tool(NamedTuple):
    name: str
    parameters: Any
    strict: bool | None = None


class Level(Enum):
    """Which tools are to be enforced. The last two are an operator's choice, made in the engine's own setting."""

    UNLESS_DECLINED = "all but those that say strict: false"
    ON_REQUEST = "those that say strict: true"
    ALL = "all, as if each said strict: true"


# The kind and the text of the constraint that an engine makes of some tools, if it makes one.
Constrain: TypeAlias = Callable[[Sequence[Tool]], tuple[str, Any] | None]


class Verdict(NamedTuple):
    level: Level
    freed: Mapping[int, str]  # the cause, by the index of each tool that is left free
    refusal: ConstraintError | None = None  # of a strict tool, which it names
    lasting: bool = True  # It depends on the tools alone, and not on an accident or on the rest of the request.

    def apply(self, tools: Sequence[Tool]) -> list[Tool]:
        """The tools as the engine should constrain them."""
        unsaid = True if self.level is Level.UNLESS_DECLINED else None
        return [
            Tool(name, {"type": "object"}, False)
            if index in self.freed
            else Tool(name, parameters, unsaid if strict is None else strict)
            for index, (name, parameters, strict) in enumerate(tools)
        ]


def as_json(tools: Sequence[Tool]) -> tuple[str, Any]:
    """The constraint for a model that writes arguments as JSON, where no engine is at hand."""
    schemas = [tool.parameters if tool.strict and tool.parameters is not None else True for tool in tools]
    calls = [{"type": "json_schema", "json_schema": schema} for schema in schemas or [True]]
    return "structural_tag", {"type": "structural_tag", "format": {"type": "or", "elements": calls}}


def lift_settings(calls: Any) -> None:
    """Some engines nest each tool's schema in one for a list of calls. Settings count only at its root, so move them
    there. Where the tools' differ, or hold rules with paths, they stay, and are refused. Rules on a field belong where
    they are.
    """
    items = calls.get("items") if isinstance(calls, dict) and calls.get("type") == "array" else None
    options = items.get("anyOf", [items]) if isinstance(items, dict) else []
    fields = [option.get("properties", {}) for option in options if isinstance(option, dict)]
    schemas = [
        each[name] for each in fields for name in ("parameters", "arguments") if isinstance(each.get(name), dict)
    ]
    for name in ("x-oc", "x-guidance"):
        owners = [schema for schema in schemas if name in schema]
        staying = rules.NAMES if name == "x-oc" else ()
        shared = _shared_settings([schema[name] for schema in owners], staying)
        if shared is None:
            continue
        if shared:
            calls[name] = shared
        for schema in owners:  # The request's own tools share the inner objects, so those are not changed.
            if kept := {key: value for key, value in schema.pop(name).items() if key in staying}:
                schema[name] = kept


def _shared_settings(given: Sequence[Any], staying: Collection[str]) -> dict[str, Any] | None:
    """What can stand for all of these objects, without the names that stay, or None if nothing can."""
    if not all(isinstance(each, dict) and "extensions" not in each for each in given):
        return None
    options = [{key: each[key] for key in each if key not in staying and key != "imports"} for each in given]
    options = list(filter(None, options))
    if any(each != options[0] for each in options):
        return None
    shared = options[0] if options else {}
    imports = [each["imports"] for each in given if each.get("imports") is not None]
    if not imports:
        return shared
    data = _merged_data(imports)
    return None if data is None else {**shared, "imports": {"data": data}}


def _merged_data(imports: Sequence[Any]) -> dict[str, Any] | None:
    """The lists of all these documents, or None if one is malformed or a name has two different lists."""
    merged: dict[str, Any] = {}
    for document in imports:
        data = document.get("data") if isinstance(document, dict) else None
        if not isinstance(data, dict) or not document.keys() <= {"data", "identity", "version"}:
            return None
        for name, values in data.items():
            if name in merged and json.dumps(merged[name]) != json.dumps(values):  # To Python, 1 is equal to true.
                return None
            merged[name] = values
    return merged


def judge(
    compiler: Compiler, tools: Sequence[Tool], level: Level = Level.UNLESS_DECLINED, constrain: Constrain = as_json
) -> Verdict:
    strict = {index for index, tool in enumerate(tools) if tool.strict or level is Level.ALL}
    freed = {
        index: UNWRITABLE
        for index, tool in enumerate(tools)
        if tool.strict is None and level is Level.UNLESS_DECLINED and _has_unwritable(compiler, tool.parameters)
    }
    trial = _Trial(compiler, tools, level, constrain)
    kept = [index for index in range(len(tools)) if index not in freed]
    error = trial.fault(kept)
    if error is None:
        return Verdict(level, freed)
    if trial.fault([]) is not None:  # The tools are not the cause, so the engine will report it in its own way.
        return Verdict(Level.ON_REQUEST, {}, lasting=False)
    faults = trial.culprits(kept)
    lasting = not any(isinstance(fault, Interrupted) for fault in faults.values())
    for index, fault in faults.items():
        if index not in strict:
            freed[index] = _cause(fault)
        elif isinstance(fault, ConstraintError) and lasting:
            return Verdict(level, {}, _named(compiler, tools[index], fault))
    kept = [index for index in kept if index not in freed]
    if strict.isdisjoint(faults) and (error := trial.fault(kept)):  # They are too much together.
        freed |= {index: _cause(error) for index in kept if index not in strict}
    return Verdict(level, freed, lasting=lasting and not isinstance(error, Interrupted))


class _Trial(NamedTuple):
    compiler: Compiler
    tools: Sequence[Tool]
    level: Level
    constrain: Constrain

    def constraint(self, kept: Collection[int]) -> tuple[str, Any] | None:
        others = dict.fromkeys(set(range(len(self.tools))).difference(kept), "")
        return self.constrain(Verdict(self.level, others).apply(self.tools))

    def fault(self, kept: Collection[int]) -> Exception | None:
        """What goes wrong if all tools but these are left free."""
        try:
            if constraint := self.constraint(kept):
                self.compiler.compile(*constraint)
            elif kept and self.constraint([]):
                return ValueError("the engine dropped the whole constraint")
        except Abandoned:
            raise
        except Exception as error:  # Engines refuse with errors of many types.
            return error
        return None

    def culprits(self, suspects: Sequence[int]) -> dict[int, Exception]:
        """The tools that go wrong on their own. Few do, so the list is searched by halves."""
        error = self.fault(suspects) if suspects else None
        if error is None:
            return {}
        if len(suspects) == 1:
            return {suspects[0]: error}
        middle = len(suspects) // 2
        return self.culprits(suspects[:middle]) | self.culprits(suspects[middle:])


def _cause(error: Exception) -> str:
    return error.cause if isinstance(error, ConstraintError) else NO_FORMAT


def _named(compiler: Compiler, tool: Tool, error: ConstraintError) -> ConstraintError:
    """The refusal, placed in the tool's own schema and not in a document that the client never saw."""
    where = f"tool {brief(tool.name)}"
    try:
        compiler.json_schema(tool.parameters)
    except ConstraintError as own:
        error, where = own, f"{own.where or '#'} of {where}"
    return type(error)(error.detail, where, error.hint, error.keyword)


def _has_unwritable(compiler: Compiler, schema: Any) -> bool:
    """Whether the schema declares an optional parameter that no call could hold."""
    try:
        notes = compiler.json_schema(schema).notes if isinstance(schema, dict) else ()
    except ConstraintError:
        return False
    return any(note.startswith("#: the property ") and note.endswith(NEVER_WRITTEN) for note in notes)
