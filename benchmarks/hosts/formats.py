"""Warm steps beside xgrammar, on every constraint that an engine's tool parsers make. The sweep tests collect them."""

from __future__ import annotations

import random
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from time import thread_time
from typing import Any
from unittest.mock import patch

import torch
import xgrammar
from transformers import AutoTokenizer

import oc_backend as oc
from benchmarks.hosts.prompts import MODEL
from benchmarks.measuring import table
from oc_backend.frontends.json_schema.options import SERVED

_TESTS = Path(__file__).resolve().parents[2] / "tests"
sys.path.append(str(_TESTS / "servers"))
sweep = import_module("sweep")
_ROUNDS = 3
_SPARE_IDS = 16  # for the tokens that a format names


def _collect(engine: str) -> list[tuple[str, str]]:
    found: dict[tuple[str, str], None] = {}
    arguments = [
        str(_TESTS / "servers" / f"test_{engine}_formats.py"),
        "--engine",
        engine,
        "-q",
        "-k",
        "test_tool_parser",
    ]
    with patch.object(sweep, "_check", lambda kind, spec: found.setdefault((kind, spec))):
        if import_module("pytest").main(arguments):
            raise RuntimeError("the sweep failed")
    return list(found)


def _microseconds(start: Callable[[], Any], output: list[int]) -> float:
    times = []
    for _ in range(_ROUNDS):
        fill, advance = start()
        started = thread_time()
        for token in output:
            fill()
            if not advance(token):
                raise RuntimeError("a drawn output was refused")
        times.append(thread_time() - started)
    return min(times) / len(output) * 1e6


def _compare(kind: str, spec: str, words: dict[bytes, int]) -> tuple[float, float]:
    """Ours and xgrammar's. Ids are the sweep's (bytes, the end, named tokens), and then the model's longer tokens."""
    spec, phrases, named = sweep._prepared(kind, spec.replace('"any_order": true', '"any_order": false'))
    own = [*(bytes([byte]) for byte in range(256)), b"<eos>", *(text.encode() for text in named)]
    exits = [list(text.encode()) for text in phrases] + [[token] for token in range(sweep.EOS + 1, len(own))]
    walker = sweep._Theirs(sweep._their_grammar(kind, spec, own), len(own))
    drawn = "".join(map(chr, sweep._walk(walker, exits, random.Random(0), str)))
    output = []
    while drawn:  # Each token is the longest that fits.
        text = re.split("[^\0-\xff]", drawn[:24])[0].encode("latin-1")
        length = next((length for length in range(len(text), 1, -1) if text[:length] in words), 1)
        output.append(words[text[:length]] if length > 1 else ord(drawn[0]))
        drawn = drawn[length:]
    special = range(sweep.EOS, sweep.EOS + _SPARE_IDS)
    tokens = [*own, *[b""] * (special.stop - len(own)), *words]
    constraint = oc.Compiler(oc.Vocabulary(tokens, [sweep.EOS], special), **SERVED).compile(kind, spec)
    theirs = sweep._their_grammar(kind, spec, tokens, special.stop)
    bitmask = oc.allocate_bitmask(1, len(tokens))

    def ours() -> Any:
        guide = constraint.guide()
        return partial(guide.fill_bitmask, bitmask, 0), guide.advance

    def peer() -> Any:
        matcher = xgrammar.GrammarMatcher(theirs)
        return partial(matcher.fill_next_token_bitmask, torch.from_numpy(bitmask), 0), matcher.accept_token

    return _microseconds(ours, output), _microseconds(peer, output)


def _run(engine: str) -> str:
    model = oc.Vocabulary.from_tokenizer(AutoTokenizer.from_pretrained(MODEL))
    longer = {token for id_, token in enumerate(model.tokens) if len(token) > 1 and id_ not in model.special_ids}
    words = {token: sweep.EOS + _SPARE_IDS + index for index, token in enumerate(sorted(longer))}
    by_kind: dict[str, list[tuple[float, float]]] = {}
    for kind, spec in _collect(engine):
        by_kind.setdefault(kind, []).append(_compare(kind, spec, words))
    rows = []
    for kind, times in by_kind.items():
        ratios = [peer / ours for ours, peer in times]
        medians = map(median, zip(*times, strict=True))
        rows.append([kind, len(times), *medians, f"{median(ratios):.1f}x", f"{min(ratios):.1f}x"])
    return table([f"{engine}, warm step in µs", "constraints", "oc", "xgrammar", "median ratio", "least ratio"], rows)


def vllm(settings: Namespace) -> str:
    return _run("vllm")


def sglang(settings: Namespace) -> str:
    return _run("sglang")
