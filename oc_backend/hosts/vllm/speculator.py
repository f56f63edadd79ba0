"""vLLM's speculative method `oc`, as the workers see it.

vLLM has a speculator propose in the worker, but guides live in the engine. So the engine drafts (see `drafting`), the
drafts reach every worker with the schedule, and the speculator only holds the place.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu.spec_decode.speculator import BaseSpeculator

from oc_backend.hosts.vllm.config import drafts_are_ours

NO_DRAFT = -1


class Speculator(BaseSpeculator):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, device: torch.device) -> None:
        shape = vllm_config.scheduler_config.max_num_seqs, vllm_config.speculative_config.num_speculative_tokens
        self._placeholders = torch.zeros(shape, dtype=torch.int64, device=device)

    def init_cudagraph_manager(self, cudagraph_mode: Any) -> None:
        """It runs nothing on the device."""

    def capture(self) -> None:
        """It runs nothing on the device."""

    def propose(self, input_batch: Any, *arguments: Any, **keywords: Any) -> torch.Tensor:
        return self._placeholders[: input_batch.num_reqs].zero_()


def load_drafts(original: Callable[..., None], self: Any, scheduler_output: Any) -> None:
    """Put the scheduled drafts where the model runner expects those of its speculator."""
    original(self, scheduler_output)
    if not drafts_are_ours(self.vllm_config):
        return
    states = self.req_states
    width = states.draft_tokens.shape[1]
    rows = [
        [states.req_id_to_index[name], *tokens, *[NO_DRAFT] * (width - len(tokens))]
        for name, tokens in scheduler_output.scheduled_spec_decode_tokens.items()
        if tokens[0] != NO_DRAFT  # The scheduler pads a request that has just come in.
    ]
    if rows:
        sent = async_tensor_h2d(rows, self.device, torch.int64)
        states.draft_tokens[sent[:, 0]] = sent[:, 1:].to(states.draft_tokens.dtype)
