"""Applies masks to logits on a GPU: whole bitmask rows, or base rows with a few tokens flipped.

A store under a per-element predicate cannot be vectorised. So the kernels decide for 16 bytes of logits at a time: a
group that is all allowed is never touched, one that is all denied is written without being read, and only a mixed one
is read and blended. Every access to the logits is then 128 bits wide, given aligned rows.

`core/api/torch_masks.py` has the same two functions, and says what they take. Neither waits for the device.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl

from oc_backend.core.api.compact.store import TASK_INTS

BLOCK = 4096
WARPS = 4


@triton.jit  # type: ignore[untyped-decorator]
def _mask_block(  # type: ignore[no-untyped-def]
    row, width, packed, BLOCK: tl.constexpr, GROUP: tl.constexpr, BLEND: tl.constexpr
):
    """Masks this program's block of a row of logits with its `packed` words. `GROUP` logits make 16 bytes."""
    start = tl.program_id(1) * BLOCK
    block = row + start
    denied = tl.full((), float("-inf"), tl.float32).to(row.dtype.element_ty)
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


@triton.jit(  # type: ignore[untyped-decorator]
    do_not_specialize=["logits_height", "bitmask_height"],
    do_not_specialize_on_alignment=["rows", "mask_rows"],
)
def mask_dense(  # type: ignore[no-untyped-def]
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
    """Program `(i, j)` masks columns `j * BLOCK` onward for the pair `i`."""
    pair = tl.program_id(0)
    row = (pair if rows is None else tl.load(rows + pair)).to(tl.int64)
    mask_row = row if mask_rows is None else tl.load(mask_rows + pair).to(tl.int64)
    if (row >= 0) & (row < logits_height) & (mask_row >= 0) & (mask_row < bitmask_height):
        word = tl.program_id(1) * (BLOCK // 32) + tl.arange(0, BLOCK // 32)
        packed = tl.load(bitmask + mask_row * bitmask_stride + word, mask=word < words, other=0)
        _mask_block(logits + row * logits_stride, width, packed, BLOCK, GROUP, BLEND)


@triton.jit(do_not_specialize=["height"], do_not_specialize_on_alignment=["bounds"])  # type: ignore[untyped-decorator]
def mask_compact(  # type: ignore[no-untyped-def]
    logits,
    bases,
    work,
    bounds,
    height,
    logits_stride,
    width,
    words,
    BLOCK: tl.constexpr,
    GROUP: tl.constexpr,
    TASK_INTS: tl.constexpr,
):
    """Program `(i, j)` masks columns `j * BLOCK` onward for the task `i`, whose fields `store.pyx` names."""
    task = work + tl.program_id(0) * TASK_INTS
    place, position, base = tl.load(task), tl.load(task + 1), tl.load(task + 2)
    item = tl.load(task + 3)
    end_item = item + tl.load(task + 4)
    if bounds is None:
        row = place.to(tl.int64)
        end_row = height.to(tl.int64)
    else:
        row = tl.load(bounds + place).to(tl.int64) + position
        end_row = tl.minimum(tl.load(bounds + place + 1).to(tl.int64), height.to(tl.int64))
    if row < end_row:
        word = tl.program_id(1) * (BLOCK // 32) + tl.arange(0, BLOCK // 32)
        if base < 0:
            packed = tl.load(work + item + word, mask=word < words, other=0)
        else:
            packed = tl.load(bases + base.to(tl.int64) * words + word, mask=word < words, other=0)
        while item < end_item:
            token = tl.load(work + item)
            packed ^= (word == token >> 5).to(tl.int32) << (token & 31)
            item += 1
        _mask_block(logits + row * logits_stride, width, packed, BLOCK, GROUP, True)


def apply_dense(
    logits: torch.Tensor,
    bitmask: torch.Tensor,
    rows: torch.Tensor | None,
    mask_rows: torch.Tensor | None,
    count: int,
    repeats: bool,
) -> None:
    """Two programs that blend one row could undo each other's work, so with `repeats` the kernel only writes `-inf`."""
    height, width = logits.shape
    with torch.cuda.device_of(logits):
        mask_dense[count, triton.cdiv(width, BLOCK)](
            logits,
            bitmask,
            None if rows is None else rows.contiguous(),
            None if mask_rows is None else mask_rows.contiguous(),
            height,
            bitmask.shape[0],
            logits.stride(0),
            bitmask.stride(0),
            width,
            bitmask.shape[1],
            BLOCK=BLOCK,
            GROUP=16 // logits.element_size(),
            BLEND=not repeats,
            num_warps=WARPS,
        )


def apply_compact(
    logits: torch.Tensor, bases: torch.Tensor, work: torch.Tensor, count: int, bounds: torch.Tensor | None
) -> None:
    height, width = logits.shape
    with torch.cuda.device_of(logits):
        mask_compact[count, triton.cdiv(width, BLOCK)](
            logits,
            bases,
            work,
            None if bounds is None else bounds.contiguous(),
            height,
            logits.stride(0),
            width,
            bases.shape[1],
            BLOCK=BLOCK,
            GROUP=16 // logits.element_size(),
            TASK_INTS=TASK_INTS,
            num_warps=WARPS,
        )
