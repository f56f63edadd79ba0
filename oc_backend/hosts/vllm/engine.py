"""In the engine core: guides as vLLM's grammars."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from vllm.v1.structured_output.backend_types import StructuredOutputBackend, StructuredOutputGrammar

from oc_backend import Constraint, Guide, UnsupportedError, allocate_bitmask
from oc_backend.compiling import isolation
from oc_backend.hosts.seams import BUDGETS
from oc_backend.hosts.service import Service
from oc_backend.hosts.vllm import budgets
from oc_backend.hosts.vllm.config import is_ours
from oc_backend.hosts.vllm.features import PLUGIN
from oc_backend.hosts.vllm.requests import KINDS, logger, read, start_service


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    """A request that ignores EOS `runs_on`: it never counts as ended, so nothing but stop tokens follows its output."""

    def __init__(self, service: Service, guide: Guide, runs_on: bool = False) -> None:
        self.service = service
        self.guide = guide
        self.runs_on = runs_on
        self.masking_guide: Guide | None = guide  # None while it is terminated; the batch fill reads this
        self.budget: int | None = None  # for reasoning and answer together

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        guide = self.guide
        for count, token in enumerate(tokens):
            if not guide.advance(token) and not self.is_terminated():
                if guide.error:
                    logger.error("Request %s failed: %s", request_id, self.service.why_refused(guide))
                guide.rollback(count)
                return False
        if guide.is_finished() and not self.runs_on:
            self.masking_guide = None
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        return tokens[: self.guide.validate(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self.guide.rollback(num_tokens)
        self.masking_guide = None if self.is_terminated() else self.guide

    def fill_bitmask(self, bitmask: Any, batch_index: int) -> None:
        self.guide.fill_bitmask(bitmask, batch_index)

    def is_terminated(self) -> bool:
        return self.guide.is_finished() and not self.runs_on

    def reset(self) -> None:
        self.guide.reset()
        self.masking_guide = self.guide


@dataclass
class Backend(StructuredOutputBackend):  # type: ignore[misc]
    service: Service
    batches: Any = None  # the batch fill's `Batches`

    def grammar(self, constraint: Constraint, stop_ids: Any, runs_on: bool = False) -> Grammar:
        return Grammar(self.service, constraint.guide(self.service.stop_ids(stop_ids) or None), runs_on)

    def compile(self, outputs: Any, is_wanted: Callable[[], bool] | None = None) -> Constraint:
        kind, spec, options = read(outputs)
        return self.service.compile(kind, spec, is_wanted, **options)

    def compile_grammar(self, request_type: Any, grammar_spec: Any, stop_token_ids: set[int] | None = None) -> Grammar:
        """Beam search gives no type, and the parameters that `start_beam_search` gave it in place of a text."""
        if request_type is None:
            constraint = self.compile(grammar_spec)
            if constraint.finish:
                raise UnsupportedError("not supported in beam search", keyword="finish")
            return self.grammar(constraint, stop_token_ids)
        return self.grammar(self.service.compile(KINDS[request_type.name.lower()], grammar_spec), stop_token_ids)

    def destroy(self) -> None:
        self.batches = None


def _backend(vllm_config: Any, tokenizer: Any, service: Service) -> Backend:
    return Backend(vllm_config=vllm_config, tokenizer=tokenizer, vocab_size=service.vocabulary.size, service=service)


def start(manager: Any) -> None:
    config, tokenizer = manager.vllm_config, manager.tokenizer
    manager.oc_backend = _backend(config, tokenizer, start_service(config, tokenizer))
    if hasattr(manager, "executor"):
        manager.executor.shutdown()
        manager.executor = isolation.compile_threads()
    if BUDGETS not in PLUGIN.fallbacks and manager.reasoner_cls is not None:  # Other servers are spared its cost.
        manager._get_constraint_bounds = partial(budgets.follow_reasoning, manager._get_constraint_bounds)
    logger.info("The engine makes its masks with the oc backend")
    PLUGIN.log_fallbacks(logger)


def get_backend(original: Callable[..., Any], self: Any, *arguments: Any, **keywords: Any) -> Any:
    """The server's configuration decides, since another front end may label requests otherwise."""
    return getattr(self, "oc_backend", None) or original(self, *arguments, **keywords)


def create_grammar(original: Callable[..., Any], request: Any, backend: Any, *arguments: Any, **keywords: Any) -> Any:
    if not isinstance(backend, Backend):
        return original(request, backend, *arguments, **keywords)
    given = request.sampling_params
    constraint = backend.compile(given.structured_outputs, lambda: not request.is_finished())
    grammar = backend.grammar(constraint, given.all_stop_token_ids, given.ignore_eos)
    if budgets.is_asked(backend.service, constraint, given):
        budgets.start(backend.vllm_config, request, grammar)
    return grammar


def finish(original: Callable[..., Any], self: Any, request: Any, *arguments: Any, **keywords: Any) -> Any:
    if request.structured_output_request is not None and request.status.name == "FINISHED_LENGTH_CAPPED":
        grammar = request.structured_output_request.grammar
        if isinstance(grammar, Grammar):
            grammar.service.out_of_tokens(grammar.guide)
    return original(self, request, *arguments, **keywords)


def start_beam_search(original: Callable[..., Any], self: Any, structured_outputs: Any, tokenizer: Any) -> Any:
    import torch

    vllm_config = self.llm_engine.vllm_config
    if not is_ours(vllm_config):
        return original(self, structured_outputs, tokenizer)
    backend = _backend(vllm_config, tokenizer, self.llm_engine.input_processor.oc_front.service)
    return backend, (None, structured_outputs), torch.from_numpy(allocate_bitmask(1, backend.vocab_size))
