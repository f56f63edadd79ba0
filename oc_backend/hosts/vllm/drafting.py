"""In the engine core: drafts for the speculative method `oc`, made between one step and the next.

The engine must have seen a step's tokens before it can draft the next, which rules out async scheduling.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oc_backend.core.api.drafts import Lookup
from oc_backend.hosts.seams import NAME
from oc_backend.hosts.vllm.config import drafts_are_ours


def settle_config(original: Callable[..., None], self: Any, *arguments: Any) -> None:
    """Choose what our drafts need, before vLLM fills in its defaults."""
    if drafts_are_ours(self):
        from vllm.logger import init_logger

        outputs, scheduling = self.structured_outputs_config, self.scheduler_config
        if outputs.backend not in ("auto", NAME):
            raise ValueError(f"the speculative method {NAME} needs the backend {NAME}, not {outputs.backend}")
        if scheduling.async_scheduling:
            raise ValueError(f"the speculative method {NAME} cannot be used with --async-scheduling")
        if self.parallel_config.pipeline_parallel_size > 1:
            raise ValueError(f"the speculative method {NAME} cannot be used with pipeline parallelism")
        if self.model_config is not None and self.model_config.skip_tokenizer_init:
            raise ValueError(f"the speculative method {NAME} cannot be used with --skip-tokenizer-init")
        outputs.backend, scheduling.async_scheduling = NAME, False
        init_logger("vllm.oc_backend").info_once("Drafts come from the oc backend, so scheduling is synchronous")
    original(self, *arguments)


def draft(original: Callable[..., None], self: Any, *arguments: Any, **keywords: Any) -> None:
    """Give drafts to the requests that wait for their next token, in place of asking the workers for them."""
    if not drafts_are_ours(self.vllm_config):
        return original(self, *arguments, **keywords)
    from vllm.v1.outputs import DraftTokenIds

    scheduler = self.scheduler
    by_batch_size = scheduler.dynamic_sd_lookup
    most = by_batch_size[len(scheduler.running)] if by_batch_size else scheduler.num_spec_tokens
    names, drafts = [], []
    for request in scheduler.running:
        count = min(most, request.max_tokens - request.num_output_tokens - 1)
        is_waiting = request.num_output_tokens and request.num_computed_tokens == request.num_tokens - 1
        if is_waiting and count > 0 and (tokens := _draft(scheduler.structured_output_manager, request, count)):
            names.append(request.request_id)
            drafts.append(tokens)
    scheduler.update_draft_token_ids(DraftTokenIds(names, drafts))


def _draft(manager: Any, request: Any, count: int) -> list[int]:
    history = request.all_token_ids
    if request.use_structured_output and manager._get_constraint_bounds(request, ()).constraint_start == 0:
        guide = request.structured_output_request.grammar.guide
        if not hasattr(request, "oc_context_given"):  # Only now is the reasoning whole, which answers copy from.
            context = history[: len(history) - guide.token_count]
            guide.set_context([token for token in context if 0 <= token < guide.vocabulary_size])
            request.oc_context_given, request.oc_lookup = True, None
        return guide.draft(count)  # type: ignore[no-any-return]
    lookup = getattr(request, "oc_lookup", None)
    if lookup is None:
        lookup = request.oc_lookup = Lookup(manager.oc_backend.service.compiler._generations.tokens)
    lookup.extend(history[len(lookup) :])
    return lookup.draft(count)
