"""In the engine core: one call for each batch of masks, which gives the rows that vLLM's own loop would."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from typing import Any

from vllm.v1.structured_output.utils import strip_speculative_padding

from oc_backend import allocate_bitmask
from oc_backend.core.api.compact.store import Store
from oc_backend.hosts.service import Service
from oc_backend.hosts.vllm.features import KERNEL, PLUGIN


class Batches:
    """What an engine keeps from one batch to the next. vLLM gives each request `stride` rows."""

    def __init__(self, service: Service, stride: int, most_requests: int) -> None:
        self.service, self.stride = service, stride
        self.sender = service.sender()
        self.store = Store() if KERNEL in PLUGIN.fallbacks else None  # Then the workers take only whole rows.
        self.bitmask = self.store and allocate_bitmask(most_requests * stride, service.vocabulary.size)

    def finish(self, started: float) -> Any:
        masks = self.sender.finish()
        if self.store is None:
            self.service.filled(started, masks.rows, masks.nbytes)
            return masks
        self.store.receive(masks)
        bitmask = self.store.expand(masks, self.bitmask)
        self.service.filled(started, masks.rows, bitmask.nbytes)
        return bitmask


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
    if backend.batches is None:  # vLLM's own answer shows how many rows it gives a request.
        stride = len(original(self, requests, ids[:1], scheduled_spec_decode_tokens))
        backend.batches = Batches(backend.service, stride, self.vllm_config.scheduler_config.max_num_seqs)
    started, stride, sender = perf_counter(), backend.batches.stride, backend.batches.sender
    drafts = [scheduled_spec_decode_tokens.get(each, ()) for each in ids] if stride > 1 else None
    # A request is scheduled only once its grammar is there, and asking through the property costs more than a mask.
    states = [requests[each].structured_output_request for each in ids]
    guides, starts, unusual = [state._grammar.masking_guide for state in states], None, set[int]()
    # While a request reasons, its rows allow all but the tokens that would end reasoning with an invalid start.
    banning: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    if self.reasoner_cls is not None and not self.enable_in_reasoning:
        starts = [0] * len(ids)
        for index, state in enumerate(states):
            if state.reasoning_ended:
                continue
            if state.masked_reasoning_end_ids is not None and not (drafts and drafts[index]):
                banning[state.masked_reasoning_end_ids].append(index * stride)
                guides[index] = None
                continue
            request, tokens = requests[ids[index]], strip_speculative_padding(drafts[index]) if drafts else ()
            starts[index], first_masked = self._get_constraint_bounds(request, tokens)
            if starts[index] != first_masked:
                unusual.add(index)
            elif first_masked:
                banning[self._masked_reasoning_ends(request)] += range(index * stride, index * stride + first_masked)
            if first_masked > len(tokens):
                guides[index] = None
    if drafts:
        unusual.update(index for index, state in enumerate(states) if state._grammar.runs_on and guides[index])
    for index in unusual:
        guides[index] = None
    sender.begin(len(ids), stride)
    sender.fill(guides, drafts, starts)
    for banned, rows in banning.items():
        sender.ban(rows, banned)
    if unusual:
        theirs = original(self, requests, [ids[index] for index in unusual], scheduled_spec_decode_tokens)
        for index, block in zip(unusual, theirs.reshape(len(unusual), stride, -1), strict=True):
            sender.put(
                index * stride, block[: len(drafts[index]) + 1] if drafts else block
            )  # It leaves the rest stale.
    return backend.batches.finish(started)
