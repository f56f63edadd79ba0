"""The SGLang plugin: one more entry in its registry of grammar backends."""

from __future__ import annotations

from typing import Any

from oc_backend.hosts import seams
from oc_backend.hosts.seams import Seam

NAME = "oc"
TESTED = "1.0.1"

_BASE = "sglang.srt.constrained.base_grammar_backend"
SEAMS = [
    Seam(_BASE, "register_grammar_backend", "name init_func"),
    Seam(_BASE, "BaseGrammarBackend.__init__", "self cache_limit_bytes"),
    Seam(
        _BASE, "BaseGrammarBackend.set_token_filter", "self vocab_mask token_ids batch_idx is_allowed reset_vocab_mask"
    ),
    Seam(_BASE, "BaseGrammarObject.allocate_vocab_mask", "self vocab_size batch_size device"),
    Seam(_BASE, "BaseGrammarObject.fill_vocab_mask_batched", "entries vocab_mask"),
    Seam(_BASE, "BaseGrammarObject.try_accept_tokens", "self tokens"),
    Seam(
        "sglang.srt.constrained.reasoner_grammar_backend",
        "ReasonerGrammarBackend.__init__",
        "self grammar_backend reasoning_parser tokenizer enable_strict_thinking",
    ),
    Seam("sglang.srt.constrained.torch_ops.token_filter_torch_ops", "set_token_filter_torch", "vocab_mask token_ids"),
    Seam("sglang.srt.runtime_context", "get_serving", ""),
]


def register() -> None:
    """The entry point."""
    seams.when_imported("sglang.srt.arg_groups.choices", lambda module: module.add_grammar_backend_choices([NAME]))
    seams.when_imported(_BASE, lambda module: module.register_grammar_backend(NAME, _create))


def _create(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    seams.require("SGLang", TESTED, SEAMS)
    from oc_backend.hosts.sglang.backend import create

    return create(tokenizer, vocab_size, eos_token_ids)
