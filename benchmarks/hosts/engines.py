"""The host's cost of one step through each engine's own interface, beside its stock backends.

Each runs in that engine's environment: `make bench-engines`. The tokenizer is SmolLM2's, with 49,152 ids.
A figure is the median over many batches of the same few schemas, so it is warm.
"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from types import SimpleNamespace
from typing import Any
from unittest import mock

from transformers import AutoTokenizer

from benchmarks import cases
from benchmarks.measuring import ratio, table

MODEL, SIZE, EOS = "HuggingFaceTB/SmolLM2-135M-Instruct", 49_152, 2
VLLM_BACKENDS = ["oc", "xgrammar", "xgrammar: serial", "guidance", "guidance: serial"]
_STEPS = 30


Starter = Callable[[list[str]], Callable[[list[int]], Any]]


def best_settings(times: dict[str, float]) -> dict[str, float]:
    """Each backend's least time. A name may have a setting after a colon."""
    best: dict[str, float] = {}
    for name, time in times.items():
        backend = name.partition(":")[0]
        best[backend] = min(time, best.get(backend, time))
    return best


def _compare(tokenizer: Any, starters: dict[str, Starter], counts: Sequence[int] = (1, 32, 256)) -> str:
    """A starter takes each sequence's schema, and gives a function that masks the batch and commits its tokens."""
    corpus = [(case.spec, tokenizer.encode(case.texts[0])) for case in cases.corpus("schemas")]
    rows = []
    for count, is_one_schema in [*((count, False) for count in counts), (counts[-1], True)]:
        times: dict[str, list[float]] = {name: [] for name in starters}
        for first in range(len(corpus) * (20 if count == 1 else 1)):
            batch = [corpus[(first + (0 if is_one_schema else index)) % len(corpus)] for index in range(count)]
            for name, start in starters.items():
                step = start([spec for spec, _ in batch])
                columns = [[ids[at] for _, ids in batch] for at in range(_STEPS)]
                started = perf_counter()
                for column in columns:
                    step(column)
                times[name].append((perf_counter() - started) * 1e6 / _STEPS)
        best = best_settings({name: median(values) for name, values in times.items()})
        ours, *peers = best.values()
        rows.append([f"{count}, one schema" if is_one_schema else count, ours, *peers, ratio(ours, peers)])
    return table(["sequences", *(f"{name}, µs" for name in best), "ratio"], rows)


def vllm_manager(tokenizer: Any, name: str, reasoning_parser: str = "", drafts: int = 0) -> Any:
    """vLLM fills a large batch on a pool of threads. With "serial" after a colon in the name, it never does."""
    from oc_backend.hosts.vllm import register

    register()
    from vllm.config import StructuredOutputsConfig
    from vllm.v1 import structured_output

    backend, _, setting = name.partition(": ")
    config = SimpleNamespace(
        structured_outputs_config=StructuredOutputsConfig(backend=backend, reasoning_parser=reasoning_parser),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=256),
        model_config=SimpleNamespace(
            skip_tokenizer_init=False,
            is_diffusion=False,
            get_vocab_size=lambda: len(tokenizer),
            hf_config=SimpleNamespace(model_type="llama"),
        ),
        num_spec_tokens_for_verification=drafts,
        num_speculative_tokens=drafts,
        speculative_config=SimpleNamespace(num_speculative_tokens=drafts) if drafts else None,
    )
    with mock.patch.object(structured_output, "cached_tokenizer_from_config", return_value=tokenizer):
        manager = structured_output.StructuredOutputManager(config)
    if setting == "serial":
        manager.fill_bitmask_parallel_threshold = sys.maxsize
    return manager


def vllm_request(manager: Any, name: str, spec: str, prompt: Sequence[int] = (1,)) -> Any:
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams
    from vllm.v1.request import Request

    given = SamplingParams(structured_outputs=StructuredOutputsParams(json=spec))
    given.structured_outputs._backend = manager.vllm_config.structured_outputs_config.backend
    given.update_from_generation_config({}, manager.tokenizer.eos_token_id)
    request = Request(name, list(prompt), given, None)
    manager.grammar_init(request)
    return request


