"""vLLM's CPU worker, with plain torch in place of its compiled operations."""

from __future__ import annotations

from typing import Any

import vllm.v1.worker.cpu.shm  # noqa: F401  # isort: skip  (it must patch torch before the rest of vLLM loads)
import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from vllm import _cpu_ops
from vllm.v1.sample.ops import topk_topp_sampler
from vllm.v1.worker import cpu_worker
from vllm.v1.worker.gpu.sample import gumbel
from vllm.v1.worker.gpu.spec_decode import rejection_sampler_utils

_WHOLE_VOCABULARY = 65536


class Worker(cpu_worker.CPUWorker):  # type: ignore[misc]
    """Naming this class makes each worker process import the replacements below."""


def _store(key: Any, value: Any, key_cache: Any, value_cache: Any, slot_mapping: Any, *_: Any, **__: Any) -> None:
    used = slot_mapping >= 0
    block, offset = slot_mapping[used] // key_cache.shape[2], slot_mapping[used] % key_cache.shape[2]
    for cache, new in ((key_cache, key), (value_cache, value)):
        cache[block, :, offset] = new[: len(used)][used]


def _attend(**given: Any) -> None:
    bounds = given["query_start_loc"].tolist()
    for table, length, first, end in zip(
        given["block_table"], given["seq_lens"].tolist(), bounds, bounds[1:], strict=False
    ):
        if first < end:
            blocks = table[: (length - 1) // given["key_cache"].shape[2] + 1].long()
            key, value = (
                given[name][blocks].movedim(1, 0).flatten(1, 2)[:, :length] for name in ("key_cache", "value_cache")
            )
            visible = torch.arange(length) <= torch.arange(length - (end - first), length)[:, None]
            heads = torch.nn.functional.scaled_dot_product_attention(
                given["query"][None, first:end].movedim(2, 1),
                key[None],
                value[None],
                visible,
                scale=given["scale"],
                enable_gqa=True,
            )
            given["output"][first:end] = heads[0].movedim(0, 1)


def _splat(self: Any, kind: Any, scalar: Any, original: Any = interpreter.InterpreterBuilder.create_splat) -> Any:
    """Triton 3.9's interpreter gives a scalar comparison the type of its operands."""
    return original(
        self, kind, interpreter.TensorHandle(scalar.data, tl.int1) if scalar.data.dtype == np.bool_ else scalar
    )


def _use_one_block(launcher: Any, sizes: set[int]) -> None:
    """The interpreter's cost is per program, and these block sizes are constants in the launcher's code."""
    function = getattr(launcher, "__wrapped__", launcher)
    constants = [
        _WHOLE_VOCABULARY if type(each) is int and each in sizes else each for each in function.__code__.co_consts
    ]
    function.__code__ = function.__code__.replace(co_consts=tuple(constants))


_cpu_ops.cpu_attn_reshape_and_cache = _store
_cpu_ops.cpu_attention_with_kv_cache = _attend
_cpu_ops.cpu_attn_get_scheduler_metadata = lambda **_: None
cpu_worker.get_worker_memory_nodes = lambda _: [0]
torch.ops._C.init_cpu_memory_env = lambda _: None
torch.ops._C.gelu_new = None  # GPT-2 looks it up, and then runs the native one.
topk_topp_sampler.apply_top_k_top_p_cpu = topk_topp_sampler.apply_top_k_top_p_pytorch
interpreter.InterpreterBuilder.create_splat = _splat
_use_one_block(gumbel.gumbel_sample, {1024})
_use_one_block(rejection_sampler_utils.rejection_sample, {1024, 8192})
