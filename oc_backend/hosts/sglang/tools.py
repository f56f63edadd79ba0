"""In the API server: has SGLang constrain a request by the tools that `hosts.tools` settles on.

SGLang makes the prompt and the constraint in one function, which skips the prompt if the request has `input_ids`. So
the prompt comes from the request as it was sent, and the constraint from a copy with those ids and the settled tools.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any

from sglang.srt.environ import ToolStrictLevel, envs

from oc_backend.hosts.calls import Calls, Offer, Ruling
from oc_backend.hosts.service import aside
from oc_backend.hosts.sglang import mending
from oc_backend.hosts.sglang.requests import KINDS, start_service
from oc_backend.hosts.tools import Level, Tool

_starting = Lock()


@dataclass
class _Translation:
    """A request of the Responses or the messages API, which SGLang turns into a chat request on the event loop."""

    unsaid: set[str]  # the tools whose `strict: false` is only that API's default
    ruling: Ruling | None = None


_translation: ContextVar[_Translation | None] = ContextVar("translation", default=None)


class _NeedsRuling(BaseException):
    """Carries work that must not hold up the event loop out to `translate`, past SGLang's handlers of errors."""


async def translate(original: Callable[..., Any], self: Any, request: Any, *arguments: Any, **keywords: Any) -> Any:
    translation = _Translation(_unsaid(request.tools or ()))
    token = _translation.set(translation)
    try:
        return await original(self, request, *arguments, **keywords)
    except _NeedsRuling as need:
        translation.ruling = await aside(need.args[0])
        return await original(self, request, *arguments, **keywords)
    finally:
        _translation.reset(token)


def _unsaid(tools: Sequence[Any]) -> set[str]:
    names = {tool.name for tool in tools if "strict" not in tool.model_fields_set}
    for tool in tools:
        members = getattr(tool, "tools", None) or ()
        names |= {f"{tool.name}.{member.get('name')}" for member in members if member.get("strict") is None}
    return names


def process_messages(original: Callable[..., Any], self: Any, request: Any, *arguments: Any, **keywords: Any) -> Any:
    def process(tools: Sequence[Tool], prompt_ids: Any = (0,)) -> Any:
        return original(self, _with_tools(self, request, tools, prompt_ids), *arguments, **keywords)

    def constrain(tools: Sequence[Tool]) -> tuple[str, Any] | None:
        if (constraint := process(tools).tool_call_constraint) is None:
            return None
        kind, value = constraint
        if kind == "structural_tag":
            return kind, value.model_dump(by_alias=True)
        return KINDS[kind], mending.list_of_calls(value) if kind == "json_schema" else value

    manager, tools = self.tokenizer_manager, _tools(self, request, keywords.get("output_constrained", False))
    if not tools:
        return original(self, request, *arguments, **keywords)
    offer = Offer(tools, _level(), (request.tool_choice, request.parallel_tool_calls), constrain)
    ruling = _ruling(manager, offer)
    settled = _calls(manager).settle(offer, ruling)
    result = original(self, request, *arguments, **keywords)
    constrained = result if settled == tools else process(settled, result.prompt_ids)
    opened = partial(_opened, partial(_calls(manager).open_text, ruling=ruling))
    constraint = constrained.tool_call_constraint
    if constraint and ruling.imposed and self.tool_call_parser == "gpt-oss":
        constraint = "structural_tag", _Tag(mending.harmony_calls(settled))
    result.tool_call_constraint = opened(constraint)
    result.template_tool_call_grammar = constrained.template_tool_call_grammar
    from_start = constrained.message_start_tool_call_constraint
    result.message_start_tool_call_constraint = from_start and (lambda: opened(from_start()))
    return result


def _tools(serving: Any, request: Any, output_constrained: bool) -> list[Tool]:
    """The request's tools, if they are what will constrain it."""
    manager, format = serving.tokenizer_manager, request.response_format
    has_format = output_constrained or request.regex or request.ebnf or (format and format.type != "text")
    if not getattr(manager, "oc_is_ours", False) or manager.tokenizer is None or request.tool_choice == "none":
        return []
    if request.tool_choice == "auto" and (has_format or not serving.tool_call_parser):
        return []
    unsaid = translation.unsaid if (translation := _translation.get()) else ()
    functions = [tool.function for tool in serving._effective_tools(request)]
    return [Tool(each.name, each.parameters, None if each.name in unsaid else each.strict) for each in functions]


def _level() -> Level:
    setting = envs.SGLANG_TOOL_STRICT_LEVEL
    if not setting.is_set():
        return Level.UNLESS_DECLINED
    return Level.ALL if setting.get() >= ToolStrictLevel.PARAMETER else Level.ON_REQUEST


def _calls(manager: Any) -> Calls:
    with _starting:
        if not hasattr(manager, "oc_calls"):
            model = manager.model_config
            eos_ids = getattr(model, "hf_eos_token_id", None)
            manager.oc_calls = Calls(start_service(manager.tokenizer, model.vocab_size, eos_ids, validates=True))
    calls: Calls = manager.oc_calls
    return calls


def _ruling(manager: Any, offer: Offer) -> Ruling:
    translation = _translation.get()
    if translation and translation.ruling:
        return translation.ruling
    if hasattr(manager, "oc_calls") and (ruling := _calls(manager).recall(offer)):
        return ruling
    if translation:
        raise _NeedsRuling(lambda: _calls(manager).rule(offer))
    return _calls(manager).rule(offer)


def _with_tools(serving: Any, request: Any, tools: Sequence[Tool], prompt_ids: Any) -> Any:
    """A copy of the request that has these tools, and needs no prompt."""
    trial = copy(request)
    trial.tools = list(map(copy, serving._effective_tools(request)))
    for held, tool in zip(trial.tools, tools, strict=True):
        # Some parsers read an unsaid `strict` as true, so a tool that came with false keeps it.
        strict = held.function.strict if tool.strict is None else tool.strict
        held.function = held.function.model_copy(update={"parameters": copy(tool.parameters), "strict": strict})
    trial.messages = [
        message.model_copy(update={"tools": None}) if getattr(message, "tools", None) else message
        for message in request.messages
    ]
    trial.input_ids = list(prompt_ids)
    trial.stop, trial.chat_template_kwargs = copy(request.stop), deepcopy(request.chat_template_kwargs)
    return trial


@dataclass
class _Tag:
    """Stands for one of xgrammar's models of a tag, of which SGLang now needs only the JSON."""

    document: dict[str, Any]

    def model_dump(self, **_: Any) -> dict[str, Any]:
        return self.document


def _opened(open_text: Callable[[Any], Any], constraint: tuple[str, Any] | None) -> tuple[str, Any] | None:
    if constraint is not None and constraint[0] == "json_schema":
        return "json_schema", mending.list_of_calls(constraint[1])
    if constraint is None or constraint[0] != "structural_tag":
        return constraint
    return "structural_tag", _Tag(open_text(constraint[1].model_dump(by_alias=True)))
