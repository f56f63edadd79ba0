"""What a budget adds to a first mask and to a step, far from its limit and near it."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from time import perf_counter

import numpy as np

import oc_backend as oc
from benchmarks import cases, tokens
from benchmarks.measuring import table

_FAR = 100_000
_SPARE = 8
_LONGEST = 600


def run(settings: Namespace) -> str:
    vocabulary = tokens.vocabulary()
    bitmask = oc.allocate_bitmask(1, vocabulary.size)
    names = ["none", f"{_FAR:,} tokens", f"{_SPARE} tokens to spare"]
    compilers = [oc.Compiler(vocabulary) for _ in names]
    first_masks: list[list[float]] = [[] for _ in names]
    steps: list[list[float]] = [[] for _ in names]
    for number, case in enumerate(case for case in cases.schemas(settings) if case.texts):
        ids = tokens.encoding().encode_ordinary(case.texts[0])
        if len(ids) > _LONGEST:
            continue
        budgets = [None, _FAR, len(ids) + 1 + _SPARE]
        # Front ends keep what they have parsed, so each takes its turn at going first.
        for index in np.roll(range(len(names)), number):
            with suppress(oc.ConstraintError):
                started = perf_counter()
                guide = compilers[index].json_schema(case.spec).guide(budget=budgets[index])
                guide.fill_bitmask(bitmask, 0)
                first_masks[index].append((perf_counter() - started) * 1e6)
                for token in ids:
                    started = perf_counter()
                    guide.fill_bitmask(bitmask, 0)
                    if not guide.advance(token):
                        break
                    steps[index].append((perf_counter() - started) * 1e6)
    rows = [
        [name, float(np.mean(times)), *map(float, np.percentile(times, [50, 99])), float(np.median(firsts))]
        for name, times, firsts in zip(names, steps, first_masks, strict=True)
    ]
    return table(["budget; times in µs", "step mean", "step p50", "step p99", "first mask p50"], rows)
