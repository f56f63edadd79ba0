"""Finishing within max_tokens. The engine core sets budgets, and the API server refuses those that are too small.

A guide counts its own tokens, so preemption and rejected drafts change nothing. Only reasoning needs following.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vllm.exceptions import VLLMValidationError

from oc_backend import Constraint, LimitError
from oc_backend.hosts import budgets
from oc_backend.hosts.service import Service
from oc_backend.hosts.vllm.features import PLUGIN

HURRIED = "hurried"  # the `stop_reason` that tells a valid answer from one that was cut off


def is_asked(service: Service, constraint: Constraint, parameters: Any) -> bool:
    """A server that only prefills for another is given one token, which is not the request's budget."""
    arguments = parameters.extra_args or {}
    transfer = arguments.get("kv_transfer_params")
    only_prefills = isinstance(transfer, dict) and transfer.get("do_remote_decode")
    return budgets.is_asked(constraint, arguments, service.finishes, PLUGIN) and not only_prefills


def markers(vllm_config: Any) -> int:
    """The tokens that open reasoning and force its end, or 0 if vLLM has no thinking budget to set."""
    reasoning, outputs = vllm_config.reasoning_config, vllm_config.structured_outputs_config
    if reasoning is None or not reasoning.enabled or not outputs.reasoning_parser or outputs.enable_in_reasoning:
        return 0
    return len(reasoning.reasoning_start_token_ids) + len(reasoning.reasoning_end_token_ids)


def _tokens(vllm_config: Any, parameters: Any, prompt_length: int) -> int:
    return int(min(parameters.max_tokens, vllm_config.model_config.max_model_len - prompt_length))


def check_context(original: Callable[..., Any], self: Any, *arguments: Any, **keywords: Any) -> Any:
    """In the API server, once the prompt's length is known."""
    request = original(self, *arguments, **keywords)
    parameters = request.sampling_params
    if least := getattr(getattr(parameters, "structured_outputs", None), "oc_least_budget", None):
        prompt = request.prompt_embeds if request.prompt_token_ids is None else request.prompt_token_ids
        try:
            budgets.require(_tokens(self.vllm_config, parameters, len(prompt)), least)
        except LimitError as error:
            self.oc_front.service.refused("budget", error)
            raise VLLMValidationError(str(error)) from None
    return request


def start(vllm_config: Any, request: Any, grammar: Any) -> None:
    """Before the request is first scheduled, which is when its parameters go to the workers."""
    parameters = request.sampling_params
    grammar.budget = _tokens(vllm_config, parameters, request.num_prompt_tokens)
    if (marker_count := markers(vllm_config)) and not request.structured_output_request.reasoning_ended:
        most = budgets.for_reasoning(grammar.budget, grammar.guide.least_budget(), marker_count)
        own = parameters.thinking_token_budget
        parameters.thinking_token_budget = most if own is None else min(own, most)
    budgets.limit(grammar.guide, grammar.budget)


def follow_reasoning(
    find_bounds: Callable[..., Any], request: Any, spec_tokens: Sequence[int], spec_tokens_committed: bool = False
) -> Any:
    """vLLM asks where reasoning ends before each use of a grammar, among drafts too. The answer gets the rest."""
    bounds = find_bounds(request, spec_tokens, spec_tokens_committed)
    if bounds.grammar_start <= len(spec_tokens):
        grammar = request.structured_output_request.grammar
        if grammar.budget is not None and not grammar.guide.token_count:
            earlier = request.num_output_tokens - (len(spec_tokens) if spec_tokens_committed else 0)
            budgets.limit(grammar.guide, grammar.budget - earlier - bounds.grammar_start)
    return bounds


def finished_reason(original: Callable[..., Any], self: Any) -> Any:
    """In the engine core: a hurried answer ends for its length."""
    if self.structured_output_request is not None and self.status.name == "FINISHED_STOPPED":
        guide = getattr(self.structured_output_request.grammar, "guide", None)
        if guide is not None and guide.hurried:
            self.status, self.stop_reason = type(self.status).FINISHED_LENGTH_CAPPED, HURRIED
    return original(self)


def hide_stop_tokens(
    original: Callable[..., Any], self: Any, engine_core_outputs: list[Any], *arguments: Any, **keywords: Any
) -> Any:
    """In the API server, which would write out the last token of an answer that ends for its length."""
    for output in engine_core_outputs:
        if output.stop_reason == HURRIED and (state := self.request_states.get(output.request_id)):
            state.detokenizer.update = partial(_update_as_stopped, state.detokenizer)
    return original(self, engine_core_outputs, *arguments, **keywords)


def _update_as_stopped(detokenizer: Any, tokens: list[int], _: bool) -> Any:
    del detokenizer.update
    return detokenizer.update(tokens, True)
