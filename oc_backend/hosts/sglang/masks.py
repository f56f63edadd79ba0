"""A step's masks in the compact form, for plain decoding and for draft trees.

SGLang makes masks in the process that applies them, so one sender and one receiver serve each scheduler. A guide's rows
are planned in compiled code. Where SGLang's own objects have a say, as in strict thinking, they fill whole rows as they
would without us, and only the differences of those go on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import torch
from sglang.srt.constrained.base_grammar_backend import GrammarMask
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarObject
from sglang.srt.sampling.grammar_mask import traverse_tree

from oc_backend import Guide
from oc_backend.core.api.compact.masks import Masks
from oc_backend.core.api.compact.receiver import Receiver
from oc_backend.core.api.compact.trees import fill_tree
from oc_backend.hosts.service import Service
from oc_backend.hosts.sglang.backend import Grammar, allocate
from oc_backend.hosts.sglang.requests import logger


class Channel:
    """The newest one in a process is `current`."""

    current: Channel | None = None

    def __init__(self, service: Service, device: str) -> None:
        self.service, self.sender, self.receiver = service, service.sender(), Receiver(logger)
        self.receiver.check(device, [torch.float32], service.vocabulary.size)  # SGLang samples from float32.
        Channel.current = self

    def finish(self, started: float) -> Step:
        masks = self.sender.finish()
        self.receiver.store.receive(masks)
        self.service.filled(started, masks.rows, masks.nbytes)
        return Step(self.receiver, masks)


class Step(NamedTuple):
    """It stands in both for the tensor of masks and for the grammar that applies it."""

    receiver: Receiver
    masks: Masks

    def to(self, *_: Any, **__: Any) -> Step:
        return self

    def apply_vocab_mask(self, logits: torch.Tensor, vocab_mask: Step) -> None:
        self.receiver.apply(logits, vocab_mask.masks)


def _deciding_guide(grammar: Any) -> Guide | None:
    """The guide that alone decides this grammar's masks from here on, if there is one."""
    if type(grammar) is ReasonerGrammarObject and grammar.tokens_after_end >= 0:
        grammar = grammar.grammar
    if type(grammar) is not Grammar:
        return None
    if grammar.before_first_token and not grammar.guide.token_count:
        grammar.before_first_token()
    return grammar.guide


def _thinks_freely(grammar: Any) -> bool:
    return (
        type(grammar) is ReasonerGrammarObject
        and grammar._is_thinking()
        and not (grammar.enable_token_filter or grammar.reasoning_in_grammar)
    )


def build(original: Callable[..., Any], grammars: Any, *, vocab_size: int, device: Any) -> Any:
    channel = Channel.current
    if not grammars or channel is None or vocab_size != channel.service.vocabulary.size:
        return original(grammars, vocab_size=vocab_size, device=device)
    started, sender = perf_counter(), channel.sender
    guides: list[Guide | None] = [None] * len(grammars)
    banning: defaultdict[int, list[int]] = defaultdict(list)  # the rows in which a tool call may not start
    sender.begin(len(grammars))
    for row, grammar in enumerate(grammars):
        if not grammar or grammar._finished or grammar.is_terminated():
            continue
        guides[row] = grammar.guide if type(grammar) is Grammar else _deciding_guide(grammar)
        if guides[row] is not None:
            continue
        if not _thinks_freely(grammar):
            whole = allocate(vocab_size, 1, "cpu", pinned=False)
            grammar.fill_vocab_mask(whole, 0)
            sender.put(row, whole)
        elif grammar._can_complete_rejected_tool_start():
            banning[grammar.tool_start_ids[-1]].append(row)
    sender.fill(guides)
    for token, rows in banning.items():
        sender.ban(rows, (token,))
    step = channel.finish(started)
    return GrammarMask(step, step)


def build_for_trees(
    original: Callable[..., Any],
    grammars: Any,
    children: torch.Tensor,
    siblings: torch.Tensor,
    tokens: torch.Tensor,
    vocab_size: int,
) -> Any:
    """Each request has a row of each tensor, with an entry for each node of its tree."""
    channel = Channel.current
    if channel is None or not any(grammars) or vocab_size != channel.service.vocabulary.size:
        return original(grammars, children, siblings, tokens, vocab_size)
    started, sender, nodes = perf_counter(), channel.sender, tokens.shape[-1]
    trees = zip(tokens.tolist(), children.tolist(), siblings.tolist(), strict=True)
    sender.begin(len(grammars), nodes)
    for request, (grammar, tree) in enumerate(zip(grammars, trees, strict=True)):
        if grammar is None or grammar.is_terminated():
            continue
        guide = _deciding_guide(grammar)
        if guide is None or not fill_tree(sender, request, guide, *tree):
            whole = allocate(vocab_size, nodes, "cpu", pinned=False)
            traverse_tree(children[request], siblings[request], tokens[request], grammar, whole, vocab_size=vocab_size)
            sender.put(request * nodes, whole)
    step = channel.finish(started)
    return step, step
