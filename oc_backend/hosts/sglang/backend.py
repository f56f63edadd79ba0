"""Guides as SGLang's grammar objects."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.runtime_context import get_serving

from oc_backend import Constraint, ConstraintError, apply_bitmask, isolation
from oc_backend.frontends.json_schema.emit.punctuation import at_most
from oc_backend.hosts.service import Service

logger = logging.getLogger("sglang.oc_backend")
_PINNED = torch.cuda.is_available()


def allocate(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
    """Rows that allow everything. A pinned tensor may still be on its way to the GPU, so none is used twice."""
    shape = (batch_size, (vocab_size + 31) // 32)
    if _PINNED:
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


class Grammar(BaseGrammarObject):  # type: ignore[misc]
    allocate_vocab_mask = staticmethod(allocate)
    move_vocab_mask = staticmethod(move)
    apply_vocab_mask = staticmethod(apply)

    def __init__(self, service: Service, constraint: Constraint, stats: GrammarStats) -> None:
        super().__init__()
        self.service = service
        self.constraint = constraint
        self.guide = constraint.guide()
        self.is_terminated = self.guide.is_finished
        self.grammar_stats = stats

    def accept_token(self, token: int) -> None:
        """A ValueError ends this request alone."""
        guide = self.guide
        if not guide.is_finished():
            self.current_token = token
            if not guide.advance(token):
                raise ValueError(self.service.why_refused(guide))

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if self.guide.is_finished() or self.guide.validate(tokens) < len(tokens):
            return False
        for token in tokens:
            self.guide.advance(token)
            self.current_token = token
        return True

    def rollback(self, k: int) -> None:
        self.guide.rollback(k)

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self.guide.fill_bitmask(getattr(vocab_mask, "oc_rows", vocab_mask), idx)

    def fill_vocab_mask_batched(self, entries: list[Any], vocab_mask: torch.Tensor) -> None:
        """Rows between the entries' are set to allow everything, as they came from `allocate_vocab_mask`."""
        guides = [None] * (entries[-1].row + 1 if entries else 0)
        others = []
        for row, grammar in entries:
            if type(grammar) is Grammar:
                guides[row] = grammar.guide  # type: ignore[call-overload]
            else:
                others.append((row, grammar))
        self.service.fill(guides, getattr(vocab_mask, "oc_rows", vocab_mask))
        for row, grammar in others:
            grammar.fill_vocab_mask(vocab_mask, row)

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    def copy(self) -> Grammar:
        return Grammar(
            self.service, self.constraint, replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        )

    def memory_size_bytes(self) -> int:
        return self.constraint.nbytes

    def __repr__(self) -> str:
        return f"Grammar({self.constraint!r}, {self.guide!r}, current_token={self.current_token})"


class Backend(BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)
    allocate_vocab_mask = staticmethod(allocate)
    move_vocab_mask = staticmethod(move)
    apply_vocab_mask = staticmethod(apply)

    def __init__(self, service: Service) -> None:
        super().__init__(cache_limit_bytes=max(service.compiler.limits.cache_bytes, 1))
        self.service = service

    def _dispatch(self, name: str, kind: str, text: str) -> Any:
        try:
            return Grammar(self.service, self.service.compile(kind, text), GrammarStats(dispatch_type=name))
        except ConstraintError as error:
            return InvalidGrammarObject(str(error))

    def dispatch_json(self, key_string: str) -> Any:
        return self._dispatch("json", "json_schema", "true" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._dispatch("regex", "regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._dispatch("ebnf", "grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._dispatch("structural_tag", "structural_tag", key_string)


def create(tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    serving = get_serving()
    whitespace = serving.constrained_json_whitespace_pattern
    if serving.constrained_json_disable_any_whitespace:
        whitespace = "compact"
    elif not whitespace and serving.constrained_json_max_whitespace_cnt is not None:
        whitespace = at_most(serving.constrained_json_max_whitespace_cnt)
    backend = Backend(Service(tokenizer, vocab_size, sorted(eos_token_ids or ()) or None, whitespace=whitespace))
    logger.info("Structured outputs use the oc backend")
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
