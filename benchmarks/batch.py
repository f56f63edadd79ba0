"""A batch of sequences on distinct schemas, with four drafts each, beside llguidance's parallel fill."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from statistics import mean
from typing import Any

from llguidance import LLExecutor
from llguidance.numpy import fill_next_token_bitmask_par_with_draft_tokens as their_fill

import oc_backend as oc
from benchmarks import cases, peers, tokens
from benchmarks.measuring import in_turns, ratio, table

_DRAFTS, _STEPS = 4, 8


def _sequences(settings: Namespace) -> list[tuple[oc.Constraint, Any, list[int]]]:
    compiler, tokenizer = oc.Compiler(tokens.vocabulary()), peers.llguidance_tokenizer(tokens.LLAMA)
    found: list[tuple[oc.Constraint, Any, list[int]]] = []
    for case in cases.distinct_schemas(settings, 1000):
        ids = tokens.encoding().encode_ordinary(case.texts[0] if case.texts else "")
        with suppress(ValueError):
            if len(ids) > _DRAFTS * _STEPS and len(found) < 256:
                constraint, matcher = (
                    compiler.json_schema(case.spec),
                    peers.llguidance_matcher(tokenizer, case.kind, case.spec),
                )
                if constraint.guide().validate(ids) == matcher.validate_tokens(ids) == len(ids):
                    found.append((constraint, matcher, ids))
    return found


def _pass(sequences: list[tuple[oc.Constraint, Any, list[int]]], threads: int) -> list[float]:
    """The mean microseconds of each, over steps that accept all of their drafts."""
    guides, matchers = [each[0].guide() for each in sequences], [each[1].deep_copy() for each in sequences]
    bitmask, executor = oc.allocate_bitmask(len(guides) * (_DRAFTS + 1), tokens.LLAMA), LLExecutor(threads)
    steps = []
    for first in range(0, _DRAFTS * _STEPS, _DRAFTS):
        drafts = [ids[first : first + _DRAFTS] for _, _, ids in sequences]
        entries = [(matcher, index * (_DRAFTS + 1), drafts[index]) for index, matcher in enumerate(matchers)]
        jobs = {
            "oc": lambda drafts=drafts: oc.fill_bitmasks(guides, bitmask, drafts, threads=threads),
            "theirs": lambda entries=entries: their_fill(executor, entries, bitmask),
        }
        steps.append(in_turns(jobs, rounds=1).values())
        for guide, matcher, taken in zip(guides, matchers, drafts, strict=True):
            assert all(map(guide.advance, taken)) and matcher.consume_tokens(taken)
    return [mean(column) for column in zip(*steps, strict=True)]


def run(settings: Namespace) -> str:
    rows = []
    for threads in (1, 2):
        sequences = _sequences(settings)
        for count, state in ((256, "cold"), (256, "warm"), (8, "warm"), (1, "warm")):
            passes = [_pass(sequences[:count], threads) for _ in range(1 if state == "cold" else 5)]
            ours, theirs = sorted(passes)[len(passes) // 2]
            rows.append([f"{min(count, len(sequences))}, {state}", threads, ours, theirs, ratio(ours, [theirs])])
    return table(["sequences", "threads", "oc, µs", "llguidance, µs", "ratio"], rows)
