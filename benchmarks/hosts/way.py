"""A step's masks on their whole way under vLLM: from `grammar_bitmask`, through its message queue, to the point where a
worker process would launch its kernel.

The worker runs vLLM's code for a GPU, or ours, on host buffers that stand for pinned ones. No kernel runs, and nothing
crosses PCIe. Each sequence has a schema of its own, and all its drafts are right. The vocabulary is Llama 3's.
"""

from __future__ import annotations

import multiprocessing
import os
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import distribution
from statistics import mean, median
from time import perf_counter
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import torch
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import TikTokenConverter

from benchmarks import cases, tokens
from benchmarks.hosts.engines import best_settings, vllm_manager, vllm_request
from benchmarks.measuring import ratio, table
from oc_backend.core.api import kernels
from oc_backend.core.api.compact.receiver import Receiver
from oc_backend.hosts.vllm import register
from oc_backend.hosts.vllm.features import PLUGIN

_MOST, _STEPS, _BACKENDS = 256, 24, ("oc", "xgrammar", "guidance")


class Sequence(NamedTuple):
    spec: str
    ids: list[int]


class _HostBuffer:
    def __init__(self, size: Any, dtype: torch.dtype) -> None:
        self.cpu = torch.zeros(size, dtype=dtype)
        self.np = self.cpu.numpy()

    def uva(self, count: int) -> torch.Tensor:
        return self.cpu[:count]


def _work(size: int, pipe: Any) -> None:
    """Told a batch's names and stride, it answers each of the batch's steps with the time of the launch."""
    from vllm.distributed.device_communicators.shm_broadcast import MessageQueue
    from vllm.v1.worker.gpu import buffer_utils, structured_outputs

    from oc_backend.hosts.vllm import worker

    launches: list[float] = []

    def launch(*_: Any, **__: Any) -> None:
        launches.append(perf_counter())

    kernel = type("Kernel", (), {"__getitem__": lambda *_: launch, "apply_compact": launch})()
    mock.patch.object(structured_outputs, "_apply_grammar_bitmask_kernel", kernel).start()
    mock.patch.multiple(buffer_utils, UvaBuffer=_HostBuffer, NonUvaBuffer=_HostBuffer).start()
    mock.patch.object(kernels, "choose", lambda *_: kernel).start()
    mock.patch.object(Receiver, "apply", Receiver.apply_on_device).start()
    applier = structured_outputs.StructuredOutputsWorker(size, 1)
    stock, logits = type(applier).apply_grammar_bitmask.__wrapped__, torch.empty(5 * _MOST, size, dtype=torch.bfloat16)

    def sample_tokens(output: Any) -> None:
        applier.apply_grammar_bitmask(logits, batch, output.structured_output_request_ids, output.grammar_bitmask)

    model = SimpleNamespace(dtype=logits.dtype, get_vocab_size=lambda: size)
    rank = SimpleNamespace(sample_tokens=sample_tokens, model_runner=SimpleNamespace(structured_outputs_worker=applier))
    wrapper = SimpleNamespace(worker=rank, vllm_config=SimpleNamespace(model_config=model))
    worker.start(wrapper)
    queue = MessageQueue.create_from_handle(pipe.recv(), 0)
    queue.wait_until_ready()
    while order := pipe.recv():
        backend, names, applier.mask_stride = order
        bounds = torch.arange(len(names) + 1, dtype=torch.int32) * applier.mask_stride
        batch = SimpleNamespace(req_ids=names, cu_num_logits=bounds)
        pipe.send(None)
        for _ in range(_STEPS):
            (output,) = queue.dequeue(indefinite=True)[2]
            if backend == "oc":
                wrapper.sample_tokens(output)
            else:
                stock(applier, logits, batch, output.structured_output_request_ids, output.grammar_bitmask)
            pipe.send(launches.pop())


