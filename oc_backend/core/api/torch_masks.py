"""Applies masks on any torch device, with plain operations that never wait for it. All tensors are on that device.

This serves devices without Triton, and is what the Triton kernels are checked against.
"""

from __future__ import annotations

from typing import Any

import torch

from oc_backend.core.api.compact.masks import MOST_FLIPS
from oc_backend.core.api.compact.store import TASK_INTS

_CELLS_AT_ONCE = 1 << 23  # Unpacking takes nine bytes for each logit, so a large batch goes in pieces.


def on_device(values: Any, device: torch.device) -> torch.Tensor:
    """Host values go through an int32 copy of their own, so the caller may overwrite them while a transfer waits."""
    is_cuda = device.type == "cuda"
    if isinstance(values, torch.Tensor) and (values.device == device or not values.is_cpu):
        return values.to(device, non_blocking=is_cuda)
    shape = getattr(values, "shape", (len(values),))
    staged = torch.empty(shape, dtype=torch.int32, device="cpu", pin_memory=is_cuda)
    staged.numpy()[...] = values.numpy() if isinstance(values, torch.Tensor) else values
    return staged.to(device, non_blocking=is_cuda)


def _mask(logits: torch.Tensor, packed: torch.Tensor, rows: torch.Tensor, is_wanted: torch.Tensor) -> None:
    """Masks row `rows[i]` with `packed[i]` where that is wanted. Those rows are distinct."""
    (height, width), device = logits.shape, logits.device
    words = (width + 31) // 32
    allowed = torch.full((height + 1, words), -1, dtype=torch.int32, device=device)  # The last row takes the unwanted.
    allowed[torch.where(is_wanted, rows, height)] = torch.nn.functional.pad(packed, (0, words - packed.shape[1]))
    shifts, piece = torch.arange(32, dtype=torch.int32, device=device), max(_CELLS_AT_ONCE // width, 1)
    for first in range(0, height, piece):
        end = min(first + piece, height)
        denied = (allowed[first:end, :, None] >> shifts) & 1 == 0
        logits.detach()[first:end].masked_fill_(denied.flatten(1)[:, :width], -torch.inf)


def apply_dense(
    logits: torch.Tensor,
    bitmask: torch.Tensor,
    rows: torch.Tensor | None,
    mask_rows: torch.Tensor | None,
    count: int,
    repeats: bool,
) -> None:
    """As `apply_bitmask`, for `count` pairs. With `repeats`, some row of the logits is in more than one."""
    if not len(bitmask) or not len(logits):
        return
    rows = torch.arange(count, device=logits.device) if rows is None else rows.long()
    mask_rows = rows if mask_rows is None else mask_rows.long()
    is_wanted = (rows >= 0) & (rows < len(logits)) & (mask_rows >= 0) & (mask_rows < len(bitmask))
    packed = bitmask[torch.where(is_wanted, mask_rows, 0)]
    for pairs in [slice(pair, pair + 1) for pair in range(count)] if repeats else [slice(None)]:
        _mask(logits, packed[pairs], rows[pairs], is_wanted[pairs])


def apply_compact(
    logits: torch.Tensor, bases: torch.Tensor, work: torch.Tensor, count: int, bounds: torch.Tensor | None
) -> None:
    """`count` and `work` are from `Store.work`, and `bases` is a copy of that store's rows."""
    places, positions, base, items, flips = work[: count * TASK_INTS].view(count, TASK_INTS).long().unbind(1)

    def first_items(length: int) -> torch.Tensor:
        return work[(items[:, None] + torch.arange(length, device=work.device)).clamp(max=len(work) - 1)]

    packed = torch.where(base[:, None] < 0, first_items(bases.shape[1]), bases[base.clamp(min=0)])
    is_flip = torch.arange(MOST_FLIPS, device=work.device) < flips[:, None]
    tokens = torch.where(is_flip, first_items(MOST_FLIPS), 0)
    packed ^= torch.zeros_like(packed).scatter_add_(1, (tokens >> 5).long(), is_flip.int() << (tokens & 31))
    if bounds is None:
        _mask(logits, packed, places, places < len(logits))
    else:
        rows = bounds[places] + positions
        _mask(logits, packed, rows, rows < bounds[places + 1].clamp(max=len(logits)))
