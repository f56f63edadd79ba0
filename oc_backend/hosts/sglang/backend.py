"""Guides as SGLang's grammar objects."""

from __future__ import annotations

import json
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.runtime_context import get_serving

from oc_backend import Constraint, ConstraintError, apply_bitmask, fill_bitmasks
from oc_backend.compiling import isolation
from oc_backend.hosts.budgets import is_asked
from oc_backend.hosts.service import Service
from oc_backend.hosts.sglang.features import PLUGIN
from oc_backend.hosts.sglang.requests import KINDS, logger

_PINNED = torch.cuda.is_available()
_FIELDS = {"json_schema": "json_schema", "regex": "pattern", "grammar": "grammar"}  # what holds each in a tag


def allocate(vocab_size: int, batch_size: int, device: Any, pinned: bool = _PINNED) -> torch.Tensor:
    """Rows that allow everything. A pinned tensor may still be on its way to the GPU, so none is used twice."""
    shape = (batch_size, (vocab_size + 31) // 32)
    if pinned:
        mask = torch.empty(shape, dtype=torch.int32, pin_memory=True)
        rows = mask.numpy()
    else:
        rows = np.empty(shape, np.int32)
        mask = torch.from_numpy(rows)
    rows.view(np.uint8).fill(255)
    vars(mask)["oc_rows"] = rows  # Asking the tensor for them again would cost as much as a mask.
    return mask


def move(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
    return vocab_mask.to(device, non_blocking=True) if device != "cpu" else vocab_mask


def apply(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
    apply_bitmask(logits, vocab_mask)


def set_token_filter(
    vocab_mask: torch.Tensor,
    token_ids: Sequence[int],
    batch_idx: int,
    is_allowed: bool = True,
    reset_vocab_mask: bool = True,
) -> None:
    """Allow or ban some tokens in a row; with `reset_vocab_mask`, do the opposite to all others."""
    row = np.asarray(getattr(vocab_mask, "oc_rows", vocab_mask))[batch_idx].view(np.uint8)
    if reset_vocab_mask:
        row.fill(0 if is_allowed else 255)
    for token in token_ids:
        bit = 1 << token % 8
        row[token // 8] = row[token // 8] | bit if is_allowed else row[token // 8] & (255 - bit)


class Grammar(BaseGrammarObject):  # type: ignore[misc]
    allocate_vocab_mask = staticmethod(allocate)
    move_vocab_mask = staticmethod(move)
    apply_vocab_mask = staticmethod(apply)

    def __init__(self, service: Service, constraint: Constraint, source: tuple[str, str], stats: GrammarStats) -> None:
        super().__init__()
        self.service = service
        self.constraint = constraint
        self.source = source  # the kind and the text
        self.grammar_stats = stats
        self.request: Callable[[], Any] | None = None  # Only the rank that counts cut-off answers has it.
        self.before_first_token: Callable[[], None] | None = None  # sets the budget that reasoning has left
        self.restart()

    def restart(self, stop_ids: Sequence[int] | None = None) -> None:
        self.guide = self.constraint.guide(stop_ids)
        self.is_terminated = self.guide.is_finished

    @property
    def finished(self) -> bool:
        return self._finished

    @finished.setter
    def finished(self, finished: bool) -> None:
        self._finished = finished
        if finished and self.request:
            reason, self.request = getattr(self.request(), "finished_reason", None), None
            if reason and reason.to_json()["type"] == "length":
                self.service.out_of_tokens(self.guide)

    def accept_token(self, token: int) -> None:
        """A ValueError ends this request alone."""
        guide = self.guide
        if self.before_first_token and not guide.token_count:
            self.before_first_token()
        if not guide.is_finished():
            self.current_token = token
            if not guide.advance(token):
                raise ValueError(self.service.why_refused(guide))

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.before_first_token and not self.guide.token_count:
            self.before_first_token()
        if self.guide.is_finished() or self.guide.validate(tokens) < len(tokens):
            return False
        for token in tokens:
            self.guide.advance(token)
            self.current_token = token
        return True

    def rollback(self, k: int) -> None:
        self.guide.rollback(k)

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        if self.before_first_token and not self.guide.token_count:
            self.before_first_token()
        self.guide.fill_bitmask(getattr(vocab_mask, "oc_rows", vocab_mask), idx)

    def fill_vocab_mask_batched(self, entries: list[Any], vocab_mask: torch.Tensor) -> None:
        """Rows between the entries' are set to allow everything, as they came from `allocate_vocab_mask`."""
        started = perf_counter()
        guides = [None] * (entries[-1].row + 1 if entries else 0)
        others = []
        for row, grammar in entries:
            if type(grammar) is Grammar:
                guides[row] = grammar.guide  # type: ignore[call-overload]
            else:
                others.append((row, grammar))
        fill_bitmasks(guides, getattr(vocab_mask, "oc_rows", vocab_mask))
        for row, grammar in others:
            grammar.fill_vocab_mask(vocab_mask, row)
        self.service.filled(started, len(vocab_mask), vocab_mask.nbytes)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    def copy(self) -> Grammar:
        stats = replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        return Grammar(self.service, self.constraint, self.source, stats)

    def memory_size_bytes(self) -> int:
        return self.constraint.nbytes

    def __repr__(self) -> str:
        return f"Grammar({self.constraint!r}, {self.guide!r}, current_token={self.current_token})"


class Backend(BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter)
    allocate_vocab_mask = staticmethod(allocate)
    move_vocab_mask = staticmethod(move)
    apply_vocab_mask = staticmethod(apply)

    def __init__(self, service: Service) -> None:
        super().__init__()
        self.cache_limit_bytes = max(service.compiler.limits.cache_bytes, 1)
        self.service = self.framing = service

    def dispatch_json(self, key_string: str) -> Any:
        return _compile(self.service, "json", "true" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return _compile(self.service, "regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return _compile(self.service, "ebnf", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return _compile(self.service, "structural_tag", key_string)

    def reserve_framing_tokens(self, token_ids: Sequence[int]) -> None:
        self.framing = self.service.reserving(token_ids)

    def compile_framed_grammar(self, grammar: Grammar, frame: Callable[[Any], Any]) -> Any:
        """The grammar as the answer within a model's format for a whole turn."""
        kind, text = grammar.source
        content = {"type": kind, _FIELDS[kind]: json.loads(text) if kind == "json_schema" else text}
        return _compile(self.framing, "structural_tag", json.dumps(frame(content)))


def _compile(service: Service, name: str, text: str) -> Any:
    """SGLang remembers an invalid grammar, but not an exception."""
    try:
        constraint = service.compile(KINDS[name], text)
    except isolation.Interrupted:
        raise
    except ConstraintError as error:
        return _Refused(service, KINDS[name], error)
    return Grammar(service, constraint, (KINDS[name], text), GrammarStats(dispatch_type=name))


class _Refused(InvalidGrammarObject):  # type: ignore[misc]
    def __init__(self, service: Service, kind: str, error: ConstraintError) -> None:
        super().__init__(str(error))
        self.report = partial(service.refused, kind, error.with_traceback(None))

    def maybe_init_reasoning(self, reasoning: bool) -> None:
        """SGLang calls this for each request that finds the refusal in its cache."""
        self.report()


def admit(original: Callable[..., None], self: Any, req: Any, *arguments: Any, **keywords: Any) -> None:
    """The request has got its grammar, or a failure to compile it, and has not begun to decode."""
    original(self, req, *arguments, **keywords)
    grammar = getattr(req.grammar, "grammar", req.grammar)  # from inside the wrapper for reasoning
    if isinstance(grammar, Grammar):
        if stop_ids := grammar.service.stop_ids(req.sampling_params.stop_token_ids):
            grammar.restart([*grammar.service.vocabulary.eos_ids, *stop_ids])
        if self.is_grammar_sync_entry:
            grammar.request = weakref.ref(req)
        _set_budget(self.scheduler, req, grammar)
    # SGLang 0.5 remembers even an exception. But the stages of a pipeline must keep the same keys.
    elif isolation.Interrupted.DETAIL in getattr(grammar, "error_message", "") and self.pp_size == 1:
        self.grammar_backend.cache.pop(req.grammar_key, None)


def _set_budget(scheduler: Any, req: Any, grammar: Grammar) -> None:
    """Some requests write no answer: one that is prefilled for another server, or cached ahead of its `n` samples."""
    service = grammar.service
    try:
        asked = is_asked(grammar.constraint, req.sampling_params.custom_params, service.finishes, PLUGIN)
        if asked and req.sampling_params.max_new_tokens and scheduler.disaggregation_mode.name != "PREFILL":
            from oc_backend.hosts.sglang import budgets  # It imports what only some releases have.

            budgets.start(req, grammar)
    except ConstraintError as error:
        service.refused("budget", error)
        req.set_finish_with_abort(str(error))


def create(service: Service, tokenizer: Any) -> Any:
    serving = get_serving()
    backend = Backend(service)
    logger.info("Structured outputs use the oc backend")
    PLUGIN.log_fallbacks(logger)
    outermost = _for_reasoning(backend, serving, tokenizer) if serving.reasoning_parser else backend
    outermost.executor = isolation.compile_threads()
    return outermost


def _for_reasoning(backend: Backend, serving: Any, tokenizer: Any) -> Any:
    """SGLang wraps only its own backends for reasoning."""
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    parser = ReasoningParser(model_type=serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    return ReasonerGrammarBackend(backend, parser, tokenizer, enable_strict_thinking=serving.enable_strict_thinking)
