"""In the engine core: one call for each batch of masks, which gives the rows that vLLM's own loop would."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from vllm.v1.structured_output.utils import strip_speculative_padding

from oc_backend import allocate_bitmask


def grammar_bitmask(
    original: Callable[..., Any],
    self: Any,
    requests: dict[str, Any],
    structured_output_request_ids: list[str],
    scheduled_spec_decode_tokens: dict[str, list[int]],
) -> Any:
    """A request whose reasoning ends among its drafts on a tool call's first token is left to vLLM's loop.

    So is one that ignores EOS and has drafts.
    """
    backend, ids = getattr(self, "oc_backend", None), structured_output_request_ids
    if backend is None or not ids:
        return original(self, requests, ids, scheduled_spec_decode_tokens)
    if backend.bitmask is None:  # vLLM's own answer shows how many rows it gives a request.
        backend.stride = len(original(self, requests, ids[:1], scheduled_spec_decode_tokens))
        most_rows = self.vllm_config.scheduler_config.max_num_seqs * backend.stride
        backend.bitmask = allocate_bitmask(most_rows, backend.vocab_size)
    stride = backend.stride
    drafts = [scheduled_spec_decode_tokens.get(each, ()) for each in ids] if stride > 1 else None
    may_reason = self.reasoner_cls is not None and not self.enable_in_reasoning
    guides, starts, unusual = [None] * len(ids), [0] * len(ids), []
    # While a request reasons, its rows allow all but the tokens that would end reasoning with an invalid start.
    banning: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, each in enumerate(ids):
        request = requests[each]
        state = request.structured_output_request
        if may_reason and not state.reasoning_ended:
            if state.masked_reasoning_end_ids is not None and not (drafts and drafts[index]):
                banning[state.masked_reasoning_end_ids].append(index * stride)
                continue
            tokens = strip_speculative_padding(drafts[index]) if drafts else ()
            start, first_masked = self._get_constraint_bounds(request, tokens)
            if start != first_masked:
                unusual.append(index)
                continue
            if start:
                banning[self._masked_reasoning_ends(request)] += range(index * stride, index * stride + start)
            if start > len(tokens):
                continue
            starts[index] = start
        grammar = state.grammar
        if grammar.runs_on and drafts:
            unusual.append(index)
        elif not grammar.is_terminated():
            guides[index] = grammar.guide
    if drafts:
        drafts[0] = [*drafts[0], *[-1] * (stride - 1 - len(drafts[0]))]  # The longest list sets the stride.
    bitmask = backend.bitmask[: len(ids) * stride]
    backend.service.fill(guides, bitmask, drafts, starts)
    for banned, rows in banning.items():
        _ban(bitmask, rows, banned)
    if unusual:
        theirs = original(self, requests, [ids[index] for index in unusual], scheduled_spec_decode_tokens)
        bitmask.reshape(len(ids), stride, -1)[unusual] = theirs.reshape(len(unusual), stride, -1)
    return bitmask


def _ban(bitmask: Any, rows: list[int], tokens: tuple[int, ...]) -> None:
    words, chosen = bitmask.view(np.uint32), np.array(rows)
    for token in tokens:
        words[chosen, token // 32] &= ~np.uint32(1 << token % 32)