def _llama_tokenizer() -> Any:
    specials = [f"<|special{number}|>" for number in range(tokens.SPECIALS)]
    converted = TikTokenConverter(
        str(distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model")),
        extra_special_tokens=specials,
    ).converted()
    return PreTrainedTokenizerFast(tokenizer_object=converted, eos_token=specials[-1])


def _sequences(settings: Namespace, tokenizer: Any, managers: Iterable[Any]) -> list[Sequence]:
    """Those that every backend takes. Each starts at a place of its own, as requests come at different times."""
    found: list[Sequence] = []
    for case in cases.distinct_schemas(settings, 4 * _MOST):
        ids = tokenizer.encode("".join(case.texts[:1]), add_special_tokens=False)
        with suppress(AttributeError):  # A refusal stands in the grammar's place.
            grammars = (vllm_request(each, "", case.spec).structured_output_request.grammar for each in managers)
            if len(ids) > _STEPS + 4 and all(each.validate_tokens(ids) == ids for each in grammars):
                found.append(Sequence(case.spec, ids))
        if len(found) == _MOST:
            break
    return found


def _pass(manager: Any, sequences: list[Sequence], drafts: int, queue: Any, pipe: Any) -> list[float]:
    """The microseconds of each step."""
    from vllm.v1.core.sched.output import GrammarOutput

    requests, rests = {}, {}
    for index, (spec, ids) in enumerate(sequences):
        name, first = f"chatcmpl-{index:016x}-{index:08x}", 7 * index % (len(ids) - _STEPS - 4)
        requests[name], rests[name] = vllm_request(manager, name, spec), ids[first:]
        assert manager.accept_tokens(requests[name], ids[:first])
    names, times = list(requests), []
    pipe.send((manager.vllm_config.structured_outputs_config.backend, names, drafts + 1))
    pipe.recv()
    for step in range(_STEPS):
        scheduled = {name: rests[name][step : step + drafts] for name in names if drafts}
        started = perf_counter()
        output = GrammarOutput(names, manager.grammar_bitmask(requests, names, scheduled))
        queue.enqueue((step, "sample_tokens", (output,), {}, 0))
        times.append((pipe.recv() - started) * 1e6)
        for name, request in requests.items():
            assert manager.accept_tokens(request, rests[name][step : step + 1])
    return times


def _rows(settings: Namespace, tokenizer: Any, drafts: int, queue: Any, pipe: Any) -> list[list[Any]]:
    """A backend's first pass meets each place of each schema for the first time. Its steps vary, so it gives a mean."""
    managers, rows = {name: vllm_manager(tokenizer, name, drafts=drafts) for name in _BACKENDS}, []
    sequences = _sequences(settings, tokenizer, managers.values())
    plain = Sequence('{"type": "array"}', tokenizer.encode(str([0] * _STEPS), add_special_tokens=False))
    for manager in managers.values():  # vLLM's buffers grow, and its queue's pages are touched.
        _pass(manager, [plain] * _MOST, drafts, queue, pipe)
    for count, label in ((_MOST, ", first visits"), (_MOST, ""), (32, ""), (1, "")):
        batches = [sequences[first : first + count] for first in range(0, min(8 * count, len(sequences)), count)]
        times = {}
        for name, manager in managers.items():
            is_pooled = name != "oc" and count == _MOST and not drafts and not label  # vLLM's threads may not pay.
            for threshold in (128, _MOST) if is_pooled else (_MOST,):
                manager.fill_bitmask_parallel_threshold = threshold
                steps = [time for each in batches for time in _pass(manager, each, drafts, queue, pipe)]
                times[f"{name}: {threshold}"] = mean(steps) if label else median(steps)
        ours, *peers = best_settings(times).values()
        rows.append([f"{len(batches[0])}{label}", drafts, ours, *peers, ratio(ours, peers)])
    return rows[::-1]


def run(settings: Namespace) -> str:
    os.environ["VLLM_HOST_IP"] = "127.0.0.1"
    register()
    PLUGIN.activate()
    from vllm.distributed.device_communicators.shm_broadcast import MessageQueue

    torch.set_num_threads(1)
    tokenizer, context = _llama_tokenizer(), multiprocessing.get_context("fork")
    pipe, other_end = context.Pipe()
    worker = context.Process(target=_work, args=(len(tokenizer), other_end))
    worker.start()
    other_end.close()
    try:
        queue = MessageQueue(1, 1, max_chunk_bytes=16 << 20)  # as the executor makes it
        pipe.send(queue.export_handle())
        queue.wait_until_ready()
        rows = [row for drafts in (0, 4) for row in _rows(settings, tokenizer, drafts, queue, pipe)]
        queue.buffer.shared_memory.unlink()  # The queue leaves that to its finalizer, and this process runs none.
        queue.buffer.is_creator = False
    finally:
        worker.terminate()
        worker.join()
    return table(["sequences", "drafts", *(f"{name}, µs" for name in _BACKENDS), "ratio"], rows)
