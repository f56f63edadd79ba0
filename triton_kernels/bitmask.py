"""Applies packed masks to logits on a GPU.

A store under a per-element predicate cannot be vectorised. So the kernel decides for 16 bytes of logits at a time: a
group that is all allowed is never touched, one that is all denied is written without being read, and only a mixed one
is read and blended. Every access to the logits is then 128 bits wide, given aligned rows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
import triton
import triton.language as tl

if TYPE_CHECKING:
    from oc_backend.core.api.bitmask import Array, Rows

BLOCK = 4096
WARPS = 4


@triton.jit(  # type: ignore[untyped-decorator]
    do_not_specialize=["logits_height", "bitmask_height"],
    do_not_specialize_on_alignment=["rows", "mask_rows"],
)
def mask_logits(  # type: ignore[no-untyped-def]
    logits,
    bitmask,
    rows,
    mask_rows,
    logits_height,
    bitmask_height,
    logits_stride,
    bitmask_stride,
    width,
    words,
    BLOCK: tl.constexpr,
    GROUP: tl.constexpr,
    BLEND: tl.constexpr,
):
    """Program `(i, j)` masks columns `j * BLOCK` onward for the pair `i`. `GROUP` logits make 16 bytes."""
    pair = tl.program_id(0)
    row = (pair if rows is None else tl.load(rows + pair)).to(tl.int64)
    mask_row = row if mask_rows is None else tl.load(mask_rows + pair).to(tl.int64)
    if (row >= 0) & (row < logits_height) & (mask_row >= 0) & (mask_row < bitmask_height):
        start = tl.program_id(1) * BLOCK
        block = logits + row * logits_stride + start
        word = tl.program_id(1) * (BLOCK // 32) + tl.arange(0, BLOCK // 32)
        packed = tl.load(bitmask + mask_row * bitmask_stride + word, mask=word < words, other=0)
        denied = tl.full((), float("-inf"), tl.float32).to(logits.dtype.element_ty)
        if BLEND and start + BLOCK <= width:
            full: tl.constexpr = (1 << GROUP) - 1
            shifts = tl.arange(0, 32 // GROUP) * GROUP
            bits = tl.reshape((packed[:, None] >> shifts[None, :]) & full, (BLOCK // GROUP,))[:, None]
            lane = tl.arange(0, GROUP)[None, :]
            groups = block + tl.arange(0, BLOCK // GROUP)[:, None] * GROUP + lane
            old = tl.load(groups, mask=(bits != 0) & (bits != full))
            tl.store(groups, tl.where((bits >> lane) & 1 != 0, old, denied), mask=bits != full)
        else:
            allowed = tl.reshape((packed[:, None] >> tl.arange(0, 32)[None, :]) & 1, (BLOCK,))
            column = tl.arange(0, BLOCK)
            tl.store(block + column, denied, mask=(allowed == 0) & (start + column < width))


def launch(
    logits: torch.Tensor, bitmask: Array, rows: Rows | None, mask_rows: Rows | None, count: int, repeats: bool
) -> None:
    """Queues the kernel for `count` checked pairs, without waiting for the device.

    Two programs that blend one row could undo each other's work, so with `repeats` the kernel only ever writes `-inf`.
    """
    height, width = logits.shape
    if count == 0 or width == 0:
        return
    with torch.cuda.device_of(logits):
        masks = _on_device(bitmask, logits.device)
        mask_logits[count, triton.cdiv(width, BLOCK)](
            logits,
            masks,
            None if rows is None else _on_device(rows, logits.device).contiguous(),
            None if mask_rows is None else _on_device(mask_rows, logits.device).contiguous(),
            height,
            masks.shape[0],
            logits.stride(0),
            masks.stride(0),
            width,
            masks.shape[1],
            BLOCK=BLOCK,
            GROUP=16 // logits.element_size(),
            BLEND=not repeats,
            num_warps=WARPS,
        )


def _on_device(values: Any, device: torch.device) -> torch.Tensor:
    """Host values go through a pinned copy of their own, so the caller may overwrite them while the transfer waits."""
    if isinstance(values, torch.Tensor) and (values.device == device or not values.is_cpu):
        return values.to(device, non_blocking=True)
    shape = getattr(values, "shape", (len(values),))
    staged = torch.empty(shape, dtype=torch.int32, device="cpu", pin_memory=device.type == "cuda")
    staged.numpy()[...] = values.numpy() if isinstance(values, torch.Tensor) else values
    return staged.to(device, non_blocking=True)