def _vllm_starter(manager: Any, prompt: list[int]) -> Any:
    def start(specs: list[str]) -> Any:
        requests = {str(name): vllm_request(manager, str(name), spec, prompt) for name, spec in enumerate(specs)}
        names = list(requests)
        manager.grammar_bitmask(requests, names, {})  # A request's first step makes its reasoning parser.

        def step(column: list[int]) -> None:
            manager.grammar_bitmask(requests, names, {})
            for request, token in zip(requests.values(), column, strict=True):
                assert manager.accept_tokens(request, [token])

        return step

    return start


def vllm(settings: Namespace) -> str:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    return _compare(tokenizer, {name: _vllm_starter(vllm_manager(tokenizer, name), [1]) for name in VLLM_BACKENDS})


def vllm_reasoning(settings: Namespace) -> str:
    """The same tokens, as Qwen3's reasoning and as its answer. Four unused tokens are renamed to its markers."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    vocabulary = tokenizer.get_vocab() | {"<think>": 3, "</think>": 4, "<tool_call>": 5, "</tool_call>": 6}
    with mock.patch.object(tokenizer, "get_vocab", return_value=vocabulary):
        manager = vllm_manager(tokenizer, "oc", "qwen3")
        starters = {"reasoning": _vllm_starter(manager, [3]), "answering": _vllm_starter(manager, [3, 4])}
        return _compare(tokenizer, starters, [256])


def _sglang_backends(tokenizer: Any) -> dict[str, Any]:
    """Ours, once this has returned, is in SGLang's functions. The originals are their `__wrapped__`."""
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tools" / "cpu" / "sglang"))
    from sglang.srt.constrained.llguidance_backend import GuidanceBackend
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend

    from oc_backend.hosts.service import Service
    from oc_backend.hosts.sglang.backend import Backend
    from oc_backend.hosts.sglang.features import PLUGIN
    from oc_backend.hosts.sglang.masks import Channel

    PLUGIN.activate()
    return {
        "oc": Backend(Channel(Service(tokenizer, SIZE, [EOS]), "cpu").service),
        "xgrammar": XGrammarGrammarBackend(tokenizer, SIZE, [EOS]),
        "llguidance": GuidanceBackend(tokenizer, n_vocab=SIZE, eos_token_ids={EOS}),
    }


def _sglang_starter(name: str, backend: Any, drafts: int, tokenizer: Any) -> Starter:
    """The drafts are the output's next tokens, in a chain."""
    import torch
    from sglang.srt.sampling import grammar_mask

    corpus = cases.corpus("schemas")
    compiled = {case.spec: backend.dispatch_json(case.spec) for case in corpus}
    texts = {case.spec: [0, *tokenizer.encode(case.texts[0]), *[EOS] * drafts] for case in corpus}
    build = grammar_mask._generate_token_bitmask if drafts else grammar_mask.build_grammar_mask
    build = build if name == "oc" else build.__wrapped__

    def start(specs: list[str]) -> Any:
        grammars = [compiled[spec].copy() for spec in specs]
        children = torch.tensor([[*range(1, drafts + 1), -1]] * len(specs))
        siblings = torch.full_like(children, -1)
        trees = iter([torch.tensor([texts[spec][at : at + drafts + 1] for spec in specs]) for at in range(_STEPS)])

        def step(column: list[int]) -> None:
            if drafts:
                build(grammars, children, siblings, next(trees), SIZE)
            else:
                build(grammars, vocab_size=SIZE, device="cpu")
            for grammar, token in zip(grammars, column, strict=True):
                grammar.accept_token(token)

        return step

    return start


def sglang(settings: Namespace, drafts: int = 0) -> str:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    backends = _sglang_backends(tokenizer)
    return _compare(tokenizer, {name: _sglang_starter(name, backends[name], drafts, tokenizer) for name in backends})


def sglang_trees(settings: Namespace) -> str:
    return sglang(settings, drafts=4)
