"""The Triton kernels on a GPU, against the memory bound and plain torch. It needs no peer and no vocabulary.

So the masks are made up, in the shapes that JSON has. The bound is the time in which the device, at the rate of its own
`fill_`, would write every 32-byte sector with a denied logit and read each of those that also has an allowed one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
from oc_backend.triton_kernels import bitmask as triton_masks
from triton.testing import do_bench

import oc_backend as oc
from benchmarks.measuring import table
from oc_backend.core.api import torch_masks
from oc_backend.core.api.compact.receiver import Receiver
from oc_backend.core.api.compact.sender import Sender

# The share of the rows, and of the tokens that each allows: keys and punctuation, strings, numbers, whitespace.
_SHAPES = [(0.45, 0.0), (0.4, 0.97), (0.1, 0.009), (0.05, 0.003)]
_FLIPS, _SECTOR = 8, 32


class Plan(NamedTuple):
    device: str
    width: int
    counts: tuple[int, ...]
    blocks: tuple[int, ...]
    warps: tuple[int, ...]


ON_A_GPU = Plan("cuda", 128_256, (1, 32, 256, 1280), (1024, 2048, 4096, 8192, 16384), (2, 4, 8))
REHEARSAL = Plan("cpu", 4128, (1, 4), (2048, 4096), (4,))


def _microseconds(job: Callable[[], Any], device: str) -> float:
    if device == "cuda":
        return float(do_bench(job, warmup=10, rep=50, return_mode="median")) * 1000
    started = perf_counter()
    job()
    return (perf_counter() - started) * 1e6


class Case:
    def __init__(self, plan: Plan, count: int, dtype: torch.dtype) -> None:
        random = np.random.default_rng(count)
        shares, densities = np.array(_SHAPES).T
        allowed = (random.random((len(shares), plan.width)) < densities[:, None])[random.choice(4, count, p=shares)]
        allowed[np.arange(count)[:, None], random.integers(plan.width, size=(count, _FLIPS))] ^= True
        bitmask = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
        sectors = allowed.reshape(count, -1, _SECTOR // dtype.itemsize)
        self.share_moved = float((~sectors.all(2)).mean() + (sectors.any(2) & ~sectors.all(2)).mean())
        self.logits = torch.zeros(count, plan.width, dtype=dtype, device=plan.device)
        self.bitmask = torch.from_numpy(bitmask).to(plan.device)
        sender, self.receiver = Sender(plan.width, oc.Limits().device_bytes), Receiver()
        sender.begin(count)
        sender.put(0, bitmask)
        self.masks = sender.finish()
        store = self.receiver.store
        store.receive(self.masks)
        tasks, work = store.work(self.masks)
        bases, work_there = (torch_masks.on_device(each, self.logits.device) for each in (store.rows, work))
        self.compact = self.logits, bases, work_there, tasks, None

    def jobs(self) -> dict[str, Callable[[], Any]]:
        return {
            "compact": partial(triton_masks.apply_compact, *self.compact),
            "compact, with its copy": partial(self.receiver.apply_on_device, self.logits, self.masks, None, None),
            "dense": partial(triton_masks.apply_dense, self.logits, self.bitmask, None, None, len(self.logits), False),
            "plain torch": partial(torch_masks.apply_compact, *self.compact),
        }


def run(plan: Plan) -> str:
    large = torch.empty(plan.counts[-1], 2 * plan.width, device=plan.device)
    rate = large.nbytes / _microseconds(partial(large.fill_, 1), plan.device)
    rows, trials = [], []
    for dtype, count in product((torch.bfloat16, torch.float32), plan.counts):
        case = Case(plan, count, dtype)
        times = {name: _microseconds(job, plan.device) for name, job in case.jobs().items()}
        bound = case.share_moved * case.logits.nbytes / rate
        rows.append([str(dtype), count, *times.values(), bound, f"{times['compact'] / bound:.2f}x"])
    cases = [Case(plan, plan.counts[-2], dtype).jobs()["compact"] for dtype in (torch.bfloat16, torch.float32)]
    for block, warps in product(plan.blocks, plan.warps):
        with mock.patch.multiple(triton_masks, BLOCK=block, WARPS=warps):
            trials.append([block, warps, *(_microseconds(job, plan.device) for job in cases)])
    return (
        f"{plan.width:,} logits a row, in µs. The device fills {rate / 1000:,.0f} GB/s.\n\n"
        f"{table(['dtype', 'rows', *times, 'bound', 'compact to bound'], rows)}\n\n"
        f"The compact kernel on {plan.counts[-2]} rows with other settings, in µs. "
        f"It ships with {triton_masks.BLOCK} and {triton_masks.WARPS}.\n\n"
        f"{table(['BLOCK', 'WARPS', 'bfloat16', 'float32'], trials)}"
    )
