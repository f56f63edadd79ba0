"""Applying real masks to logits: on the CPU, and on a GPU if there is one, with the copy to the device included."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import xgrammar

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.measuring import in_turns, ratio, table
from oc_backend.core.api.compact.receiver import Receiver
from oc_backend.core.api.compact.sender import Sender

_SENDER, _RECEIVER = Sender(tokens.LLAMA, oc.Limits().device_bytes), Receiver()


def _real_masks(settings: Namespace, count: int) -> Any:
    compiler, rows = oc.Compiler(tokens.vocabulary()), []
    for case in cases.schemas(settings, 60):
        with suppress(oc.ConstraintError):
            guide = compiler.json_schema(case.spec).guide()
            for token in tokens.encoding().encode_ordinary("".join(case.texts[:1]))[:100]:
                rows.append(oc.allocate_bitmask(1, tokens.LLAMA))
                guide.fill_bitmask(rows[-1], 0)
                if not guide.advance(token):
                    break
    return np.concatenate(rows)[np.random.default_rng(settings.seed).integers(len(rows), size=count)]


def _vllm_kernel(logits: Any, pinned: Any) -> Callable[[], Any]:
    from vllm.v1.worker.gpu.structured_outputs import _apply_grammar_bitmask_kernel as kernel

    rows, width = logits.shape
    bounds = torch.arange(rows + 1, dtype=torch.int32, device="cuda")

    def launch() -> None:
        masks = pinned.to("cuda", non_blocking=True)
        kernel[rows, -(-width // 8192)](logits, width, bounds, bounds, masks, masks.stride(0), width, MASK_STRIDE=1)

    return launch


def _jobs(logits: Any, masks: Any) -> dict[str, Callable[[], Any]]:
    host = masks.pin_memory() if logits.is_cuda else masks
    _SENDER.begin(len(masks))
    _SENDER.put(0, masks)
    compact = _SENDER.finish()
    _RECEIVER.store.receive(compact)
    jobs = {
        "oc": lambda: oc.apply_bitmask(logits, host.to(logits.device, non_blocking=True)),
        "oc, compact": lambda: _RECEIVER.apply(logits, compact),
        "xgrammar": lambda: xgrammar.apply_token_bitmask_inplace(logits, host.to(logits.device, non_blocking=True)),
    }
    if logits.is_cuda and find_spec("vllm"):
        jobs["vLLM"] = _vllm_kernel(logits, host)
    jobs["plain fill"] = partial(logits.fill_, 0)
    return {name: partial(_waited_for, job) for name, job in jobs.items()} if logits.is_cuda else jobs


def _waited_for(job: Callable[[], Any]) -> None:
    job()
    torch.cuda.synchronize()


def run(settings: Namespace) -> str:
    torch.set_num_threads(1)
    masks, tables = torch.from_numpy(_real_masks(settings, 1024)), []
    for device, dtype in [("cpu", torch.float32), *[("cuda", torch.bfloat16)] * torch.cuda.is_available()]:
        rows = []
        for count in (1, 32, 256, 1024):
            logits = torch.zeros((count, tokens.LLAMA), dtype=dtype, device=device)
            # A few rows would be one mask's luck, so small batches go through many.
            runs = [in_turns(_jobs(logits, masks[at : at + count]), 5) for at in range(0, max(count, 128), count)]
            times = {name: float(np.mean([each[name] for each in runs])) for name in runs[0]}
            rows.append([count, *times.values(), ratio(times["oc"], list(times.values())[2:-1])])
        place = torch.cuda.get_device_name() if device == "cuda" else "one CPU core"
        tables.append(f"On {place}, {dtype}, in µs:\n\n{table(['rows', *times, 'ratio'], rows)}")
    return "\n\n".join(tables)
