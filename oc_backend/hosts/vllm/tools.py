"""In the API server: has vLLM constrain a request by the tools that `hosts.tools` settles on.

Only the parser's `adjust_request` sees those. The prompt, the parsing of the answer and the response keep the tools as
they were sent.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from copy import copy, deepcopy
from functools import cache, partial
from typing import Any

from vllm import envs
from vllm.exceptions import VLLMValidationError

from oc_backend import ConstraintError
from oc_backend.hosts.calls import Offer
from oc_backend.hosts.service import aside
from oc_backend.hosts.tools import Level, Tool, lift_settings
from oc_backend.hosts.vllm.config import Process
from oc_backend.hosts.vllm.requests import read

# The settled tools of the request that is being rendered, and what opens the text of its tag.
_settled: ContextVar[tuple[list[Tool], Callable[[Any], Any]]] = ContextVar("settled")


async def render(original: Callable[..., Any], self: Any, request: Any, *arguments: Any, **keywords: Any) -> Any:
    offer = _offer(self, request) if Process.front else None
    if offer is None:
        return await original(self, request, *arguments, **keywords)
    calls = Process.front.calls
    ruling = calls.recall(offer) or await aside(partial(calls.rule, offer))
    try:
        token = _settled.set((calls.settle(offer, ruling), partial(calls.open_text, ruling=ruling)))
    except ConstraintError as error:
        raise VLLMValidationError(str(error), parameter="tools") from None
    renderer = copy(self)
    renderer.parser = _settling(self.parser)
    try:
        return await original(renderer, request, *arguments, **keywords)
    finally:
        _settled.reset(token)


def _offer(renderer: Any, request: Any) -> Offer | None:
    parser, choice = renderer.parser, getattr(request, "tool_choice", None)
    if parser is None or parser.tool_parser_cls is None or choice in (None, "none"):
        return None
    tools = [Tool(each.name, each.parameters, getattr(each, "strict", None)) for each in _functions(request.tools)]
    if not tools:
        return None
    has_format = request.extract_structured_outputs() is not None
    if parser.tool_strict_level is not None:
        level = Level.ALL if parser.tool_strict_level.name == "PARAMETER" else Level.ON_REQUEST
    elif choice == "auto" and has_format and not any(tool.strict for tool in tools):
        # The answer must then fit the format, and to enforce a tool would let a call replace it.
        level = Level.ON_REQUEST
    else:
        level = Level.UNLESS_DECLINED if envs.VLLM_ENFORCE_STRICT_TOOL_CALLING else Level.ON_REQUEST
    context = type(request).__name__, choice, request.parallel_tool_calls, has_format, len(request.tools)
    return Offer(tools, level, context, partial(_constrain, renderer, request))


def _functions(tools: Sequence[Any] | None) -> list[Any]:
    """What holds each function's schema: in chat, in Responses, and in the latter's namespaces."""
    found = []
    for tool in tools or ():
        if tool.type == "namespace":
            found += _functions(tool.tools)
        elif tool.type == "function":
            found.append(getattr(tool, "function", tool))
    return found


def _replaced(sent: Sequence[Any], tools: Sequence[Tool]) -> list[Any]:
    """A copy of a request's tools, in which the functions are these."""
    copies = list(map(_copied, sent))
    for function, tool in zip(_functions(copies), tools, strict=True):
        function.parameters, function.strict = copy(tool.parameters), tool.strict  # vLLM pops `$defs` from a schema.
    return copies


def _copied(tool: Any) -> Any:
    tool = copy(tool)
    if tool.type == "namespace":
        tool.tools = list(map(_copied, tool.tools))
    elif hasattr(tool, "function"):
        tool.function = copy(tool.function)
    return tool


def _constrain(renderer: Any, request: Any, tools: Sequence[Tool]) -> tuple[str, Any] | None:
    trial = copy(request)
    trial.tools = _replaced(request.tools, tools)
    trial.chat_template_kwargs = deepcopy(request.chat_template_kwargs)
    parser = renderer.parser(renderer.renderer.get_tokenizer(), trial.tools, model_config=renderer.model_config)
    outputs = parser.adjust_request(request=trial).extract_structured_outputs()
    if outputs is None:
        return None
    if request.tool_choice != "auto":
        lift_settings(outputs.json)
    return read(outputs)[:2]


def _tag(request: Any) -> Any:
    return getattr(request.extract_structured_outputs(), "structural_tag", None)


@cache
def _settling(parser: Any) -> type:
    class Settling(parser):  # type: ignore[misc]
        def adjust_request(self, request: Any) -> Any:
            tools, open_text = _settled.get()
            sent, own_tag = request.tools, _tag(request)
            request.tools = _replaced(sent, tools)
            try:
                adjusted = super().adjust_request(request=request)
            finally:
                request.tools = sent
            outputs = adjusted.extract_structured_outputs()
            if own_tag is None and (tag := _tag(adjusted)):
                outputs.structural_tag = json.dumps(open_text(json.loads(tag)))
            elif outputs is not None and request.tool_choice != "auto":
                lift_settings(outputs.json)
            return adjusted

    return Settling
