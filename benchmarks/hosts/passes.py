"""Forward passes and wall time with drafts, on a real model: in Transformers, and in a vLLM server."""

from __future__ import annotations

import json
import re
import sys
import urllib.request
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks.hosts import prompts
from benchmarks.hosts.prompts import MODEL, MOST_TOKENS, Prompt
from benchmarks.measuring import table

PORT = 8310
DRAFTS = 8
_XGRAMMAR = ["--structured-outputs-config.backend", "xgrammar"]
_WARM_UP = Prompt("", {"enum": ["yes", "no"]}, [{"role": "user", "content": "Is water wet?"}])


def _speculating(method: str, **more: int) -> list[str]:
    return ["--speculative-config", json.dumps({"method": method, "num_speculative_tokens": DRAFTS, **more})]


SERVERS = {
    "oc": _speculating("oc"),
    "xgrammar": _XGRAMMAR,
    # Its default, matches of five tokens only, finds next to nothing in a short answer.
    "xgrammar, ngram": [*_XGRAMMAR, *_speculating("ngram", prompt_lookup_min=2, prompt_lookup_max=4)],
    "xgrammar, suffix": [*_XGRAMMAR, *_speculating("suffix")],
}


class Counts(NamedTuple):
    tokens: int
    passes: int  # each request's first, over its prompt, among them
    seconds: float


def _row(name: str, later: bool, counts: list[Counts]) -> list[Any]:
    tokens, passes, seconds = map(sum, zip(*counts, strict=True))
    return [name, "later" if later else "first", tokens, passes, tokens / passes, seconds]


_HEADER = ["", "a schema's request", "tokens", "passes", "tokens a pass", "seconds"]


def transformers(settings: Namespace) -> str:
    """The engines take turns on each prompt, and the time includes the compile."""
    import torch
    import xgrammar
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from xgrammar.contrib import hf

    import oc_backend as oc

    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32),
        AutoTokenizer.from_pretrained(MODEL),
    )
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    runtime = oc.from_transformers(model, tokenizer)
    compiler = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=model.config.vocab_size)
    )
    passes: list[None] = []
    model.register_forward_hook(lambda *_: passes.append(None))

    def ours(prompt: Prompt) -> None:
        oc.Generator(runtime, prompt.schema)(prompt.chat, MOST_TOKENS, drafts=DRAFTS, do_sample=False)

    def theirs(prompt: Prompt) -> None:
        inputs = tokenizer.apply_chat_template(prompt.chat, add_generation_prompt=True, return_tensors="pt")
        processor = hf.LogitsProcessor(compiler.compile_json_schema(json.dumps(prompt.schema)))
        model.generate(
            **inputs.to(model.device), max_new_tokens=MOST_TOKENS, do_sample=False, logits_processor=[processor]
        )

    def measure(job: Callable[[Prompt], None], prompt: Prompt) -> tuple[int, float]:
        passes.clear()
        started = perf_counter()
        job(prompt)
        return len(passes), perf_counter() - started

    jobs = {"oc": ours, "xgrammar": theirs}
    for job in jobs.values():
        job(_WARM_UP)
    rows = []
    for later in (False, True):
        measured = [[measure(job, prompt) for job in jobs.values()] for prompt in prompts.load(later, settings.sample)]
        (our_passes, our_seconds), (their_passes, their_seconds) = (
            map(sum, zip(*column, strict=True)) for column in zip(*measured, strict=True)
        )
        which = "later" if later else "first"
        rows.append(
            [which, our_passes, their_passes, our_seconds, their_seconds, f"{their_seconds / our_seconds:.2f}x"]
        )
    return table(["a schema's request", "oc, passes", "xgrammar", "oc, seconds", "xgrammar", "ratio"], rows)


def _fetch(path: str, body: Any = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{PORT}{path}", data, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return str(response.read().decode())


def _total(metric: str) -> int:
    return round(sum(map(float, re.findall(rf"(?m)^vllm:{metric}_total\S* (\S+)$", _fetch("/metrics")))))


def _ask(prompt: Prompt) -> Counts:
    """By the server's own metrics: each pass gives one token of its own, beside the drafts that it accepts."""
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": prompt.schema}}
    body = {"messages": prompt.chat, "response_format": answer, "temperature": 0, "max_tokens": MOST_TOKENS}
    count = partial(map, _total, ("generation_tokens", "spec_decode_num_accepted_tokens"))
    before, started = list(count()), perf_counter()
    _fetch("/v1/chat/completions", body)
    seconds = perf_counter() - started
    tokens, accepted = (new - old for new, old in zip(count(), before, strict=True))
    return Counts(tokens, tokens - accepted, seconds)


@contextmanager
def _server(arguments: list[str]) -> Iterator[None]:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
    import serve

    with TemporaryFile() as log, serve.running("vllm", serve.command("vllm", MODEL, PORT, arguments), PORT, log):
        yield


def vllm(settings: Namespace) -> str:
    """One greedy request at a time, to one server after another."""
    rows = []
    for name, arguments in SERVERS.items():
        with _server(arguments):
            _ask(_WARM_UP)
            rows += [
                _row(name, later, list(map(_ask, prompts.load(later, settings.sample)))) for later in (False, True)
            ]
    return table(_HEADER, rows)
