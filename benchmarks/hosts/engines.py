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
_STEPS = 30


Starter = Callable[[list[str]], Callable[[list[int]], Any]]


def _compare(tokenizer: Any, starters: dict[str, Starter], counts: Sequence[int] = (1, 32, 256)) -> str:
    """A starter takes each sequence's schema, and gives a function that masks the batch and commits its tokens."""
    corpus = [(case.spec, tokenizer.encode(case.texts[0])) for case in cases.corpus("schemas")]
    rows = []
    for count in counts:
        times: dict[str, list[float]] = {name: [] for name in starters}
        for first in range(len(corpus) * (20 if count == 1 else 2)):
            batch = [corpus[(first + index) % len(corpus)] for index in range(count)]
            for name, start in starters.items():
                step, columns = (
                    start([spec for spec, _ in batch]),
                    [[ids[at] for _, ids in batch] for at in range(_STEPS)],
                )
                started = perf_counter()
                for column in columns:
                    step(column)
                times[name].append((perf_counter() - started) * 1e6 / _STEPS)
        ours, *peers = map(median, times.values())
        rows.append([count, ours, *peers, ratio(ours, peers)])
    return table(["sequences", *(f"{name}, µs" for name in starters), "ratio"], rows)


def _manager(tokenizer: Any, backend: str, reasoning_parser: str = "") -> Any:
    from oc_backend.hosts.vllm import register

    register()
    from vllm.config import StructuredOutputsConfig
    from vllm.v1 import structured_output

    config = SimpleNamespace(
        structured_outputs_config=StructuredOutputsConfig(backend=backend, reasoning_parser=reasoning_parser),
        parallel_config=SimpleNamespace(distributed_executor_backend="external_launcher"),
        scheduler_config=SimpleNamespace(max_num_seqs=256),
        model_config=SimpleNamespace(
            skip_tokenizer_init=False,
            is_diffusion=False,
            get_vocab_size=lambda: SIZE,
            hf_config=SimpleNamespace(model_type="llama"),
        ),
        num_spec_tokens_for_verification=0,
        num_speculative_tokens=0,
        speculative_config=None,
    )
    with mock.patch.object(structured_output, "cached_tokenizer_from_config", return_value=tokenizer):
        return structured_output.StructuredOutputManager(config)


def _vllm_starter(manager: Any, prompt: list[int]) -> Any:
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams
    from vllm.v1.request import Request

    def start(specs: list[str]) -> Any:
        requests = {}
        for name, spec in enumerate(specs):
            given = SamplingParams(structured_outputs=StructuredOutputsParams(json=spec))
            given.structured_outputs._backend = manager.vllm_config.structured_outputs_config.backend
            given.update_from_generation_config({}, EOS)
            requests[str(name)] = Request(str(name), prompt, given, None)
            manager.grammar_init(requests[str(name)])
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
    starters = {name: _vllm_starter(_manager(tokenizer, name), [1]) for name in ("oc", "xgrammar", "guidance")}
    return _compare(tokenizer, starters)


def vllm_reasoning(settings: Namespace) -> str:
    """The same tokens, as Qwen3's reasoning and as its answer. Four unused tokens are renamed to its markers."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    vocabulary = tokenizer.get_vocab() | {"<think>": 3, "</think>": 4, "<tool_call>": 5, "</tool_call>": 6}
    with mock.patch.object(tokenizer, "get_vocab", return_value=vocabulary):
        manager = _manager(tokenizer, "oc", "qwen3")
        starters = {"reasoning": _vllm_starter(manager, [3]), "answering": _vllm_starter(manager, [3, 4])}
        return _compare(tokenizer, starters, [256])


def sglang(settings: Namespace) -> str:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tools" / "cpu" / "sglang"))
    from sglang.srt.constrained.llguidance_backend import GuidanceBackend
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
    from sglang.srt.sampling.grammar_mask import build_grammar_mask

    from oc_backend.hosts.service import Service
    from oc_backend.hosts.sglang.backend import Backend

    tokenizer = AutoTokenizer.from_pretrained(MODEL)

    def starter(backend: Any) -> Any:
        compiled = {case.spec: backend.dispatch_json(case.spec) for case in cases.corpus("schemas")}

        def start(specs: list[str]) -> Any:
            grammars = [compiled[spec].copy() for spec in specs]

            def step(column: list[int]) -> None:
                build_grammar_mask(grammars, vocab_size=SIZE, device="cpu")
                for grammar, token in zip(grammars, column, strict=True):
                    grammar.accept_token(token)

            return step

        return start

    backends = {
        "oc": Backend(Service(tokenizer, SIZE, [EOS])),
        "xgrammar": XGrammarGrammarBackend(tokenizer, SIZE, [EOS]),
        "llguidance": GuidanceBackend(tokenizer, n_vocab=SIZE, eos_token_ids={EOS}),
    }
    return _compare(tokenizer, {name: starter(backend) for name, backend in backends.items()})
