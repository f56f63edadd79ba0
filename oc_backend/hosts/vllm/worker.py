"""In each worker: applies the masks with our kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from vllm.logger import init_logger

from oc_backend import apply_bitmask
from oc_backend.hosts.vllm.config import Process

logger = init_logger("vllm.oc_backend")


def apply(
    original: Callable[..., None],
    self: Any,
    logits: Any,
    input_batch: Any,
    grammar_req_ids: list[str],
    grammar_bitmask: Any,
) -> None:
    """A request's logits start at `cu_num_logits`, which only the device knows once drafts have been trimmed."""
    if not Process.has_worker or not grammar_req_ids:
        return original(self, logits, input_batch, grammar_req_ids, grammar_bitmask)
    logger.info_once("This worker applies masks with the oc kernel")
    places = {name: place for place, name in enumerate(input_batch.req_ids)}
    indices = [places[name] for name in grammar_req_ids]
    if logits.is_cuda:  # The kernel reads both straight from vLLM's pinned buffers.
        requests, masks = self.logits_indices.copy_to_uva(indices), self.grammar_bitmask.copy_to_uva(grammar_bitmask)
    else:
        requests, masks = torch.tensor(indices, dtype=torch.int32), grammar_bitmask
    rows = requests
    if self.mask_stride > 1 or len(logits) != len(places):
        bounds = input_batch.cu_num_logits
        rows = bounds[requests, None] + torch.arange(self.mask_stride, dtype=bounds.dtype, device=bounds.device)
        rows = torch.where(rows < bounds[requests + 1, None], rows, -1).flatten()
    apply_bitmask(logits, masks, rows, torch.arange(len(rows), dtype=torch.int32, device=logits.device))
